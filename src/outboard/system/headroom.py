"""Turns a lack of memory into an error. Native libraries would abort, so they are checked first."""

from __future__ import annotations

import contextlib
import mmap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from outboard.errors import OutOfMemoryError

_THREAD_BYTES = 32 << 20


def require_headroom(size: int) -> None:
    """Raises MemoryError unless the process's limits leave it `size` more bytes. None is used."""
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except OSError:
        raise MemoryError from None


def helper_thread() -> ThreadPoolExecutor:
    """For copies, checksums and writing, which need no GIL and so can use a second core."""
    require_headroom(_THREAD_BYTES)
    return ThreadPoolExecutor(1, "outboard-helper")


@contextlib.contextmanager
def reporting_memory(activity: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise OutOfMemoryError(
            f"there is not enough memory to {activity}. Raise the process's limit, such as "
            "`ulimit -v`. A model that was compiled elsewhere and saved needs the least."
        ) from None
