"""Maps machine code. No memory is ever both writable and executable, and no disk is needed."""

from __future__ import annotations

import ctypes
import errno
import functools
import mmap
import os
import tempfile
from typing import IO, Any

from outboard.errors import UnsupportedError

_ADDRESS = ctypes.c_ssize_t


@functools.cache
def c_function(name: str, parameter_count: int = 0) -> Any:
    """A function of the C library whose parameters and result are words."""
    prototype = ctypes.CFUNCTYPE(_ADDRESS, *[_ADDRESS] * parameter_count, use_errno=name == "mmap")
    return prototype((name, ctypes.CDLL(None)))


def c_address(name: str) -> int:
    return ctypes.cast(c_function(name), ctypes.c_void_p).value or 0


def anonymous_file(contents: bytes) -> IO[bytes]:
    """It is in memory wherever the system allows that."""
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("outboard"), "r+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    file.write(contents)
    file.flush()
    return file


class Executable:
    """Code at `address`, for as long as this object lives. It holds no file descriptor."""

    address = -1

    def __init__(self, code: bytes) -> None:
        self._size, self._unmap = len(code), c_function("munmap", 2)
        access = mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE
        try:
            with anonymous_file(code) as file:
                self.address = c_function("mmap", 6)(0, len(code), *access, file.fileno(), 0)
                if self.address == -1:
                    raise OSError(number := ctypes.get_errno(), os.strerror(number))
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise MemoryError from None
            raise UnsupportedError(
                f"the model's machine code cannot be mapped: {error.strerror}. Allow the process "
                "to map a memfd as executable, or link a library from `outboard export --to c`."
            ) from None

    def keep(self) -> None:
        """Never unmap it."""
        self._size = 0

    def __del__(self) -> None:
        if self.address != -1 and self._size:
            self._unmap(self.address, self._size)
