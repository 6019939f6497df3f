"""A compiled model, ready to call."""

from __future__ import annotations

import ctypes
import functools
import importlib
import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from outboard.errors import InputError, ModelFileError, UnsupportedError
from outboard.files import as_path, replacing
from outboard.ir import Array, DType
from outboard.program import Feeds, PathLike, TensorSpec, bind_feeds, check_count
from outboard.runtime import ffi, frame, workers
from outboard.runtime.artifact import Artifact, aligned_zeros
from outboard.runtime.cpus import usable_cpus
from outboard.runtime.entropy import entropy_from
from outboard.runtime.library import Library
from outboard.runtime.saved import SavedFile, Section
from outboard.runtime.targets import Target


@functools.cache
def _c_free() -> Any:
    free = ctypes.CDLL(None).free
    free.argtypes, free.restype = [ctypes.c_void_p], None
    return free


class _Result:
    """Owns the block that the machine code filled with an output, for as long as NumPy uses it."""

    def __init__(self, address: int, dtype: DType, shape: Sequence[int]) -> None:
        self._address, self._free = address, _c_free()
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": dtype.str,
            "shape": tuple(shape),
        }

    def __del__(self) -> None:
        self._free(self._address)


class _Workspace:
    """A frame and the memory that it has grown. One call uses it at a time."""

    def __init__(self, artifact: Artifact, library: Library, slots: int, threads: int) -> None:
        arguments = slots + 2 * artifact.manifest.slot_count
        self.words = aligned_zeros(8 * (arguments + artifact.manifest.argument_count)).view(
            np.int64
        )
        self.address = self.words.ctypes.data
        self.words[frame.THREADS] = threads
        self.words[frame.ARGUMENTS] = self.address + 8 * arguments
        library.prepare(self.words)
        self._blocks = self.words[slots:arguments:2]
        # A late worker may still come, so the code must live as long as the frame does.
        self._library, self._free = library, _c_free()

    def assist(self, worker: int) -> None:
        self._library.assist(self.address, worker)

    def __del__(self) -> None:
        for address in self._blocks.tolist():
            self._free(address)


def check_threads(threads: int | None) -> int:
    if threads is None:
        return min(usable_cpus(), frame.MOST_THREADS)
    if not isinstance(threads, int | np.integer) or not 1 <= threads <= frame.MOST_THREADS:
        raise InputError(f"threads is {threads!r}, but must be from 1 to {frame.MOST_THREADS}.")
    return int(threads)


class Model:
    """What `compile` and `load_compiled` return. Several threads may call one model at once."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]

    def __init__(
        self,
        artifact: Artifact,
        target: Target,
        threads: int | None,
        saved: SavedFile,
        mend: Callable[[], SavedFile] | None = None,
    ) -> None:
        """`saved` is what `save` copies. `mend` replaces it, should it turn out to be damaged."""
        ports = artifact.manifest.inputs, artifact.manifest.outputs
        self.inputs, self.outputs = (tuple(TensorSpec(*port) for port in side) for side in ports)
        self._artifact, self._target, self._saved, self._mend = artifact, target, saved, mend
        self._threads, self._threads_given = check_threads(threads), threads
        self._layout = frame.Layout(*(tuple(len(port[2]) for port in side) for side in ports))
        ffi.import_quietly()
        self._library = Library(artifact) if target.runs_here else None
        self._idle: list[_Workspace] = []

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def target(self) -> str:
        """The kind of CPU that the machine code is for."""
        return self._target.name

    def save(self, path: PathLike) -> None:
        """Write one file, which `load_compiled` opens on any CPU and in any later release."""
        destination, saved = as_path(path, "a saved model"), self._intact()
        with replacing(destination) as file:
            saved.write(file)

    def __reduce__(self) -> tuple[Any, ...]:
        self._intact().write(file := io.BytesIO())
        # Loading may have to compile, so it is above this layer.
        load = importlib.import_module("outboard").load_compiled
        return functools.partial(load, threads=self._threads_given), (file.getvalue(),)

    def _intact(self) -> SavedFile:
        if self._mend:
            try:
                self._saved.check(*Section)
            except ModelFileError:
                self._saved = self._mend()
        return self._saved

    def __call__(self, *arrays: npt.ArrayLike) -> list[Array]:
        """Run on inputs given in the order of `inputs`."""
        check_count(self.inputs, arrays)
        return self.run({spec.name: x for spec, x in zip(self.inputs, arrays, strict=True)})

    def run(self, feeds: Feeds, *, seed: int | None = None) -> list[Array]:
        """Run on inputs given by name. The results are new arrays, in the order of `outputs`.

        With a `seed`, random operators that have none of their own repeat their draws.
        """
        return self._run(feeds, entropy_from(seed), profile=0)

    def _run(self, feeds: Feeds, entropy: int, profile: int) -> list[Array]:
        if self._library is None:
            raise UnsupportedError(
                f"the model is compiled for {self.target}, which this CPU cannot run. Save it "
                "for another machine, or compile it for the target 'native'."
            )
        arrays = bind_feeds(self.inputs, feeds)
        try:
            space = self._idle.pop()
        except IndexError:
            space = _Workspace(self._artifact, self._library, self._layout.slots, self._threads)
        try:
            space.words[frame.ENTROPY], space.words[frame.PROFILE] = entropy, profile
            self._execute(self._library, space, arrays)
            return self._collect(space.words)
        finally:
            self._idle.append(space)

    def _execute(self, library: Library, space: _Workspace, arrays: list[Array]) -> None:
        words, layout = space.words, self._layout
        described = [word for x in arrays for word in (x.ctypes.data, *x.shape)]
        words[layout.inputs : layout.output_shapes] = described
        words[frame.FAILURE] = 0
        try:
            words[frame.RUNNING] = 1
            if self._artifact.manifest.is_parallel:
                workers.invite(self._threads - 1, space.assist)
            library.run(space.address)
        finally:
            words[frame.RUNNING] = 0
        if words[frame.FAILURE]:
            raise library.failure(words)

    def _collect(self, words: Array) -> list[Array]:
        layout, results = self._layout, []
        sizes = iter(words[layout.output_shapes : layout.slots].tolist())
        for index, spec in enumerate(self.outputs):
            slot = words[layout.slots + 2 * index :][:2]
            address, slot[:] = int(slot[0]), 0
            results.append(
                np.asarray(_Result(address, spec.dtype, [next(sizes) for _ in spec.shape]))
            )
        return results

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<Model ({inputs}) -> ({outputs})>"
