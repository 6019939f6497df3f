"""The file of a compiled model, as docs/saved-format.md describes it. The cache holds the same."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import mmap
import stat
import struct
import zlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, cast

from outboard._version import __version__
from outboard.errors import ModelFileError, printable
from outboard.runtime.artifact import Artifact, aligned_zeros

Bytes = bytes | bytearray | memoryview

VERSION = 1
LARGEST_GRAPH = 1 << 30
_LARGEST_ABOUT = 1 << 16
_MAGIC = b"\x89OUTBRD\n"
# The magic, the version, each section's length and checksum, and a checksum of all those.
_HEADER = struct.Struct("<8sI" + "QI" * 4 + "I")
_CHUNK = 1 << 20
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


def _checksum(pieces: Sequence[Bytes]) -> int:
    return functools.reduce(lambda total, piece: zlib.crc32(piece, total), pieces, 0)


def assemble(
    artifact: Artifact, target: str, graph: bytes, tensors: Sequence[Bytes]
) -> list[Bytes]:
    """The pieces of a file, in order. They are views, so this takes no memory."""
    code: list[Bytes] = []
    artifact.write(cast(BinaryIO, SimpleNamespace(write=code.append)))
    about = {"release": __version__, "compiler": compiler_identity(), "target": target}
    sections: list[Sequence[Bytes]] = [code, [json.dumps(about).encode()], [graph], tensors]
    index = [x for pieces in sections for x in (sum(map(len, pieces)), _checksum(pieces))]
    header = _HEADER.pack(_MAGIC, VERSION, *index, 0)[:-4]
    return [header, zlib.crc32(header).to_bytes(4, "little"), *itertools.chain(*sections)]


class SavedFile:
    """A mapped file. A section takes no memory until it is read, and is checked when it is."""

    def __init__(self, mapped: mmap.mmap, label: str, *, is_on_disk: bool) -> None:
        self._mapped, self.label, self._is_on_disk = mapped, label, is_on_disk
        self._header = mapped[: _HEADER.size]
        self._read_header(self._header)
        if len(self._extents[Section.ABOUT]) > _LARGEST_ABOUT:
            raise self.damaged("its description is too long")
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
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):  # Opening a pipe could wait for ever.
                raise _not_saved(label, b"")
            if not status.st_size:
                raise ModelFileError(f"{label} is empty. {_SAVE_AGAIN}")
            with path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ModelFileError(f"{label} cannot be read: {cause}.") from None
        return cls(mapped, label, is_on_disk=True)

    @classmethod
    def in_memory(cls, pieces: Sequence[Bytes]) -> SavedFile:
        label = "the saved model"
        if not (size := sum(memoryview(piece).nbytes for piece in pieces)):
            raise ModelFileError(f"{label} is empty. {_SAVE_AGAIN}")
        mapped = mmap.mmap(-1, size)
        for piece in pieces:
            mapped.write(piece)
        return cls(mapped, label, is_on_disk=False)

    def _read_header(self, header: bytes) -> None:
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise _not_saved(self.label, header)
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
        ends = list(itertools.accumulate(index[::2], initial=_HEADER.size))
        if ends[-1] != len(self._mapped):
            fault = "is cut short" if ends[-1] > len(self._mapped) else "has bytes past its end"
            raise self.damaged(f"it {fault}")
        self._extents = list(itertools.starmap(range, itertools.pairwise(ends)))
        self._checksums = index[1::2]

    def damaged(self, cause: str) -> ModelFileError:
        return ModelFileError(f"{self.label} is damaged: {cause}. {_SAVE_AGAIN}")

    def chunks(self, section: Section) -> Iterator[bytes]:
        """Copies of a section's parts, then an error if they were wrong. No page is kept."""
        extent, checksum = self._extents[section], 0
        for start in extent[::_CHUNK]:
            # Reading past the end of a file that has shrunk would kill the process.
            if self._is_on_disk and self._mapped.size() != len(self._mapped):
                raise self.damaged("it was overwritten while in use")
            chunk = self._mapped[start : min(start + _CHUNK, extent.stop)]
            if self._is_on_disk:
                spare = start % mmap.PAGESIZE
                self._mapped.madvise(mmap.MADV_DONTNEED, start - spare, spare + len(chunk))
            checksum = zlib.crc32(chunk, checksum)
            yield chunk
        if checksum != self._checksums[section]:
            raise self.damaged(f"its {section.name.lower()} section fails its checksum")

    def check(self, *sections: Section) -> None:
        for section in sections:
            for _ in self.chunks(section):
                pass

    def read(self, section: Section) -> memoryview:
        """A copy, on a cache line, which later changes to the file cannot touch."""
        if section is Section.GRAPH and len(self._extents[section]) > LARGEST_GRAPH:
            raise self.damaged("its graph is over 1 GiB")
        copy, position = aligned_zeros(len(self._extents[section])).data, 0
        for chunk in self.chunks(section):
            copy[position : (position := position + len(chunk))] = chunk
        return copy

    def artifact(self, *, copy: bool) -> Artifact:
        """The machine code. Without `copy`, its constants stay in the file's pages."""
        extent = self._extents[Section.CODE]
        if copy and self._is_on_disk:
            data = self.read(Section.CODE)
        else:
            data = memoryview(self._mapped)[extent.start : extent.stop]  # It checks itself.
        if (artifact := Artifact.read(data)) is None:
            raise self.damaged("its code section fails its checksum")
        return artifact

    def write(self, file: BinaryIO) -> None:
        """Copy the whole, checking it on the way."""
        file.write(self._header)
        for section in Section:
            file.writelines(self.chunks(section))


def _not_saved(label: str, start: bytes) -> ModelFileError:
    if start.startswith(b"version https://git-lfs."):
        return ModelFileError(
            f"{label} is a Git LFS pointer, not the file itself. Run `git lfs pull`."
        )
    return ModelFileError(
        f"{label} is no saved Outboard model. Make one with `outboard compile MODEL -o FILE`, "
        "or give a Paddle model to outboard.compile."
    )
