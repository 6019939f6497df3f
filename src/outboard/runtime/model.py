"""A compiled model, ready to call."""

from __future__ import annotations

import functools
import importlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from outboard.errors import OperandError, UnsupportedError
from outboard.ir import Array
from outboard.runtime import abi
from outboard.runtime.entropy import entropy_from
from outboard.runtime.feeds import Feeds, TensorSpec, bind_feeds, check_count
from outboard.runtime.library import Call, Library
from outboard.runtime.saved import SavedFile
from outboard.runtime.threads import check_threads
from outboard.system.files import PathLike, as_path, check_destination, replacing
from outboard.system.instruction_sets import InstructionSet

_ARRAY = np.ndarray
_PLAIN = 0x101  # NumPy's flags for "in C order" and "aligned".


@dataclass(frozen=True)
class Services:
    """What a model needs of the compiler, which lies above this layer and may not be installed."""

    # Adds to a run's error what else the saved file and the inputs tell.
    advise: Callable[[OperandError, SavedFile, Sequence[Array]], OperandError]
    # Adds the targets that a file lacks before it is saved.
    complete: Callable[[SavedFile], SavedFile]


class Model:
    """What `compile` and `load_compiled` return. Several threads may call one model at once."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]

    def __init__(
        self,
        saved: SavedFile,
        target: InstructionSet,
        threads: int | None,
        services: Services,
    ) -> None:
        self._saved, self._manifest, self._target = saved, saved.manifest, target
        self.inputs, self.outputs = tuple(saved.manifest.inputs), tuple(saved.manifest.outputs)
        self._threads, self._threads_given = check_threads(threads), threads
        self._library = Library(saved, target, self._threads) if target.runs_here else None
        self._services, self._idle = services, list[Call]()
        self._names = dict.fromkeys(spec.name for spec in self.inputs)

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def target(self) -> str:
        """The kind of CPU that the machine code is for."""
        return self._target.name

    def save(self, path: PathLike) -> None:
        """Write one file, which `load_compiled` opens on any CPU and in any later release.

        Unless a target was named, this first compiles for the architecture's other targets.
        """
        check_destination(destination := as_path(path, "a saved model"))
        whole = self._services.complete(self._saved)
        with replacing(destination) as file:
            whole.write(file)

    def shrink_memory(self) -> int:
        """Release now the memory that the last call did not need. Returns how many bytes."""
        return self._library.shrink() if self._library else 0

    def __reduce__(self) -> tuple[Any, ...]:
        self._saved.write(file := io.BytesIO())
        # Loading may have to compile, so it is above this layer.
        load = importlib.import_module("outboard").load_compiled
        return functools.partial(load, threads=self._threads_given), (file.getvalue(),)

    def __call__(self, *arrays: npt.ArrayLike) -> list[Array]:
        """Run on inputs given in the order of `inputs`."""
        return self._run(arrays, None)

    def run(self, feeds: Feeds, *, seed: int | None = None) -> list[Array]:
        """Run on inputs given by name. The results are new arrays, in the order of `outputs`.

        With a `seed`, random operators that have none of their own repeat their draws.
        """
        if type(feeds) is dict and feeds.keys() == self._names.keys():
            return self._run([feeds[name] for name in self._names], seed)
        return self._run(bind_feeds(self.inputs, feeds), seed)

    def _new_call(self) -> Call:
        if self._library is None:
            raise UnsupportedError(
                f"the model is compiled for {self.target}, which this CPU cannot run. Save it "
                "for another machine, or compile it for the target 'native'."
            )
        return Call(self._library, self._manifest)

    def _run(self, arrays: Sequence[Any], seed: int | None, profile: int = 0) -> list[Array]:
        try:
            call = self._idle.pop()
        except IndexError:
            call = self._new_call()
        try:
            # Arrays like the last call's need no checks. A run evicts Python from the CPU's
            # caches, so those would cost a small model a tenth.
            seen = [type(x) is _ARRAY and (x.dtype, x.shape, x.flags.num & _PLAIN) for x in arrays]
            if seen != call.signature:
                check_count(self.inputs, arrays)
                arrays = bind_feeds(self.inputs, dict(zip(self._names, arrays, strict=True)))
                call.signature = None
                call.set_shapes(arrays)
                call.signature = [(x.dtype, x.shape, _PLAIN) for x in arrays]
            if self._manifest.is_random or seed is not None:
                call.words[abi.Call.ENTROPY] = entropy_from(seed)
            call.words[abi.Call.PROFILE] = profile
            return call(arrays)
        except OperandError as error:
            raise self._services.advise(error, self._saved, arrays) from None
        finally:
            self._idle.append(call)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<Model ({inputs}) -> ({outputs})>"
