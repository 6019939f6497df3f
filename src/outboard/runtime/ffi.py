"""Imports TVM's foreign function interface without its side effect on the process."""

from __future__ import annotations

import ctypes
import importlib
import signal
import sys

_ACTION_BYTES = 512  # More than any platform's `struct sigaction`.


def import_quietly() -> None:
    """As it loads, it takes over SIGSEGV, which the host may use: faulthandler and JVMs do."""
    if "tvm_ffi" in sys.modules:
        return
    sigaction, action = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(_ACTION_BYTES)
    sigaction(signal.SIGSEGV, None, action)
    try:
        importlib.import_module("tvm_ffi")
    finally:
        sigaction(signal.SIGSEGV, action, None)
