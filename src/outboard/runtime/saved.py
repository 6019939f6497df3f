"""The file of a compiled model, as docs/saved-format.md describes it. The cache holds the same."""

from __future__ import annotations

import io
import itertools
import json
import operator
import os
import stat
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple

from outboard._version import __version__
from outboard.errors import InputError, ModelFileError, out_of_memory, printable
from outboard.runtime import abi
from outboard.runtime.artifact import Artifact, Extent, Manifest, aligned_zeros
from outboard.system.file_kinds import refuse_lfs_pointer
from outboard.system.files import PathLike
from outboard.system.stash import CHUNK, Bytes, Stash

VERSION = 2
SUFFIX = ".outboard"
LARGEST_GRAPH = 1 << 30
_LARGEST_ABOUT = 1 << 28
_MAGIC = b"\x89OUTBRD\n"
# The magic, the version, each section's length and checksum, and a checksum of all those.
_HEADER = struct.Struct("<8sI" + "QI" * 4 + "I")
_SAVE_AGAIN = "Copy it again, or save it again."


class Section(IntEnum):
    """In the file's order. The code is first, so that it starts on a cache line."""

    CODE, ABOUT, GRAPH, TENSORS = range(4)


def _measured(pieces: Iterable[Bytes]) -> tuple[int, int]:
    """A section's length and checksum."""
    length = checksum = 0
    for piece in pieces:
        length, checksum = length + len(piece), zlib.crc32(piece, checksum)
    return length, checksum


class Portable(NamedTuple):
    """The graph and its tensors, with the length and the checksum of each. They need no code."""

    stash: Stash
    measures: Sequence[int]

    @staticmethod
    def of(graph: bytes, tensors: Sequence[Bytes], *, on_disk: bool) -> Portable:
        stash = Stash(on_disk=on_disk)
        stash.put(Section.GRAPH, [graph])
        parts = (x[at : at + CHUNK] for x in tensors for at in range(0, len(x), CHUNK))
        stash.put(Section.TENSORS, map(bytes, parts))
        return Portable(stash, [*_measured([graph]), *_measured(tensors)])


