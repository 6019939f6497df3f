"""The file of a compiled model, as docs/saved-format.md describes it. The cache holds the same."""

from __future__ import annotations

import functools
import hashlib
import io
import itertools
import json
import stat
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

from outboard._version import __version__
from outboard.errors import ModelFileError, out_of_memory, printable
from outboard.runtime.artifact import Artifact, aligned_zeros
from outboard.system.file_kinds import refuse_lfs_pointer
from outboard.system.stash import CHUNK, Bytes, Stash

VERSION = 1
LARGEST_GRAPH = 1 << 30
_LARGEST_ABOUT = 1 << 16
_MAGIC = b"\x89OUTBRD\n"
# The magic, the version, each section's length and checksum, and a checksum of all those.
_HEADER = struct.Struct("<8sI" + "QI" * 4 + "I")
_SAVE_AGAIN = "Copy it again, or save it again."


class Section(IntEnum):
    """In the file's order. The code is first, so that it starts on a cache line."""

    CODE, ABOUT, GRAPH, TENSORS = range(4)


@functools.cache
def compiler_identity() -> str:
    """The version and the source, since installs from two commits can share a version."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _measured(pieces: Sequence[Bytes]) -> tuple[int, int]:
    """A section's length and checksum."""
    return sum(map(len, pieces)), functools.reduce(lambda c, x: zlib.crc32(x, c), pieces, 0)


class Draft:
    """A file that lacks only its code, so it can be made while that is compiled."""

    def __init__(
        self, target: str, graph: bytes, tensors: Sequence[Bytes], *, on_disk: bool
    ) -> None:
        about = {"release": __version__, "compiler": compiler_identity(), "target": target}
        self._stash, self._index = Stash(on_disk=on_disk), list[int]()
        sections: list[Sequence[Bytes]] = [[json.dumps(about).encode()], [graph], tensors]
        for section, pieces in zip(list(Section)[1:], sections, strict=True):
            self._index += _measured(pieces)
            parts = (x[at : at + CHUNK] for x in pieces for at in range(0, len(x), CHUNK))
            self._stash.put(section, map(bytes, parts))

    def completed(self, code: Sequence[Bytes]) -> SavedFile:
        index = [*_measured(code), *self._index]
        header = _HEADER.pack(_MAGIC, VERSION, *index, 0)[:-4]
        header += zlib.crc32(header).to_bytes(4, "little")
        saved = SavedFile("the compiled model", header, len(header) + sum(index[::2]), self._stash)
        saved.set_code(code)
        return saved


