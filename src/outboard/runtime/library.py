"""Machine code, linked into this process without a C compiler or a linker."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence

_WORD = ctypes.c_int64


class Library:
    """`run` and `assist` release the GIL, and are valid while this object lives."""

    def __init__(self, objects: Sequence[bytes]) -> None:
        import tvm_ffi_orcjit  # Slow to import, and only compiled models need it.

        # The objects hold no C++, so the loader need not ask a compiler for its runtime.
        self._module = tvm_ffi_orcjit.default_session().load_module(objects, cxx=os.devnull)
        addresses = (_WORD * 2)()
        self._module["entry_points"](ctypes.addressof(addresses))
        # Not through TVM's FFI: a daemon thread that is inside it at exit aborts the process.
        self.run = ctypes.CFUNCTYPE(None, _WORD)(addresses[0])
        self.assist = ctypes.CFUNCTYPE(None, _WORD, _WORD)(addresses[1])
