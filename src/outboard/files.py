"""Writes result files, so that a failure leaves what was there before."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from outboard.errors import InputError, printable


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


def check_destination(path: Path) -> None:
    """Refuses before a long compile what `replacing` would refuse after it."""
    with _reporting(path):
        if path.is_dir():
            raise OSError("it is a folder")
        if not path.parent.is_dir():
            raise OSError("its folder does not exist")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with _reporting(path):
        if path.exists() and not path.is_file():  # A pipe or a device must stay what it is.
            with path.open("wb") as file:
                yield file
            return
        final = Path(os.path.realpath(path))
        partial = final.with_name(f".outboard-{secrets.token_hex(8)}.partial")
        try:
            with partial.open("xb") as file:
                if final.exists():
                    shutil.copymode(final, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
