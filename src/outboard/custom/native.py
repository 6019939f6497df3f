"""A library of operators, loaded into this process. See `include/outboard/entry_points.h`."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Literal

from outboard.errors import OperandError, OutboardError, printable
from outboard.ir import Array
from outboard.system.executable import anonymous_file

_ROLES = {"shapes": 1, "dtypes": 2}
_WORD = ctypes.c_int64
_DLL_PREFIX, _SECONDS_TO_LOAD = "outboard-operators-", 60


class LoadError(OutboardError):
    """This system cannot load a library of custom operators."""


def _text_at(address: int) -> str:
    return ctypes.string_at(address).decode(errors="backslashreplace")


def complaint_at(address: int) -> str:
    """Why a call failed. The text lasts until this thread's next call into that library."""
    return "\n".join(map(printable, _text_at(address)[1:].strip().split("\n")))


def _loadable(binary: bytes) -> str:
    """A path to the library. The loader knows it by that, so the path is never used again."""
    if os.name != "nt":
        with anonymous_file(binary) as file:
            return f"/proc/self/fd/{os.dup(file.fileno())}"
    # A DLL needs a real file, which cannot go while it is loaded. So later processes remove it.
    for old in Path(tempfile.gettempdir()).glob(f"{_DLL_PREFIX}*.dll"):
        with contextlib.suppress(OSError):
            if old.stat().st_mtime < time.time() - _SECONDS_TO_LOAD:
                old.unlink()
    with tempfile.NamedTemporaryFile(prefix=_DLL_PREFIX, suffix=".dll", delete=False) as copy:
        copy.write(binary)
    return copy.name


class Native:
    def __init__(self, binary: bytes) -> None:
        try:
            self._library = ctypes.CDLL(_loadable(binary))
        except OSError as error:
            cause = printable(re.sub(r"^/proc/self/fd/\d+: ", "", str(error)))
            raise LoadError(
                f"the custom operators cannot be loaded: {cause}. Check the libraries that they "
                "link to."
            ) from None
        self.address_of_run = self._call("address_of_run")
        self._run = ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)(self.address_of_run)

    def _call(self, name: str, *words: int) -> int:
        """Each argument, and the result, is a tag and a word."""
        arguments, result = (_WORD * 4)(*(x for word in words for x in (0, word))), (_WORD * 2)()
        getattr(self._library, f"__tvm_ffi_{name}")(None, arguments, len(words), result)
        return int(result[1])

    def describe(self) -> str:
        return _text_at(self._call("describe"))

    def infer(self, role: Literal["shapes", "dtypes"], plan: Array) -> list[list[int]]:
        address = self._call("infer", _ROLES[role], plan.ctypes.data)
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