class SavedFile:
    """A checked copy of a file, which later changes to that file cannot touch.

    The code is in memory. The portable graph and its weights are seldom needed, so are stashed.
    """

    def __init__(self, label: str, header: bytes, size: int, stash: Stash) -> None:
        """It is whole once the stash has the other sections, and `set_code` has been called."""
        self.label, self._header, self._stash = label, header, stash
        self._read_header(header, size)

    @classmethod
    def _copy(cls, file: BinaryIO, label: str, *, on_disk: bool) -> SavedFile:
        if not (size := file.seek(0, io.SEEK_END)):
            raise ModelFileError(f"{label} is empty. {_SAVE_AGAIN}")
        file.seek(0)
        saved = cls(label, file.read(_HEADER.size), size, stash := Stash(on_disk=on_disk))
        for section, length in zip(Section, saved._lengths, strict=True):
            chunks = saved._checked(section, _chunks_of(file, length))
            if section is Section.CODE:
                code = _joined(chunks, length)
            else:
                stash.put(section, chunks)
        saved.set_code([code])
        return saved

    def set_code(self, code: Sequence[Bytes]) -> None:
        self._code = code
        try:
            about = json.loads(bytes(self.read(Section.ABOUT)))
            facts = [printable(about[key][:80]) for key in ("release", "compiler", "target")]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self.damaged("its description does not follow the format") from None
        self.release, self.compiler, self.target = facts

    @classmethod
    def open(cls, path: Path) -> SavedFile:
        label = printable(str(path))
        try:
            if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe could wait for ever.
                raise _not_saved(label)
            with path.open("rb") as file:
                return cls._copy(file, label, on_disk=True)
        except MemoryError:
            raise out_of_memory(label) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ModelFileError(f"{label} cannot be read: {cause}.") from None

    @classmethod
    def in_memory(cls, data: Bytes) -> SavedFile:
        """No part of it reaches the disk."""
        label = "the saved model"
        try:
            return cls._copy(io.BytesIO(data), label, on_disk=False)
        except MemoryError:
            raise out_of_memory(label) from None

    def _read_header(self, header: bytes, size: int) -> None:
        refuse_lfs_pointer(self.label, header)
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise _not_saved(self.label)
        if len(header) < _HEADER.size:
            raise self.damaged("it is cut short")
        _, version, *index, checksum = _HEADER.unpack(header)
        if version > VERSION:
            raise ModelFileError(
                f"{self.label} is in version {version} of the saved format, and this release "
                f"reads up to version {VERSION}. Upgrade Outboard."
            )
        if not version or checksum != zlib.crc32(header[:-4]):
            raise self.damaged("its header fails its checksum")
        self._lengths, self._checksums = index[::2], index[1::2]
        if (end := _HEADER.size + sum(self._lengths)) != size:
            raise self.damaged("it is cut short" if end > size else "it has bytes past its end")
        if self._lengths[Section.ABOUT] > _LARGEST_ABOUT:
            raise self.damaged("its description is too long")

    def damaged(self, cause: str) -> ModelFileError:
        return ModelFileError(f"{self.label} is damaged: {cause}. {_SAVE_AGAIN}")

    def _checked(self, section: Section, chunks: Iterable[Bytes]) -> Iterator[Bytes]:
        """The chunks, and then an error if they were wrong."""
        checksum = 0
        for chunk in chunks:
            checksum = zlib.crc32(chunk, checksum)
            yield chunk
        if checksum != self._checksums[section]:
            raise self.damaged(f"its {section.name.lower()} section fails its checksum")

    def chunks(self, section: Section) -> Iterator[Bytes]:
        return self._checked(section, self._kept(section))

    def _kept(self, section: Section) -> Iterable[Bytes]:
        return self._code if section is Section.CODE else self._stash.chunks(section)

    def read(self, section: Section) -> memoryview:
        if section is Section.GRAPH and self._lengths[section] > LARGEST_GRAPH:
            raise self.damaged("its graph is over 1 GiB")
        try:
            return _joined(self.chunks(section), self._lengths[section])
        except MemoryError:
            raise out_of_memory(self.label) from None

    @property
    def is_private(self) -> bool:
        """Whether it was given as bytes, so that nothing made from it may reach the disk."""
        return not self._stash.on_disk

    def artifact(self) -> Artifact:
        return Artifact.read(*(memoryview(piece) for piece in self._code))

    def pieces(self) -> Iterator[Bytes]:
        """The whole file, unchecked: its reader does that."""
        return itertools.chain([self._header], *map(self._kept, Section))

    def write(self, file: BinaryIO) -> None:
        file.write(self._header)
        for section in Section:
            file.writelines(self.chunks(section))


def _chunks_of(file: BinaryIO, length: int) -> Iterator[bytes]:
    for start in range(0, length, CHUNK):
        yield file.read(min(CHUNK, length - start))


def _joined(chunks: Iterable[Bytes], length: int) -> memoryview:
    """A copy that starts on a cache line."""
    copy, position = aligned_zeros(length).data, 0
    for chunk in chunks:
        copy[position : (position := position + len(chunk))] = chunk
    return copy


def _not_saved(label: str) -> ModelFileError:
    return ModelFileError(
        f"{label} is no saved Outboard model. Make one with `outboard compile MODEL -o FILE`, "
        "or give a Paddle model to outboard.compile."
    )
