"""A model's machine code, loaded into this process, and the records that its entry points take."""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
import threading
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from outboard.errors import InputError, OperandError, OutboardError, printable
from outboard.ir import Array
from outboard.runtime import abi
from outboard.runtime.abi import Status, Tensor
from outboard.runtime.artifact import Extent, Manifest, aligned
from outboard.runtime.saved import SavedFile
from outboard.system.executable import FREE, Executable, c_address, c_function
from outboard.system.instruction_sets import InstructionSet

_WORD = ctypes.c_int64
_ENTRY = ctypes.CFUNCTYPE(None, _WORD)
_POLL = ctypes.CFUNCTYPE(_WORD, _WORD)
# Each jumps to the address that follows it.
_STUBS = {"x86_64": bytes.fromhex("ff2502000000cccc"), "aarch64": bytes.fromhex("5000005800021fd6")}
_ERROR_BYTES = 1 << 14

# The pool of this process, and the address of the code that its workers run.
_shared: dict[str, tuple[int, int]] = {}


def _pool(code: Executable, serve: int) -> tuple[int, int]:
    """Both last as long as the process does, since workers never end."""
    if not _shared:
        if not (block := c_function("calloc", 2)(abi.MOST_THREADS + 1, 8 * abi.Inbox.WORDS)):
            raise MemoryError
        code.keep()
        _shared.setdefault("pool", (aligned(block), serve))
    return _shared["pool"]


def _custom_entries(libraries: Sequence[memoryview]) -> list[int]:
    if not libraries:
        return []
    from outboard.custom import builds, library

    return [builds.suited(library.Library(bytes(x))).loaded().address_of_run for x in libraries]


class Library:
    """Its entry points release the GIL."""

    def __init__(self, saved: SavedFile, target: InstructionSet, threads: int) -> None:
        variant, jump = saved.manifest.targets[target.name], _STUBS[target.architecture]
        stubs = (jump + struct.pack("<Q", c_address(name)) for name in variant.imports)
        self._code = Executable(b"".join([saved.view(variant.code), *stubs]))
        entries = {name: self._code.address + at for name, at in variant.entries.items()}
        self._saved, self._words = saved, np.zeros(abi.Model.WORDS, np.int64)
        banks = {x.bank for x in (variant.description, *variant.constants)}
        starts = {k: np.frombuffer(saved.bank(k), np.uint8).ctypes.data for k in banks}

        def address(extent: Extent) -> int:
            return int(starts[extent.bank] + extent.start)

        custom = _custom_entries(list(map(saved.view, variant.libraries)))
        self._tables = [np.array(x, np.int64) for x in ([*map(address, variant.constants)], custom)]
        self._words[: abi.Model.WORKSPACES] = (
            threads,
            address(variant.description),
            *(table.ctypes.data for table in self._tables),
            *_pool(self._code, entries["serve"]),
            entries["assist"],
        )
        self.address = self._words.ctypes.data
        self.run, self._shrink, close = (_ENTRY(entries[x]) for x in ("run", "shrink", "close"))
        self._close = functools.partial(close, self.address)

    def shrink(self) -> int:
        """Returns the bytes released."""
        before = self._words[abi.Model.RELEASED]
        self._shrink(self.address)
        return int(self._words[abi.Model.RELEASED] - before)

    def __del__(self) -> None:
        if close := vars(self).get("_close"):
            close()


class _Result:
    """Owns the block that the machine code filled with an output, for as long as NumPy uses it."""

    __slots__ = ("__array_interface__", "address", "free")
    __array_interface__: dict[str, Any]
    address: int
    free: Any

    def __del__(self) -> None:
        self.free(self.address)


def _polls(raised: list[BaseException]) -> Generator[int, int, None]:
    """Resuming it lets signal handlers run. It gives 1 once one has raised, as Ctrl-C's does.

    A function would not do: a handler could raise before its `try`, and ctypes would drop that.
    """
    try:
        while True:
            yield 0
    except GeneratorExit:
        return
    except BaseException as error:
        raised.append(error)
    while True:
        yield 1


class Call:
    """The record of a call, with room for its tensors and its error. It serves one at a time."""

    def __init__(self, library: Library, manifest: Manifest) -> None:
        specs, count = (*manifest.inputs, *manifest.outputs), len(manifest.inputs)
        tensors = [abi.Call.WORDS + k * Tensor.WORDS for k in range(len(specs) + 1)]
        ranks = [len(spec.shape) for spec in specs]
        shapes = list(itertools.accumulate(ranks, initial=tensors[-1]))
        block = np.zeros(shapes[-1] + _ERROR_BYTES // 8, np.int64)
        self.words = words = block.data  # Quicker to index than an array.
        self._address = start = block.ctypes.data
        places = tensors[0], tensors[count], shapes[-1]
        block[: abi.Call.ENTROPY] = library.address, *(start + 8 * k for k in places), _ERROR_BYTES
        for spec, tensor, shape in zip(specs, tensors, shapes, strict=False):
            words[tensor + Tensor.TYPE] = abi.DTYPES[spec.dtype.name] | len(spec.shape) << 32
            words[tensor + Tensor.SHAPE] = start + 8 * shape
        self._data = [tensor + Tensor.DATA for tensor in tensors[:count]]
        self._shapes = block[shapes[0] : shapes[count]]
        self._outputs = [
            (tensors[k] + Tensor.DATA, specs[k].dtype.str, words[shapes[k] : shapes[k + 1]])
            for k in range(count, len(specs))
        ]
        self._library, self._free = library, c_function(FREE, 1)
        self._has_loops = manifest.has_loops
        # What the caller has checked about the arrays whose shapes are in the record.
        self.signature: object = None

    def set_shapes(self, arrays: Sequence[Array]) -> None:
        self._shapes[:] = [size for x in arrays for size in x.shape]

    def _run_polling(self, address: int) -> None:
        """Python handles signals in its main thread only, so only there can one stop a loop."""
        next(polls := _polls(raised := list[BaseException]()))
        callback = _POLL(polls.send)
        is_main = threading.current_thread() is threading.main_thread()
        self.words[abi.Call.POLL] = _WORD.from_buffer(callback).value if is_main else 0
        self._library.run(address)
        if raised:
            raise raised.pop()

    def _error(self, status: int) -> OutboardError:
        text = ctypes.string_at(self.words[abi.Call.ERROR]).decode(errors="backslashreplace")
        kind = InputError if status == Status.BAD_INPUT else OperandError
        return kind("\n".join(map(printable, text.strip().split("\n"))))

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        words, results = self.words, []
        for place, x in zip(self._data, arrays, strict=False):
            words[place] = x.ctypes.data
        try:
            run = self._run_polling if self._has_loops else self._library.run
            run(self._address)
            if status := words[abi.Call.STATUS]:
                raise self._error(status)
            for place, dtype, shape in self._outputs:
                owner = _Result()
                owner.address, owner.free, words[place] = words[place], self._free, 0
                owner.__array_interface__ = {
                    "version": 3,
                    "data": (owner.address, False),
                    "typestr": dtype,
                    "shape": tuple(shape),
                }
                results.append(np.asarray(owner))
        except BaseException:  # Ctrl-C may come just as the outputs do.
            for place, _, _ in self._outputs:
                address, words[place] = words[place], 0
                self._free(address)
            raise
        return results
