"""Private copies of files that may be needed again, after the originals have changed."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Hashable, Iterable, Iterator
from typing import IO, Any

Bytes = bytes | bytearray | memoryview

CHUNK = 1 << 20
# Less than this is not worth a file descriptor.
_MOST_RESIDENT = 1 << 20

if sys.platform == "win32":
    # No fork can share a position there, so a lock is enough.
    _seeking = threading.Lock()

    def _read_at(file: int, size: int, start: int) -> bytes:
        with _seeking:
            os.lseek(file, start, os.SEEK_SET)
            return os.read(file, size)

    def _write_at(file: int, data: Bytes, start: int) -> int:
        os.lseek(file, start, os.SEEK_SET)
        return os.write(file, data)

else:
    _read_at, _write_at = os.pread, os.pwrite


class Stash:
    """With `on_disk`, the bulk goes to a temporary file that has no name, if there is room.

    Fill it from one thread. After that any thread, or a forked child, may read it.
    """

    def __init__(self, *, on_disk: bool) -> None:
        self.on_disk = on_disk
        self._parts: dict[Hashable, list[Bytes | range]] = {}
        self._file: IO[bytes] | None = None
        self._size = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._parts

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {key: list(map(bytes, self.chunks(key))) for key in self._parts}
        return functools.partial(Stash, on_disk=False), (), {"_parts": parts}

    def put(self, key: Hashable, chunks: Iterable[Bytes]) -> None:
        self._parts[key] = list(map(self._keep, chunks))

    def _keep(self, chunk: Bytes) -> Bytes | range:
        start, self._size = self._size, self._size + len(chunk)
        if self.on_disk and self._size > _MOST_RESIDENT:
            with contextlib.suppress(OSError):
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close).atexit = False
                if _write_at(self._file.fileno(), chunk, start) == len(chunk):
                    return range(start, self._size)
        return chunk

    def size(self, key: Hashable) -> int:
        return sum(map(len, self._parts[key]))

    def chunks(self, key: Hashable) -> Iterator[Bytes]:
        for part in self._parts[key]:
            if isinstance(part, range):
                assert self._file
                yield _read_at(self._file.fileno(), len(part), part.start)
            else:
                yield part

    def read(self, key: Hashable) -> memoryview:
        if len(self._parts[key]) == 1:
            return memoryview(next(self.chunks(key)))
        whole, position = bytearray(self.size(key)), 0
        for chunk in self.chunks(key):
            whole[position : (position := position + len(chunk))] = chunk
        return memoryview(whole).toreadonly()
