"""A model's files behind one interface, wherever they are.

Files are read, never mapped: a mapping shows what is written later, and kills the process if the
file shrinks.
"""

from __future__ import annotations

import hashlib
import lzma
import tarfile
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath, PurePosixPath
from typing import BinaryIO

from outboard.errors import ModelFileError, out_of_memory, printable
from outboard.system.file_kinds import refuse_lfs_pointer
from outboard.system.files import Stamp, protect, stamp_of
from outboard.system.stash import CHUNK, Bytes

START = 4096  # Enough of a file to tell its kind.
_FOLDER_DEPTH = 3
_READ_FAULTS = (
    *(OSError, EOFError, OverflowError, RuntimeError, ValueError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def escapes(name: PurePosixPath) -> bool:
    own = PurePath(name)  # Windows also has drives and backslashes.
    return bool(own.anchor) or ".." in own.parts


def changed(label: str) -> ModelFileError:
    return ModelFileError(f"{label} changed while it was being read. Try again.")


class Storage(ABC):
    # Whether the files were given as bytes, so that nothing made from them may reach the disk.
    is_private = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamps: dict[Path, Stamp] = {}
        self._spellings: dict[PurePosixPath, dict[str, list[PurePosixPath]]] = {}

    @abstractmethod
    def levels(self) -> Iterator[list[PurePosixPath]]:
        """The names of the files: those at the top, then those one folder down, and so on."""

    @abstractmethod
    def has(self, name: PurePosixPath) -> bool: ...

    @abstractmethod
    def _size(self, name: PurePosixPath) -> int: ...

    @abstractmethod
    def _chunks(self, name: PurePosixPath, size: int) -> Iterator[Bytes]:
        """The contents, in pieces of `size` bytes if that saves memory."""

    def names_in(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return [name for names in self.levels() for name in names if name.parent == folder]

    def find(self, name: PurePosixPath) -> PurePosixPath | None:
        """`name`, or else the one file that differs from it in case only."""
        if self.has(name):
            return name
        if escapes(name):
            return None
        if name.parent not in self._spellings:
            spellings: dict[str, list[PurePosixPath]] = {}
            for other in self.names_in(name.parent):
                spellings.setdefault(other.name.lower(), []).append(other)
            self._spellings[name.parent] = spellings
        found = self._spellings[name.parent].get(name.name.lower(), [])
        return found[0] if len(found) == 1 and self.has(found[0]) else None

    def close(self) -> None:
        """Data already read stays valid."""
        return

    def label(self, name: PurePosixPath | str = "") -> str:
        return printable(str(self.path / name))

    def size(self, name: PurePosixPath) -> int:
        with self._reading(name):
            return self._size(name)

    def start(self, name: PurePosixPath) -> bytes:
        with self._reading(name):
            return bytes(next(self._chunks(name, START), b"")[:START])

    def chunks(self, name: PurePosixPath, size: int = CHUNK) -> Iterator[Bytes]:
        with self._reading(name):
            yield from self._chunks(name, size)

    def read(self, name: PurePosixPath) -> memoryview:
        """Later changes to the file do not reach the result."""
        with self._reading(name):
            parts = list(self._chunks(name, max(self._size(name), 1)))
            data = memoryview(parts[0] if len(parts) == 1 else b"".join(parts))
        refuse_lfs_pointer(self.label(name), bytes(data[:START]))
        return data

    def digest(self, name: PurePosixPath) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks(name):
            digest.update(chunk)
        return digest.hexdigest()

    def require_unchanged(self) -> None:
        """A model whose files were replaced one by one could mix two versions."""
        for path, stamp in self._stamps.items():
            with suppress(OSError):  # What is deleted was read whole.
                if stamp_of(path) != stamp:
                    raise changed(printable(str(path)))

    def _file_chunks(self, path: Path, size: int) -> Iterator[bytes]:
        with path.open("rb") as file:
            stamp = stamp_of(file.fileno())
            yield from extent_chunks(file, stamp, range(stamp.size), size)
        if self._stamps.setdefault(path, stamp) != stamp:
            raise changed(printable(str(path)))
        protect(stamp)

    @contextmanager
    def _reading(self, name: PurePosixPath | str = "") -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise out_of_memory(self.label(name)) from None
        except _READ_FAULTS as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
            raise ModelFileError(
                f"{self.label(name)} cannot be read: {printable(cause)}. "
                "Check its permissions, or download it again."
            ) from None


def extent_chunks(file: BinaryIO, stamp: Stamp, extent: range, size: int) -> Iterator[bytes]:
    """Part of a file, as it was when `stamp` was taken."""
    for start in extent[::size]:
        file.seek(start)
        chunk = file.read(count := min(size, extent.stop - start))
        if len(chunk) < count or stamp_of(file.fileno()) != stamp:
            raise changed(printable(str(file.name)))
        yield chunk


class Folder(Storage):
    def levels(self) -> Iterator[list[PurePosixPath]]:
        for depth in range(_FOLDER_DEPTH):
            with self._reading():
                paths = [path for path in self.path.glob("*/" * depth + "*") if path.is_file()]
            yield [PurePosixPath(path.relative_to(self.path).as_posix()) for path in paths]

    def names_in(self, folder: PurePosixPath) -> list[PurePosixPath]:
        try:
            return [folder / path.name for path in (self.path / folder).iterdir()]
        except (OSError, ValueError):  # A folder's files can be read without the right to list it.
            return []

    def has(self, name: PurePosixPath) -> bool:
        with self._reading(name):
            return not escapes(name) and (self.path / name).is_file()

    def _size(self, name: PurePosixPath) -> int:
        return (self.path / name).stat().st_size

    def _chunks(self, name: PurePosixPath, size: int) -> Iterator[Bytes]:
        return self._file_chunks(self.path / name, size)


class Given(Storage):
    """Files that the caller chose one by one, each as a path or as its bytes."""

    def __init__(self, files: Mapping[PurePosixPath, Path | bytes]) -> None:
        super().__init__(Path("<memory>"))
        self._files = files
        self.is_private = any(isinstance(file, bytes) for file in files.values())

    def label(self, name: PurePosixPath | str = "") -> str:
        file = self._files.get(PurePosixPath(name))
        return printable(str(file)) if isinstance(file, Path) else super().label(name)

    def levels(self) -> Iterator[list[PurePosixPath]]:
        yield list(self._files)

    def has(self, name: PurePosixPath) -> bool:
        return name in self._files

    def _file(self, name: PurePosixPath) -> Path | bytes:
        file = self._files[name]
        if isinstance(file, Path) and not file.is_file():  # Opening a pipe would wait for ever.
            raise ModelFileError(f"{self.label(name)} does not exist, or is no file.")
        return file

    def _size(self, name: PurePosixPath) -> int:
        file = self._file(name)
        return len(file) if isinstance(file, bytes) else file.stat().st_size

    def _chunks(self, name: PurePosixPath, size: int) -> Iterator[Bytes]:
        file = self._file(name)
        return iter([file]) if isinstance(file, bytes) else self._file_chunks(file, size)
