"""A library of operators, loaded into this process. See `include/outboard/entry_points.h`."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import json
import tempfile
from pathlib import Path
from typing import Literal

from outboard.errors import OperandError, OutboardError, printable
from outboard.ir import Array

_ROLES = {"shapes": 1, "dtypes": 2}
_WORD = ctypes.c_int64


class LoadError(OutboardError):
    """This system cannot load a library of custom operators."""


def _text_at(address: int) -> str:
    return ctypes.string_at(address).decode(errors="backslashreplace")


def complaint_at(address: int) -> str:
    """Why a call failed. The text lasts until this thread's next call into that library."""
    return "\n".join(map(printable, _text_at(address)[1:].strip().split("\n")))


class Native:
    def __init__(self, binary: bytes) -> None:
        import tvm_ffi

        name = f"{hashlib.sha256(binary).hexdigest()[:16]}.so"
        try:
            with tempfile.TemporaryDirectory(prefix="outboard-") as folder:
                path = Path(folder) / name
                path.write_bytes(binary)
                self._module = tvm_ffi.load_module(path, keep_module_alive=True)
        except (OSError, RuntimeError) as error:
            cause = printable(str(error).rpartition(f"{name}: ")[2].strip())
            raise LoadError(
                f"the custom operators cannot be loaded: {cause}. Check the libraries that they "
                "link to, and that TMPDIR is a folder where code may run."
            ) from None
        self.address_of_run: int = self._module["address_of_run"]()
        # Not through tvm-ffi: a daemon thread that is inside it at exit aborts the process.
        self._run = ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)(self.address_of_run)

    def describe(self) -> str:
        return _text_at(self._module["describe"]())

    def infer(self, role: Literal["shapes", "dtypes"], plan: Array) -> list[list[int]]:
        address = self._module["infer"](_ROLES[role], plan.ctypes.data)
        if (text := _text_at(address)).startswith("!"):
            raise OperandError(complaint_at(address))
        return list(json.loads(text))

    def run(self, plan: Array, words: Array) -> None:
        if address := self._run(plan.ctypes.data, words.ctypes.data):
            raise OperandError(complaint_at(address))


@functools.cache
def load(binary: bytes) -> Native:
    """A library is never unloaded, so each is loaded once."""
    return Native(binary)
