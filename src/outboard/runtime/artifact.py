"""Everything that compilation produces, and its form as bytes."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from outboard.ir import Array
from outboard.system.stash import Bytes

ALIGNMENT = 64
_PREFIX = struct.Struct("<I")  # The length of the JSON header.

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
    is_random: bool = False


@dataclass(frozen=True)
class Artifact:
    manifest: Manifest
    objects: Sequence[bytes]
    constants: Array
    # The `data` of each library of custom operators.
    libraries: Sequence[bytes] = ()

    def pieces(self) -> list[Bytes]:
        lengths = (list(map(len, parts)) for parts in (self.objects, self.libraries))
        header = json.dumps([asdict(self.manifest), *lengths]).encode()
        head = b"".join([header, *self.objects, *self.libraries])
        head += bytes(-(_PREFIX.size + len(head)) % ALIGNMENT)
        return [_PREFIX.pack(len(header)) + head, self.constants.data]

    @staticmethod
    def read(data: memoryview, constants: memoryview | None = None) -> Artifact:
        """From what `pieces` gave in this build, joined or not. The constants stay a view."""
        position = _PREFIX.size + _PREFIX.unpack_from(data)[0]
        manifest, objects, libraries = json.loads(bytes(data[_PREFIX.size : position]))
        parts = []
        for length in objects + libraries:
            parts.append(bytes(data[position : position + length]))
            position += length
        block = np.frombuffer(
            data[aligned(position) :] if constants is None else constants, np.uint8
        )
        count = len(objects)
        return Artifact(Manifest(**manifest), parts[:count], block, parts[count:])
