"""Machine code, linked into this process without a C compiler or a linker."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
import time
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from outboard.custom.native import complaint_at
from outboard.errors import OperandError, OutboardError
from outboard.ir import Array
from outboard.runtime import ffi, frame
from outboard.runtime.artifact import Artifact
from outboard.system.headroom import require_headroom

_WORD = ctypes.c_int64
_POLL = ctypes.CFUNCTYPE(_WORD, _WORD)
# Address space: for the JIT's libraries, for each of its blocks of code, and for one link.
_SESSION_BYTES, _SLAB_BYTES, _LINKER_BYTES = 96 << 20, 16 << 20, 48 << 20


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


def _entry_points(libraries: Sequence[bytes]) -> list[int]:
    if not libraries:
        return []
    from outboard.custom import library
    from outboard.custom.builds import suited

    return [suited(library.Library(data)).loaded().address_of_run for data in libraries]


@functools.cache
def _session() -> Any:
    """Without ORC's runtime, whose records break if a model is freed while another is loaded."""
    require_headroom(_SESSION_BYTES)
    ffi.import_quietly()
    import tvm_ffi_orcjit  # Slow to import, and only compiled models need it.

    return tvm_ffi_orcjit.ExecutionSession(orc_rt=None, slab_size=_SLAB_BYTES)


class Library:
    """`run` and `assist` release the GIL, and are valid while this object lives."""

    def __init__(self, artifact: Artifact) -> None:
        self._artifact = artifact
        require_headroom(_LINKER_BYTES)
        # The objects hold no C++, so the loader need not ask a compiler for its runtime.
        self._module = _session().load_module(artifact.objects, cxx=os.devnull)
        addresses = (_WORD * 2)()
        self._module["entry_points"](ctypes.addressof(addresses))
        # Not through TVM's FFI: a daemon thread that is inside it at exit aborts the process.
        self._run = ctypes.CFUNCTYPE(None, _WORD)(addresses[0])
        self.assist = ctypes.CFUNCTYPE(None, _WORD, _WORD)(addresses[1])
        self._custom_entries = np.array(_entry_points(artifact.libraries), np.int64)

    def run(self, address: int) -> None:
        """Python handles signals in its main thread only, so only there can one stop a loop."""
        if not self._artifact.manifest.has_loops:
            self._run(address)
            return
        words, raised = (_WORD * frame.VARIABLE_PART).from_address(address), list[BaseException]()
        next(polls := _polls(raised))
        callback = _POLL(polls.send)
        is_main = threading.current_thread() is threading.main_thread()
        words[frame.POLL] = _WORD.from_buffer(callback).value if is_main else 0
        words[frame.POLLED_AT], words[frame.STOPPED] = time.time_ns(), 0
        self._run(address)
        if raised:
            raise raised.pop()

    def prepare(self, words: Array) -> None:
        """Tell a new frame where the model's own data is."""
        words[frame.CONSTANTS] = self._artifact.constants.ctypes.data
        words[frame.LIBRARIES] = self._custom_entries.ctypes.data

    def failure(self, words: Array) -> OutboardError:
        """Why the run that used this frame failed."""
        where, message = self._artifact.manifest.failures[int(words[frame.FAILURE]) - 1]
        details = words[frame.DETAILS : frame.DETAILS + frame.MOST_DETAILS].tolist()
        cause = message.format(*details, *["…"] * message.count("{}"))
        if not message and (complaint := int(words[frame.COMPLAINT])):
            cause = complaint_at(complaint)  # A custom operator words its own.
        return OperandError(f"{where}: {cause}" if where else cause)
