"""Compiled models on disk. The cache only saves time: any fault in it means compiling again."""

from __future__ import annotations

import contextlib
import mmap
import os
import tempfile
from pathlib import Path

import platformdirs

from outboard.runtime.artifact import Artifact

LIMIT_BYTES = 4 << 30
_SUFFIX = ".compiled"


def folder() -> Path:
    return Path(os.environ.get("OUTBOARD_CACHE") or platformdirs.user_cache_dir("outboard"))


def fetch(key: str) -> Artifact | None:
    path = folder() / (key + _SUFFIX)
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Marks it as recently used.
    return Artifact.read(memoryview(mapped))


def store(key: str, artifact: Artifact) -> None:
    with contextlib.suppress(OSError):
        # The entries are machine code, so other users must not be able to write them.
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(_SUFFIX, "partial-", folder())
        try:
            with os.fdopen(handle, "wb") as file:
                artifact.write(file)
            Path(name).replace(folder() / (key + _SUFFIX))
        finally:
            Path(name).unlink(missing_ok=True)
        _trim()


def _trim() -> None:
    """Delete the entries used least recently, until the rest fit."""
    entries = [(path.stat(), path) for path in folder().glob("*" + _SUFFIX)]
    total = 0
    for rank, (status, path) in enumerate(sorted(entries, key=lambda entry: -entry[0].st_mtime)):
        total += status.st_size
        if rank and total > LIMIT_BYTES:
            path.unlink(missing_ok=True)
