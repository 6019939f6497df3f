"""Everything that compilation produces: a manifest, and the banks of bytes that it points into."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outboard.ir import Array
from outboard.runtime.abi import ALIGNMENT
from outboard.runtime.feeds import TensorSpec
from outboard.system.instruction_sets import find_instruction_set, local_name
from outboard.system.stash import Bytes


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def aligned_zeros(size: int) -> Array:
    """`size` bytes that start on a cache line."""
    block = np.zeros(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


class Extent(NamedTuple):
    bank: int
    start: int
    size: int


def padded(bank: int, parts: Iterable[Bytes]) -> tuple[list[Bytes], list[Extent]]:
    """The pieces of a bank in which each part starts on a cache line, and where those are."""
    pieces, extents, start = list[Bytes](), list[Extent](), 0
    for part in parts:
        pieces += part, bytes(-len(part) % ALIGNMENT)
        extents.append(Extent(bank, start, len(part)))
        start += aligned(len(part))
    return pieces, extents


@dataclass(frozen=True)
class Variant:
    """A model's code for one target."""

    # Offsets into the code.
    entries: Mapping[str, int]
    # The C library's functions, in the order of their stubs.
    imports: Sequence[str]
    # For each launch in the driver: the kind of kernel, the Paddle operators in it, and its result.
    steps: Sequence[Sequence[str]]
    code: Extent
    description: Extent
    constants: Sequence[Extent]
    # The `data` of each library of custom operators.
    libraries: Sequence[Extent]

    @property
    def extents(self) -> list[Extent]:
        return [self.code, self.description, *self.constants, *self.libraries]

    def moved(self, places: Mapping[Extent, Extent]) -> Variant:
        code, description, *rest = (places[extent] for extent in self.extents)
        lists = rest[: len(self.constants)], rest[len(self.constants) :]
        return Variant(self.entries, self.imports, self.steps, code, description, *lists)

    @staticmethod
    def from_json(item: Any) -> Variant:
        single = (Extent(*item[key]) for key in ("code", "description"))
        lists = (list(map(Extent._make, item[key])) for key in ("constants", "libraries"))
        (code, description), (constants, libraries) = single, lists
        listed = item["entries"], item["imports"], item["steps"]
        return Variant(*listed, code, description, constants, libraries)


@dataclass(frozen=True)
class Manifest:
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    has_loops: bool
    # Whether a random operator needs the run's entropy.
    is_random: bool
    targets: Mapping[str, Variant]

    def to_json(self) -> dict[str, Any]:
        def ports(specs: Sequence[TensorSpec]) -> list[Any]:
            return [(spec.name, spec.dtype.name, spec.shape) for spec in specs]

        return vars(self) | {
            "inputs": ports(self.inputs),
            "outputs": ports(self.outputs),
            "targets": {
                find_instruction_set(k).full_name: vars(x) for k, x in self.targets.items()
            },
        }

    @staticmethod
    def from_json(item: Any) -> Manifest:
        inputs, outputs = ([TensorSpec(*x) for x in item[key]] for key in ("inputs", "outputs"))
        targets = {local_name(name): Variant.from_json(x) for name, x in item["targets"].items()}
        return Manifest(inputs, outputs, item["has_loops"], item["is_random"], targets)


@dataclass(frozen=True)
class Artifact:
    manifest: Manifest
    # Each in pieces. A loader keeps in memory only the banks that its target uses.
    banks: Sequence[Sequence[Bytes]]
