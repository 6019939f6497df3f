"""A model's files behind one interface, wherever they are."""

from __future__ import annotations

import lzma
import mmap
import tarfile
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from outboard.errors import ModelFileError, printable

START = 4096  # Enough of a file to tell its kind.
_FOLDER_DEPTH = 3
_READ_FAULTS = (
    *(OSError, EOFError, OverflowError, RuntimeError, ValueError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def mapped(path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""


def escapes(name: PurePosixPath) -> bool:
    return name.is_absolute() or ".." in name.parts


class Storage(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def levels(self) -> Iterator[list[PurePosixPath]]:
        """The names of the files: those at the top, then those one folder down, and so on."""

    @abstractmethod
    def has(self, name: PurePosixPath) -> bool: ...

    @abstractmethod
    def _read(self, name: PurePosixPath) -> memoryview: ...

    def _start(self, name: PurePosixPath) -> bytes:
        return bytes(self._read(name)[:START])

    def close(self) -> None:
        """Data already read stays valid."""
        return

    def label(self, name: PurePosixPath | str = "") -> str:
        return printable(str(self.path / name))

    def start(self, name: PurePosixPath) -> bytes:
        with self._reading(name):
            return self._start(name)

    def read(self, name: PurePosixPath) -> memoryview:
        with self._reading(name):
            data = self._read(name)
        if bytes(data[:24]) == b"version https://git-lfs.":
            raise ModelFileError(
                f"{self.label(name)} is a Git LFS pointer, not the file itself. Run `git lfs pull`."
            )
        return data

    @contextmanager
    def _reading(self, name: PurePosixPath | str = "") -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise ModelFileError(
                f"{self.label(name)} does not fit in memory. Unpack it, and give the folder."
            ) from None
        except _READ_FAULTS as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
            raise ModelFileError(
                f"{self.label(name)} cannot be read: {printable(cause)}. "
                "Check its permissions, or download it again."
            ) from None


class Folder(Storage):
    def levels(self) -> Iterator[list[PurePosixPath]]:
        for depth in range(_FOLDER_DEPTH):
            with self._reading():
                paths = [path for path in self.path.glob("*/" * depth + "*") if path.is_file()]
            yield [PurePosixPath(path.relative_to(self.path).as_posix()) for path in paths]

    def has(self, name: PurePosixPath) -> bool:
        with self._reading(name):
            return not escapes(name) and (self.path / name).is_file()

    def _read(self, name: PurePosixPath) -> memoryview:
        return memoryview(mapped(self.path / name))


class Given(Storage):
    """Files that the caller chose one by one, each as a path or as its bytes."""

    def __init__(self, files: Mapping[PurePosixPath, Path | bytes]) -> None:
        super().__init__(Path("<memory>"))
        self._files = files

    def label(self, name: PurePosixPath | str = "") -> str:
        file = self._files.get(PurePosixPath(name))
        return printable(str(file)) if isinstance(file, Path) else super().label(name)

    def levels(self) -> Iterator[list[PurePosixPath]]:
        yield list(self._files)

    def has(self, name: PurePosixPath) -> bool:
        return name in self._files

    def _read(self, name: PurePosixPath) -> memoryview:
        file = self._files[name]
        if isinstance(file, bytes):
            return memoryview(file)
        if not file.is_file():  # Opening a pipe would wait for ever.
            raise ModelFileError(f"{self.label(name)} does not exist, or is no file.")
        return memoryview(mapped(file))
