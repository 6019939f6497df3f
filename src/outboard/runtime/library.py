"""Machine code, linked into this process without a C compiler or a linker."""

from __future__ import annotations

import ctypes
import os

from outboard.errors import OperandError, OutboardError
from outboard.ir import Array
from outboard.runtime import frame
from outboard.runtime.artifact import Artifact

_WORD = ctypes.c_int64


class Library:
    """`run` and `assist` release the GIL, and are valid while this object lives."""

    def __init__(self, artifact: Artifact) -> None:
        import tvm_ffi_orcjit  # Slow to import, and only compiled models need it.

        self._artifact = artifact
        # The objects hold no C++, so the loader need not ask a compiler for its runtime.
        self._module = tvm_ffi_orcjit.default_session().load_module(
            artifact.objects, cxx=os.devnull
        )
        addresses = (_WORD * 2)()
        self._module["entry_points"](ctypes.addressof(addresses))
        # Not through TVM's FFI: a daemon thread that is inside it at exit aborts the process.
        self.run = ctypes.CFUNCTYPE(None, _WORD)(addresses[0])
        self.assist = ctypes.CFUNCTYPE(None, _WORD, _WORD)(addresses[1])

    def prepare(self, words: Array) -> None:
        """Tell a new frame where the model's own data is."""
        words[frame.CONSTANTS] = self._artifact.constants.ctypes.data

    def failure(self, words: Array) -> OutboardError:
        """Why the run that used this frame failed."""
        where, message = self._artifact.manifest.failures[int(words[frame.FAILURE]) - 1]
        details = words[frame.DETAILS : frame.DETAILS + frame.MOST_DETAILS].tolist()
        cause = message.format(*details, *["…"] * message.count("{}"))
        return OperandError(f"{where}: {cause}" if where else cause)
