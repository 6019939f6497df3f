"""Everything that compilation produces, and its form as bytes."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import BinaryIO

import numpy as np

from outboard.ir import Array

ALIGNMENT = 64
_MAGIC = b"outboard"
# The magic, a checksum of all that follows, and the length of the JSON header.
_PREFIX = struct.Struct("<8sII")

Port = tuple[str, str, Sequence[int | str]]


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def aligned_zeros(size: int) -> Array:
    """`size` bytes that start on a cache line."""
    block = np.zeros(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


@dataclass(frozen=True)
class Manifest:
    # For each input and output: its name, its dtype and its shape.
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    slot_count: int
    argument_count: int
    # Whether any kernel can use a second thread.
    is_parallel: bool
    # For each way that a run can fail: where, and a message with a {} for each detail.
    failures: Sequence[Sequence[str]]
    # For each launch in the driver: the kind of kernel, the Paddle operators in it, and its result.
    steps: Sequence[Sequence[str]]
    has_loops: bool = False
    # Whether a random draw needs the run's entropy.
    has_draws: bool = False


@dataclass(frozen=True)
class Artifact:
    manifest: Manifest
    objects: Sequence[bytes]
    constants: Array
    # The `data` of each library of custom operators.
    libraries: Sequence[bytes] = ()

    def write(self, file: BinaryIO) -> None:
        lengths = (list(map(len, parts)) for parts in (self.objects, self.libraries))
        header = json.dumps([asdict(self.manifest), *lengths]).encode()
        head = b"".join([header, *self.objects, *self.libraries])
        head += bytes(-(_PREFIX.size + len(head)) % ALIGNMENT)
        checksum = zlib.crc32(self.constants.data, zlib.crc32(head))
        file.write(_PREFIX.pack(_MAGIC, checksum, len(header)) + head)
        file.write(self.constants.data)

    @staticmethod
    def read(data: memoryview) -> Artifact | None:
        """None if the bytes are damaged. The constants stay a view of `data`."""
        if len(data) < _PREFIX.size:
            return None
        magic, checksum, length = _PREFIX.unpack_from(data)
        if magic != _MAGIC or checksum != zlib.crc32(data[_PREFIX.size :]):
            return None
        position = _PREFIX.size + length
        try:
            manifest, objects, libraries = json.loads(bytes(data[_PREFIX.size : position]))
        except ValueError:
            return None
        parts = []
        for length in objects + libraries:
            parts.append(bytes(data[position : position + length]))
            position += length
        constants = np.frombuffer(data[aligned(position) :], np.uint8)
        count = len(objects)
        return Artifact(Manifest(**manifest), parts[:count], constants, parts[count:])
