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

from outboard.errors import InputError, OutboardError, UnsupportedError
from outboard.ir import Array
from outboard.runtime import frame, workers
from outboard.runtime.artifact import ALIGNMENT, Artifact, aligned_zeros
from outboard.runtime.entropy import entropy_from
from outboard.runtime.feeds import Feeds, TensorSpec, bind_feeds, check_count
from outboard.runtime.library import Library
from outboard.runtime.saved import SavedFile
from outboard.system.cpus import usable_cpus
from outboard.system.files import PathLike, as_path, replacing
from outboard.system.instruction_sets import InstructionSet

# Adds to the error of a run what else it can tell from the saved file and the inputs.
Advise = Callable[[OutboardError, SavedFile, Sequence[Array]], OutboardError]

_PLAIN = 0x101  # NumPy's flags for "in C order" and "aligned".


@functools.cache
def _c_free() -> Any:
    free = ctypes.CDLL(None).free
    free.argtypes, free.restype = [ctypes.c_void_p], None
    return free


class _Result:
    """Owns the block that the machine code filled with an output, for as long as NumPy uses it."""

    def __init__(self, address: int, dtype: str, shape: Sequence[int]) -> None:
        self._address, self._free = address, _c_free()
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": dtype,
            "shape": tuple(shape),
        }

    def __del__(self) -> None:
        self._free(self._address)


class _Workspace:
    """A frame and the memory that it has grown. One call uses it at a time."""

    def __init__(self, artifact: Artifact, library: Library, slots: int, threads: int) -> None:
        arguments = slots + 2 * artifact.manifest.slot_count
        words = aligned_zeros(8 * (arguments + artifact.manifest.argument_count)).view(np.int64)
        self.address, self.words = words.ctypes.data, words.data  # Quicker to index than an array.
        self.words[frame.THREADS] = threads
        self.words[frame.ARGUMENTS] = self.address + 8 * arguments
        library.prepare(words)
        self._blocks = words[slots:arguments:2]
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
        saved: SavedFile,
        target: InstructionSet,
        threads: int | None,
        advise: Advise,
    ) -> None:
        artifact, self._advise = saved.artifact(), advise
        ports = artifact.manifest.inputs, artifact.manifest.outputs
        self.inputs, self.outputs = (tuple(TensorSpec(*port) for port in side) for side in ports)
        self._artifact, self._target, self._saved = artifact, target, saved
        self._threads, self._threads_given = check_threads(threads), threads
        self._layout = frame.Layout(*(tuple(len(port[2]) for port in side) for side in ports))
        self._library = Library(artifact) if target.runs_here else None
        self._idle: list[_Workspace] = []
        self._names = dict.fromkeys(spec.name for spec in self.inputs)
        self._results = [(spec.dtype.str, len(spec.shape)) for spec in self.outputs]
        self._accepted: list[tuple[object, ...]] | None = None

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def target(self) -> str:
        """The kind of CPU that the machine code is for."""
        return self._target.name

    def save(self, path: PathLike) -> None:
        """Write one file, which `load_compiled` opens on any CPU and in any later release."""
        with replacing(as_path(path, "a saved model")) as file:
            self._saved.write(file)

    def __reduce__(self) -> tuple[Any, ...]:
        self._saved.write(file := io.BytesIO())
        # Loading may have to compile, so it is above this layer.
        load = importlib.import_module("outboard").load_compiled
        return functools.partial(load, threads=self._threads_given), (file.getvalue(),)

    def __call__(self, *arrays: npt.ArrayLike) -> list[Array]:
        """Run on inputs given in the order of `inputs`."""
        return self._run(self._checked(arrays), None)

    def run(self, feeds: Feeds, *, seed: int | None = None) -> list[Array]:
        """Run on inputs given by name. The results are new arrays, in the order of `outputs`.

        With a `seed`, random operators that have none of their own repeat their draws.
        """
        if type(feeds) is dict and feeds.keys() == self._names.keys():
            return self._run(self._checked([feeds[name] for name in self._names]), seed)
        return self._run(bind_feeds(self.inputs, feeds), seed)

    def _checked(self, given: Sequence[Any]) -> Sequence[Array]:
        """Arrays like the last call's need no checks.

        A run evicts Python from the CPU's caches, so those would cost a small model a tenth.
        """
        try:
            if [(type(x), x.dtype, x.shape, x.flags.num & _PLAIN) for x in given] == self._accepted:
                return given
        except AttributeError:
            pass
        check_count(self.inputs, given)
        arrays = bind_feeds(self.inputs, dict(zip(self._names, given, strict=True)))
        self._accepted = [(np.ndarray, x.dtype, x.shape, _PLAIN) for x in arrays]
        return arrays

    def _run(self, arrays: Sequence[Array], seed: int | None, profile: int = 0) -> list[Array]:
        if (library := self._library) is None:
            raise UnsupportedError(
                f"the model is compiled for {self.target}, which this CPU cannot run. Save it "
                "for another machine, or compile it for the target 'native'."
            )
        try:
            space = self._idle.pop()
        except IndexError:
            space = _Workspace(self._artifact, library, self._layout.slots, self._threads)
        words, manifest = space.words, self._artifact.manifest
        try:
            if manifest.is_random or seed is not None:
                words[frame.ENTROPY] = entropy_from(seed)
            words[frame.PROFILE], words[frame.FAILURE], words[frame.RUNNING] = profile, 0, 1
            if manifest.is_parallel:  # First, as a worker takes a while to wake.
                workers.invite(self._threads - 1, space.assist)
            place = frame.VARIABLE_PART
            for x in arrays:
                for word in (x.__array_interface__["data"][0], *x.shape):
                    words[place] = word
                    place += 1
            library.run(space.address)
            if words[frame.FAILURE]:
                raise self._advise(library.failure(np.asarray(words)), self._saved, arrays)
            return self._collect(words, place)
        finally:
            words[frame.RUNNING] = 0
            self._idle.append(space)

    def _collect(self, words: memoryview, place: int) -> list[Array]:
        """The outputs' shapes start at `place`. Their memory is taken out of the slots."""
        slot, results = self._layout.slots, []
        for dtype, rank in self._results:
            address, capacity, words[slot], words[slot + 1] = words[slot], words[slot + 1], 0, 0
            result = np.asarray(_Result(address, dtype, words[place : place + rank]))
            # A loop or a branch may leave a small result in a block that once held a large one.
            results.append(result.copy() if capacity > 2 * (result.nbytes + ALIGNMENT) else result)
            slot, place = slot + 2, place + rank
        return results

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<Model ({inputs}) -> ({outputs})>"