class SavedFile:
    """A checked copy of a file, which later changes to that file cannot touch.

    What one target runs is in memory. The rest is seldom needed, so is stashed.
    """

    def __init__(self, label: str, header: bytes, size: int, stash: Stash) -> None:
        self.label, self._header, self._stash = label, header, stash
        self._banks: dict[int, Sequence[Bytes]] = {}
        self._read_header(header, size)

    @classmethod
    def assemble(cls, artifact: Artifact, portable: Portable, compiler: str) -> SavedFile:
        about = {
            "release": __version__,
            "compiler": compiler,
            "abi": abi.VERSION,
            "revision": abi.REVISION,
            "banks": [sum(map(len, bank)) for bank in artifact.banks],
            "model": artifact.manifest.to_json(),
        }
        text = json.dumps(about, separators=(",", ":")).encode()
        code = _measured(itertools.chain(*artifact.banks))
        index = [*code, *_measured([text]), *portable.measures]
        header = _HEADER.pack(_MAGIC, VERSION, *index, 0)[:-4]
        header += zlib.crc32(header).to_bytes(4, "little")
        saved = cls("the compiled model", header, len(header) + sum(index[::2]), portable.stash)
        saved._read_about(text)
        saved._banks = dict(enumerate(artifact.banks))
        return saved

    @classmethod
    def _copy(cls, file: BinaryIO, label: str, targets: Sequence[str], stash: Stash) -> SavedFile:
        if not (size := file.seek(0, io.SEEK_END)):
            raise ModelFileError(f"{label} is empty. {_SAVE_AGAIN}")
        file.seek(0)
        saved = cls(label, file.read(_HEADER.size), size, stash)

        def chunks(section: Section) -> Iterator[Bytes]:
            return saved._checked(section, _chunks_of(file, saved._lengths[section]))

        file.seek(saved._lengths[Section.CODE], io.SEEK_CUR)
        saved._read_about(b"".join(chunks(Section.ABOUT)))
        for section in (Section.GRAPH, Section.TENSORS):
            stash.put(section, chunks(section))
        file.seek(_HEADER.size)
        saved._copy_banks(file, targets)
        return saved

    def _copy_banks(self, file: BinaryIO, targets: Sequence[str]) -> None:
        best = next((name for name in targets if name in self.targets), None)
        used = {extent.bank for extent in self.manifest.targets[best].extents} if best else set()
        checksum = 0

        def chunks(length: int) -> Iterator[bytes]:
            nonlocal checksum
            for chunk in _chunks_of(file, length):
                checksum = zlib.crc32(chunk, checksum)
                yield chunk

        for bank, length in enumerate(self.bank_sizes):
            if bank in used:
                self._banks[bank] = [_joined(chunks(length), length)]
            else:
                self._stash.put(("bank", bank), chunks(length))
        self._require_checksum(Section.CODE, checksum)

    @classmethod
    def open(cls, path: Path, targets: Sequence[str] = ()) -> SavedFile:
        """The code of the first of `targets` that it has stays in memory."""
        label = printable(str(path))
        try:
            if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe could wait for ever.
                raise _not_saved(label)
            with path.open("rb") as file:
                return cls._copy(file, label, targets, Stash(on_disk=True))
        except MemoryError:
            raise out_of_memory(label) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ModelFileError(f"{label} cannot be read: {cause}.") from None

    @classmethod
    def in_memory(cls, data: Bytes, targets: Sequence[str] = ()) -> SavedFile:
        """No part of it reaches the disk."""
        label = "the saved model"
        try:
            return cls._copy(io.BytesIO(data), label, targets, Stash(on_disk=False))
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

    def _read_about(self, text: bytes) -> None:
        self._about = text
        try:
            about = json.loads(text)
            self.release, self.compiler = (
                printable(about[k][:80]) for k in ("release", "compiler")
            )
            # Why its code cannot be used, if so. Files of version 1 name no ABI.
            self.obstacle = ""
            if about.get("abi") != abi.VERSION:
                self.obstacle = f"holds code for the runtime of another release ({self.release})"
            elif about["revision"] < abi.OLDEST_REVISION:
                self.obstacle = f"holds code from Outboard {self.release}, which has known faults"
            self.targets: list[str] = []
            self.bank_sizes = self._lengths[:1]
            if not self.obstacle:
                self.manifest, self.bank_sizes = Manifest.from_json(about["model"]), about["banks"]
                self.targets = list(self.manifest.targets)
                self._check_extents()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, InputError):
            raise self.damaged("its description does not follow the format") from None

    def _check_extents(self) -> None:
        sizes = list(map(operator.index, self.bank_sizes))
        extents = (x for variant in self.manifest.targets.values() for x in variant.extents)
        if sum(sizes) != self._lengths[Section.CODE] or min(sizes) < 0:
            raise ValueError
        if any(min(x) < 0 or x.start + x.size > sizes[x.bank] for x in extents):
            raise ValueError

    def damaged(self, cause: str) -> ModelFileError:
        return ModelFileError(f"{self.label} is damaged: {cause}. {_SAVE_AGAIN}")

    def _require_checksum(self, section: Section, checksum: int) -> None:
        if checksum != self._checksums[section]:
            raise self.damaged(f"its {section.name.lower()} section fails its checksum")

    def _checked(self, section: Section, chunks: Iterable[Bytes]) -> Iterator[Bytes]:
        """The chunks, and then an error if they were wrong."""
        checksum = 0
        for chunk in chunks:
            checksum = zlib.crc32(chunk, checksum)
            yield chunk
        self._require_checksum(section, checksum)

    def _bank_chunks(self, bank: int) -> Iterable[Bytes]:
        return self._banks[bank] if bank in self._banks else self._stash.chunks(("bank", bank))

    def _kept(self, section: Section) -> Iterable[Bytes]:
        if section is Section.CODE:
            return itertools.chain(*map(self._bank_chunks, range(len(self.bank_sizes))))
        return [self._about] if section is Section.ABOUT else self._stash.chunks(section)

    def chunks(self, section: Section) -> Iterator[Bytes]:
        return self._checked(section, self._kept(section))

    def read(self, section: Section) -> memoryview:
        if section is Section.GRAPH and self._lengths[section] > LARGEST_GRAPH:
            raise self.damaged("its graph is over 1 GiB")
        try:
            return _joined(self.chunks(section), self._lengths[section])
        except MemoryError:
            raise out_of_memory(self.label) from None

    def bank(self, bank: int) -> memoryview:
        """It starts on a cache line, and stays in memory from now on."""
        if len(self._banks.get(bank, ())) != 1:
            self._banks[bank] = [_joined(self._bank_chunks(bank), self.bank_sizes[bank])]
        return memoryview(self._banks[bank][0])

    def view(self, extent: Extent) -> memoryview:
        return self.bank(extent.bank)[extent.start : extent.start + extent.size]

    @property
    def portable(self) -> Portable:
        pairs = zip(self._lengths[Section.GRAPH :], self._checksums[Section.GRAPH :], strict=True)
        return Portable(self._stash, list(itertools.chain(*pairs)))

    @property
    def is_private(self) -> bool:
        """Whether it was given as bytes, so that nothing made from it may reach the disk."""
        return not self._stash.on_disk

    def pieces(self) -> Iterator[Bytes]:
        """The whole file, unchecked: its reader does that."""
        return itertools.chain([self._header], *map(self._kept, Section))

    def write(self, file: BinaryIO) -> None:
        file.write(self._header)
        for section in Section:
            file.writelines(self.chunks(section))


def is_named_as_saved(path: PathLike) -> bool:
    """Where a Paddle model is expected, only this name lets a file's machine code run."""
    return os.fspath(path).lower().endswith(SUFFIX) and not os.path.isdir(path)  # noqa: PTH112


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
