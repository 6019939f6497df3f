"""Files in the making. Each has a lock that ends with its writer, so abandoned ones can be told."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path

_NAME = ".outboard-{}.lock"
_DIGITS = 16


@contextlib.contextmanager
def _locked(lock: Path, timeout: float) -> Iterator[None]:
    from filelock import FileLock  # Slow to import, and most runs write nothing.

    with FileLock(lock, timeout):
        try:
            yield
        finally:
            lock.with_suffix(".partial").unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # On Windows, releasing it does that.
                lock.unlink()


@contextlib.contextmanager
def partial_file(folder: Path) -> Iterator[Path]:
    """A new name. Whatever has it at the end is deleted. The folder must exist."""
    lock = folder.resolve(strict=True) / _NAME.format(secrets.token_hex(_DIGITS // 2))
    with _locked(lock, timeout=10):
        yield lock.with_suffix(".partial")


def sweep(folder: Path) -> None:
    """Delete what killed writers left."""
    for lock in folder.glob(_NAME.format("[0-9a-f]" * _DIGITS)):
        with contextlib.suppress(OSError), _locked(lock, timeout=0):
            pass
