"""Writes result files: whole or not at all, and never over a file that a model came from."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from outboard.errors import InputError, printable
from outboard.system.partial import partial_file, sweep

PathLike = str | os.PathLike[str]

_DESCRIPTORS = "/proc/self/fd"
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_PADDLE_NAME = re.compile(
    r"__model__(\.json)?|__params__|.*\.(pdmodel|pdiparams(\.info)?|pdparams|pdopt)", re.IGNORECASE
)


class Stamp(NamedTuple):
    """One version of one file, by whichever name or link it is reached."""

    device: int
    inode: int
    size: int
    modified: int


# What this process has read models and their inputs from.
_protected: set[Stamp] = set()


def stamp_of(file: Path | int) -> Stamp:
    status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    return Stamp(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)


def protect(file: Path | Stamp) -> None:
    """From now on, no result may replace this file."""
    with contextlib.suppress(OSError):
        _protected.add(file if isinstance(file, Stamp) else stamp_of(file))


def forget_protected() -> None:
    _protected.clear()


def as_path(given: object, what: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{what} is given by its path, not as a {type(given).__name__}.")
    if not (text := os.fsdecode(given)) or "\0" in text:
        raise InputError(f"{text!r} is no path for {what}.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises for "~nobody")


@contextlib.contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{printable(str(path))} cannot be written: {cause}.") from None


def _is_paddle_file(path: Path) -> bool:
    """A model has files that are not read, and a new one under such a name could hide its own."""
    is_graph = path.suffix.lower() == ".json" and path.with_suffix(".pdiparams").exists()
    return is_graph or bool(_PADDLE_NAME.fullmatch(path.name))


def refuse_source(path: Path) -> None:
    with _reporting(path):
        is_source = path.is_file() and stamp_of(path) in _protected
    if is_source:
        raise InputError(
            f"{printable(str(path))} is one of a model's own files or inputs, and writing there "
            "would destroy it. Choose another name."
        )


def _refuse_model_file(path: Path) -> None:
    with _reporting(path):
        if _is_paddle_file(path) or _is_paddle_file(Path(os.path.realpath(path))):
            raise InputError(
                f"{printable(str(path))} names a Paddle model's file. Choose another name."
            )
    refuse_source(path)


def check_destination(path: Path) -> None:
    """Refuses before a long compile what `replacing` would refuse after it."""
    with _reporting(path):
        if path.is_dir():
            raise OSError("it is a folder")
        if not path.parent.is_dir():
            raise OSError("its folder does not exist")
    _refuse_model_file(path)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file that vanishes with its writer. Only Linux has those, and not on every file system."""
    if hasattr(os, "O_TMPFILE") and Path(_DESCRIPTORS).is_dir():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _rename(source: Path, destination: Path) -> None:
    """Windows replaces no file that is open. A reader or a virus scanner soon lets go of it."""
    for pause in _PAUSES if os.name == "nt" else ():
        with contextlib.suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(pause)
    try:
        source.replace(destination)
    except PermissionError:
        if os.name != "nt":
            raise
        raise OSError("it is read-only, or another program has it open") from None


@contextlib.contextmanager
def replacing(path: Path, *, is_paddle_file: bool = False) -> Iterator[BinaryIO]:
    """With `is_paddle_file`, the caller has made sure that the old file may go."""
    if not is_paddle_file:
        _refuse_model_file(path)
    with _reporting(path):
        if path.exists() and not path.is_file():  # A pipe or a device must stay what it is.
            with path.open("wb") as stream:
                yield stream
            return
        final = Path(os.path.realpath(path))
        sweep(final.parent)
        with contextlib.ExitStack() as stack:
            name = functools.cache(lambda: stack.enter_context(partial_file(final.parent)))
            file = stack.enter_context(
                (unnamed := _open_unnamed(final.parent)) or name().open("xb")
            )
            if final.exists() and os.name == "posix":
                os.fchmod(file.fileno(), stat.S_IMODE(final.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
            if unnamed:  # A link cannot replace a file. Only with a dir_fd is it followed.
                os.link(f"{_DESCRIPTORS}/{file.fileno()}", name(), src_dir_fd=file.fileno())
            file.close()  # Windows renames no open file.
            _rename(name(), final)
