"""Imports TVM's foreign function interface, and steers round its effects on the process."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import signal
import sys
import threading
from collections.abc import Iterator

from outboard.system.headroom import require_headroom

# Address space: for the interface and a thread that reads debug symbols, and for TVM with LLVM.
_INTERFACE_BYTES, _COMPILER_BYTES = 192 << 20, 320 << 20
_ACTION_BYTES = 512  # More than any platform's `struct sigaction`.


def import_quietly() -> None:
    """As it loads, it takes over SIGSEGV, which the host may use: faulthandler and JVMs do."""
    if "tvm_ffi" in sys.modules or sys.platform == "win32":
        importlib.import_module("tvm_ffi")
        return
    sigaction, action = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(_ACTION_BYTES)
    sigaction(signal.SIGSEGV, None, action)
    try:
        importlib.import_module("tvm_ffi")
    finally:
        sigaction(signal.SIGSEGV, action, None)


def _provoke_error() -> None:
    with contextlib.suppress(Exception):
        sys.modules["tvm_ffi"].get_global_func("ffi.ArrayGetItem")()


@contextlib.contextmanager
def preparing_errors() -> Iterator[None]:
    """Has another thread read the process's debug symbols, which can take half a second.

    The first native error does that for its backtrace, and importing TVM raises and catches some.
    """
    if "tvm" in sys.modules:
        yield
        return
    require_headroom(_INTERFACE_BYTES)
    import_quietly()
    thread = threading.Thread(target=_provoke_error, name="outboard-build")
    thread.start()
    try:
        yield
    finally:
        thread.join()


def require_room_for_compiler(beside: int) -> None:
    if "tvm" not in sys.modules:
        require_headroom(_COMPILER_BYTES + beside)
