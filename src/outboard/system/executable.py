"""Maps machine code. No memory is ever both writable and executable, and no disk is needed."""

from __future__ import annotations

import ctypes
import errno
import functools
import mmap
import os
import sys
from typing import IO, Any

from outboard.errors import UnsupportedError

_WORD = ctypes.c_ssize_t


@functools.cache
def c_function(name: str, parameter_count: int = 0) -> Any:
    """A function of the system's whose parameters and result are words."""
    found = next(library for library in _libraries() if hasattr(library, name))
    prototype = ctypes.CFUNCTYPE(_WORD, *[_WORD] * parameter_count, use_errno=name == "mmap")
    return prototype((name, found))


def c_address(name: str) -> int:
    return ctypes.cast(c_function(name), ctypes.c_void_p).value or 0


def anonymous_file(contents: bytes) -> IO[bytes]:
    """In memory. Only Linux has those."""
    file = os.fdopen(os.memfd_create("outboard"), "r+b")
    file.write(contents)
    file.flush()
    return file


if sys.platform == "win32":
    # What frees the blocks that machine code allocates.
    FREE = "_aligned_free"
    _COMMIT, _RELEASE, _WRITABLE, _EXECUTABLE = 0x3000, 0x8000, 0x04, 0x20

    @functools.cache
    def _libraries() -> list[ctypes.CDLL]:
        return [ctypes.CDLL(name) for name in ("ucrtbase", "kernel32", "ntdll")]

    def _map(code: bytes) -> tuple[int, Any]:
        if not (address := c_function("VirtualAlloc", 4)(0, len(code), _COMMIT, _WRITABLE)):
            raise MemoryError
        ctypes.memmove(address, code, len(code))
        old = ctypes.c_uint32()
        protect = c_function("VirtualProtect", 4)
        if not protect(address, len(code), _EXECUTABLE, ctypes.addressof(old)) % 2**32:
            raise OSError(errno.EACCES, "the process may not make code")
        return address, functools.partial(c_function("VirtualFree", 3), address, 0, _RELEASE)

else:
    FREE = "free"

    @functools.cache
    def _libraries() -> list[ctypes.CDLL]:
        return [ctypes.CDLL(None)]

    def _map(code: bytes) -> tuple[int, Any]:
        access = mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE
        with anonymous_file(code) as file:
            if (address := c_function("mmap", 6)(0, len(code), *access, file.fileno(), 0)) == -1:
                raise OSError(number := ctypes.get_errno(), os.strerror(number))
        return address, functools.partial(c_function("munmap", 2), address, len(code))


class Executable:
    """Code at `address`, for as long as this object lives. It holds no file descriptor."""

    _unmap: Any = None

    def __init__(self, code: bytes) -> None:
        try:
            self.address, self._unmap = _map(code)
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise MemoryError from None
            raise UnsupportedError(
                f"the model's machine code cannot be mapped: {error.strerror}. Allow the process "
                "to map code, or link a library from `outboard export --to c`."
            ) from None

    def keep(self) -> None:
        """Never unmap it."""
        self._unmap = None

    def __del__(self) -> None:
        if self._unmap:
            self._unmap()
