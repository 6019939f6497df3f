"""The files of a zip or a tar. Nothing is extracted to disk, and unpacking is bounded."""

from __future__ import annotations

import bz2
import gzip
import io
import itertools
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, Generic, NoReturn, TypeVar

from outboard.errors import ModelFileError, printable
from outboard.formats import limits
from outboard.formats.storage import START, Storage, escapes, extent_chunks
from outboard.system.file_kinds import kind_of, refuse_lfs_pointer
from outboard.system.files import protect, stamp_of
from outboard.system.stash import CHUNK, Bytes

_Member = TypeVar("_Member")

_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_ZIP = b"PK\3\4"
_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNPACK = "Unpack it, and give the folder"


def _is_plain_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def is_named_as_archive(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def open_archive(path: Path) -> Archive[Any] | None:
    """None for another kind of file. Downloads lose their suffixes, or have the wrong ones."""
    with path.open("rb") as file:
        start = file.read(START)
    refuse_lfs_pointer(printable(str(path)), start)
    if _is_plain_tar(start):
        return _Tar(path, None)
    if start.startswith(_ZIP):
        return _Zip(path)
    unpacker = next((use for magic, use in _UNPACKERS.items() if start.startswith(magic)), None)
    if unpacker or (is_named_as_archive(path.name) and not kind_of(start)):
        return _Tar(path, unpacker)
    return None


class Archive(Storage, Generic[_Member]):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._members: dict[PurePosixPath, _Member] = {}
        self._entries = 0
        self._room = limits.most_unpacked(path.stat().st_size)
        protect(path)

    def _refuse(self, fault: str) -> NoReturn:
        raise ModelFileError(f"{self.label()} {fault}.")

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            self._refuse(f"is too large to unpack in memory. {_UNPACK}, if you trust it")

    def _admit(self, written: str, file: _Member | None) -> None:
        """Note an entry. `file` is None for a folder or a link."""
        name = PurePosixPath(written.replace("\\", "/"))
        self._entries += 1
        if escapes(name) and written != "/":  # Some tools list the top folder so.
            self._refuse(
                f"holds {written!r:.200}, a path that leads out of it. Do not trust this archive"
            )
        if self._entries > limits.MOST_MEMBERS:
            self._refuse(f"has over {limits.MOST_MEMBERS:,} members. {_UNPACK}")
        if file is not None:
            self._members[name] = file

    def levels(self) -> Iterator[list[PurePosixPath]]:
        by_depth = sorted(self._members, key=lambda name: len(name.parts))
        for _, names in itertools.groupby(by_depth, lambda name: len(name.parts)):
            yield list(names)

    def has(self, name: PurePosixPath) -> bool:
        return name in self._members


class _Zip(Archive[zipfile.ZipInfo]):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._reading(), ExitStack() as unless_whole:
            self._zip = unless_whole.enter_context(zipfile.ZipFile(path))
            for entry in self._zip.infolist():
                self._admit(entry.filename, None if entry.filename.endswith("/") else entry)
                self._spend(entry.file_size)
            unless_whole.pop_all()

    def _size(self, name: PurePosixPath) -> int:
        return self._members[name].file_size

    def _chunks(self, name: PurePosixPath, size: int) -> Iterator[Bytes]:
        entry = self._members[name]
        # With other methods, zipfile unpacks without bound, whatever size it is asked for.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            self._refuse(f"is packed by a method other than deflate. {_UNPACK}")
        with self._zip.open(entry) as file:
            while chunk := file.read(size):
                yield chunk

    def close(self) -> None:
        self._zip.close()


class _Bounded(io.BufferedReader):
    """Allocates no more than the file holds, whatever size a header claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, stamp_of(self.fileno()).size))


class _Tar(Archive[memoryview | range]):
    """A member is its contents, or in a plain tar its place."""

    def __init__(self, path: Path, unpacker: Callable[[Path], Any] | None) -> None:
        super().__init__(path)
        with self._reading(), ExitStack() as unless_whole:
            self._file = unless_whole.enter_context(_Bounded(io.FileIO(path)))
            self._stamp = stamp_of(self._file.fileno())
            plain = self._unpacked(unpacker) if unpacker else None
            stream = self._file if plain is None else io.BytesIO(plain)
            whole = range(self._stamp.size) if plain is None else memoryview(plain)
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                for member in tar:
                    data = self._data(tar, member, whole) if member.isfile() else None
                    self._admit(member.name, data)
            unless_whole.pop_all()

    def _unpacked(self, unpacker: Callable[[Path], Any]) -> bytes:
        with unpacker(self.path) as packed, io.BytesIO() as plain:
            while chunk := packed.read(CHUNK):
                self._spend(len(chunk))
                plain.write(chunk)
            return plain.getvalue()

    def _data(
        self, tar: tarfile.TarFile, member: tarfile.TarInfo, whole: memoryview | range
    ) -> memoryview | range:
        if member.size < 0:
            raise tarfile.ReadError("a member has a negative size")
        if member.issparse():
            self._spend(member.size)
            file = tar.extractfile(member)
            assert file is not None
            return memoryview(file.read())
        if member.offset_data + member.size > len(whole):
            raise tarfile.ReadError("it is cut short")
        return whole[member.offset_data : member.offset_data + member.size]

    def _size(self, name: PurePosixPath) -> int:
        return len(self._members[name])

    def _chunks(self, name: PurePosixPath, size: int) -> Iterator[Bytes]:
        if isinstance(member := self._members[name], range):
            return extent_chunks(self._file, self._stamp, member, size)
        return iter([member])

    def close(self) -> None:
        self._file.close()
