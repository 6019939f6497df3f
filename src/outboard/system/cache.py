"""Compiled models on disk. The cache only saves time: any fault in it means compiling again.

Files appear whole, by renaming, and are never changed. So nobody waits: of two processes that
compile one model the last wins, and a model has its own copy of what it has read.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from outboard.errors import InputError
from outboard.system.partial import partial_file, sweep
from outboard.system.stash import Bytes

_DEFAULT_LIMIT = 4 * 10**9
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_MODEL, _ALIAS = ".compiled", ".alias"
_BUILDS = "custom"
_KEY = "[0-9a-f]{64}"
# The folder may hold a user's files too, and those are never touched.
_NAMES = {"": rf"{_KEY}(\{_MODEL}|\{_ALIAS})", _BUILDS: _KEY}


@dataclass(frozen=True)
class Item:
    path: Path
    size: int
    last_used: float

    @property
    def is_model(self) -> bool:
        return self.path.suffix == _MODEL

    @property
    def is_build(self) -> bool:
        """Whether it is a build of custom operators."""
        return not self.path.suffix


def folder() -> Path:
    import platformdirs  # A saved model starts without it.

    given = os.environ.get("OUTBOARD_CACHE") or platformdirs.user_cache_dir("outboard")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises if there is no home)


def limit() -> int:
    """In bytes."""
    if not (text := os.environ.get("OUTBOARD_CACHE_LIMIT")):
        return _DEFAULT_LIMIT
    if not (parts := re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) ?([kmgt]?)b?", text.lower())):
        raise InputError(f"OUTBOARD_CACHE_LIMIT is {text!r}. Write a size, such as 500MB or 20GB.")
    return int(float(parts[1]) * _UNITS[parts[2]])


def _used(path: Path) -> Path:
    with contextlib.suppress(OSError):
        os.utime(path)
    return path


def model_path(key: str) -> Path:
    return _used(folder() / (key + _MODEL))


def store_model(key: str, pieces: Iterable[Bytes]) -> None:
    _write(key + _MODEL, pieces)


def resolve(alias: str) -> str | None:
    """The key that `link` gave this other name."""
    try:
        key = _used(folder() / (alias + _ALIAS)).read_text("ascii")
    except (OSError, ValueError):
        return None
    return key if re.fullmatch(_KEY, key) else None


def link(alias: str, key: str) -> None:
    _write(alias + _ALIAS, [key.encode()], keep=key + _MODEL)


def fetch_build(key: str) -> bytes | None:
    try:
        return _used(folder() / _BUILDS / key).read_bytes()
    except OSError:
        return None


def store_build(key: str, pieces: Iterable[Bytes]) -> None:
    _write(f"{_BUILDS}/{key}", pieces)


def _write(name: str, pieces: Iterable[Bytes], keep: str = "") -> None:
    if not limit():
        return
    with contextlib.suppress(OSError):
        # The entries are machine code, so other users must not be able to write them.
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (path := folder() / name).parent.mkdir(mode=0o700, exist_ok=True)
        sweep(folder())
        with partial_file(folder()) as partial:
            partial.touch(0o600)
            with partial.open("wb") as file:
                file.writelines(pieces)
            partial.replace(path)
    _trim({Path(name).name, keep})


def _paths() -> Iterator[Path]:
    for part, names in _NAMES.items():
        with contextlib.suppress(OSError):
            yield from (x for x in (folder() / part).iterdir() if re.fullmatch(names, x.name))


def items() -> list[Item]:
    """What the cache holds, from the most recently used."""
    found = []
    for path in _paths():
        with contextlib.suppress(OSError):  # Another process may delete it meanwhile.
            status = path.lstat()
            found.append(Item(path, status.st_size, status.st_mtime))
    return sorted(found, key=lambda item: -item.last_used)


def _delete(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def clear() -> None:
    sweep(folder())
    for item in items():
        _delete(item.path)


def _trim(newest: set[str]) -> None:
    """Delete what was used least recently until the rest fits."""
    total, most = 0, limit()
    for item in items():
        total += item.size
        if total > most and item.path.name not in newest:
            _delete(item.path)
