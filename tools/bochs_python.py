"""Runs a script as Python would, but with models' machine code on Bochs's AVX-512 CPU.

QEMU has no AVX-512. The emulated CPU sees this process's own memory, so the loader, `run` and
the C library are the real ones. Only what makes system calls is done outside.
"""

from __future__ import annotations

import ctypes
import functools
import os
import runpy
import sys
import threading
from typing import Any

import bochscpu  # type: ignore[import-not-found]
import bochscpu.cpu  # type: ignore[import-not-found]
import numpy as np
from bochscpu._bochscpu import memory  # type: ignore[import-not-found]

from outboard.runtime import model
from outboard.runtime.library import Library
from outboard.system import instruction_sets

_PAGE, _LARGE_PAGE, _WINDOW = 1 << 12, 1 << 21, 1 << 30
_ENTRIES = np.arange(512)
_WRITABLE, _LARGE = 0x3, 0x80
_BREAK, _BREAK_VECTOR = 0xCC, 3
# Bits of CR4 and XCR0 by which an operating system allows SSE, AVX and AVX-512.
_VECTORS_ALLOWED, _VECTORS_SAVED = 0x40600, 0xE7
_LIBC = ctypes.CDLL(None)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class _Machine:
    """Physical memory is in windows: two of page tables, and one for each gigabyte in use."""

    def __init__(self) -> None:
        self._windows: list[int] = []
        self._pages: list[Any] = []
        self._stack = np.zeros(1 << 20, np.int64)
        self._finish = _address(_LIBC.exit)
        outside = "aligned_alloc", "free", "madvise", "exit"
        self._outside = {_address(_LIBC[name]) for name in outside}
        self._vector = 0
        self._session, self._hook = bochscpu.Session(), bochscpu.Hook()
        self._session.missing_page_handler = self._supply
        self._hook.exception = self._hook.interrupt = self._stop

    def _stop(self, session: Any, cpu: int, vector: int, *details: int) -> None:
        self._vector = vector
        self._stopped = session.cpu.state
        session.stop()

    def _kept(self, contents: Any) -> int:
        self._pages.append(block := np.zeros(2 * _PAGE, np.uint8))
        start = -block.ctypes.data % _PAGE
        block[start : start + _PAGE] = contents.view(np.uint8)
        return int(block.ctypes.data + start)

    def _supply(self, physical: int) -> None:
        window, page = divmod(physical // _PAGE, _WINDOW // _PAGE)
        if window == 0:  # The top table, then one for each of its entries.
            first = _WINDOW + (page - 1) * 512 * _PAGE if page else _PAGE
            host = self._kept(first + _ENTRIES * _PAGE | _WRITABLE)
        elif window == 1:
            self._windows.append(page * _WINDOW)
            first = (len(self._windows) + 1) * _WINDOW
            host = self._kept(first + _ENTRIES * _LARGE_PAGE | _WRITABLE | _LARGE)
        else:
            host = self._windows[window - 2] + page * _PAGE
            if traps := [at - host for at in self._outside if 0 <= at - host < _PAGE]:
                code = np.frombuffer(ctypes.string_at(host, _PAGE), np.uint8).copy()
                code[traps] = _BREAK
                host = self._kept(code)
        memory.page_insert(physical - physical % _PAGE, host)

    def _first_state(self) -> Any:
        state = bochscpu.State()
        bochscpu.cpu.set_long_mode(state)
        state.cr4 |= _VECTORS_ALLOWED
        state.xcr0, state.mxcsr, state.mxcsr_mask, state.fpcw = (
            _VECTORS_SAVED,
            0x1F80,
            0xFFFF,
            0x37F,
        )
        for name in ("cs", "ds", "es", "ss", "fs", "gs"):
            segment = bochscpu.Segment()
            segment.present, segment.limit = True, 0xFFFFFFFF
            segment.selector, segment.attr = (0x10, 0x229B) if name == "cs" else (0x18, 0xC93)
            segment.base = threading.get_ident() if name == "fs" else 0  # Where errno is.
            setattr(state, name, segment)
        return state

    def call(self, function: int, argument: int) -> None:
        state = self._first_state()
        self._stack[-1] = self._finish
        state.rip, state.rdi, state.rsp = function, argument, self._stack[-1:].ctypes.data
        while True:
            self._session.cpu.state = state
            self._session.run([self._hook])
            state = self._stopped
            if (called := state.rip - 1) not in self._outside or self._vector != _BREAK_VECTOR:
                raise RuntimeError(f"the CPU raised exception {self._vector} at {state.rip:#x}")
            if called == self._finish:
                return
            arguments = state.rdi, state.rsi, state.rdx
            state.rax = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)(called)(*arguments)
            state.rip = ctypes.c_uint64.from_address(state.rsp).value
            state.rsp += 8


def main() -> None:
    machine, libraries = _Machine(), []

    def emulated(saved: Any, target: Any, threads: int) -> Library:
        # Kept, or Bochs would remember its instructions at addresses that other code then gets.
        libraries.append(library := Library(saved, target, 1))
        vars(library).update(run=functools.partial(machine.call, _address(library.run)))
        return library

    vars(model)["Library"] = emulated
    features = set().union(*instruction_sets.find_instruction_set("avx512-vnni").features)
    vars(instruction_sets)["cpu_features"] = lambda: features
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
    os._exit(0)  # Bochs's bindings crash when Python shuts down.


if __name__ == "__main__":
    main()
