"""The files of a folder or an archive, behind one interface. Nothing is ever extracted."""

from __future__ import annotations

import lzma
import mmap
import tarfile
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from outboard.errors import ModelFileError, printable

_ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_ARCHIVE_STARTS = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
# Packed members are unpacked in memory. Real models are far below these.
_LARGEST_MEMBER = 8 << 30
_MOST_MEMBERS = 100_000
_FOLDER_DEPTH = 3
_READ_FAULTS = (
    *(OSError, EOFError, MemoryError, RuntimeError, ValueError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def _mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        if not path.stat().st_size:
            return memoryview(b"")
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _is_plain_tar(start: bytes | memoryview) -> bool:
    return bytes(start[257:262]) == b"ustar"


def is_archive(path: Path) -> bool:
    """By name or by content, since a download may have lost its suffix."""
    with path.open("rb") as file:
        start = file.read(512)
    is_packed = start.startswith(_ARCHIVE_STARTS) or _is_plain_tar(start)
    return is_packed or path.name.lower().endswith(_ARCHIVE_SUFFIXES)


def _escapes(name: PurePosixPath) -> bool:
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

    def close(self) -> None:
        """Data already read stays valid."""
        return

    def label(self, name: PurePosixPath | str = "") -> str:
        return printable(str(self.path / name))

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
            return not _escapes(name) and (self.path / name).is_file()

    def _read(self, name: PurePosixPath) -> memoryview:
        return _mapped(self.path / name)


class Archive(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._members: dict[PurePosixPath, zipfile.ZipInfo | tarfile.TarInfo] = {}
        self._archive: zipfile.ZipFile | tarfile.TarFile
        with self._reading(), ExitStack() as unless_whole:
            # By content: downloads are often packed otherwise than their names say.
            self._whole = _mapped(path)
            if bytes(self._whole[:2]) == b"PK":
                self._archive = unless_whole.enter_context(zipfile.ZipFile(path))
                for entry in self._archive.infolist():
                    if not entry.is_dir():
                        self._admit(entry.filename, entry.file_size, entry)
            else:
                self._archive = unless_whole.enter_context(tarfile.open(path))
                for member in self._archive:
                    if member.isfile():
                        self._admit(member.name, member.size, member)
            unless_whole.pop_all()

    def _admit(self, written: str, size: int, member: zipfile.ZipInfo | tarfile.TarInfo) -> None:
        name = PurePosixPath(written.replace("\\", "/"))
        if _escapes(name):
            fault = f"holds {written!r}, a path that leads out of it. Do not trust this archive"
        elif size > _LARGEST_MEMBER or len(self._members) >= _MOST_MEMBERS:
            fault = "is too large to unpack in memory. Unpack it, and give the folder"
        else:
            self._members[name] = member
            return
        raise ModelFileError(f"{self.label()} {fault}.")

    def levels(self) -> Iterator[list[PurePosixPath]]:
        for depth in sorted({len(name.parts) for name in self._members}):
            yield [name for name in self._members if len(name.parts) == depth]

    def has(self, name: PurePosixPath) -> bool:
        return name in self._members

    def _read(self, name: PurePosixPath) -> memoryview:
        member = self._members[name]
        if isinstance(self._archive, zipfile.ZipFile):
            assert isinstance(member, zipfile.ZipInfo)
            return memoryview(self._archive.read(member))
        assert isinstance(member, tarfile.TarInfo)
        if _is_plain_tar(self._whole) and not member.issparse():
            return self._whole[member.offset_data : member.offset_data + member.size]
        file = self._archive.extractfile(member)
        assert file is not None
        return memoryview(file.read())

    def close(self) -> None:
        self._archive.close()
