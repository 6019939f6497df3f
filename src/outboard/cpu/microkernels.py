"""The microkernels of each target. An entry stands for every tile that fits the registers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from outboard.ir import DType
from outboard.ir.types import FLOAT32, INT32

# Lane by lane, in the accumulator's type and at any width. It is fused where the CPU can do that.
MULTIPLY_ADD = "multiply_add"


@dataclass(frozen=True)
class Microkernel:
    """Adds the products of `rows` inputs and `vectors` vectors of weights to their accumulators."""

    input: DType
    weight: DType
    accumulator: DType
    # In one vector of accumulators.
    lanes: int
    # Or an LLVM intrinsic that takes inputs and weights, and gives each lane's sum of products.
    instruction: str = MULTIPLY_ADD
    # How many neighbours along the depth go into one lane. The weights are packed to match.
    packing: int = 1
    rows: int = 1
    vectors: int = 1

    @property
    def width(self) -> int:
        """The columns of a tile, and so of a panel of weights."""
        return self.vectors * self.lanes

    @property
    def accumulators(self) -> int:
        return self.rows * self.vectors

    def __str__(self) -> str:
        return f"{self.rows}x{self.width} {self.accumulator} {self.instruction}"


_INT16 = np.dtype(np.int16)

AVX512 = (Microkernel(FLOAT32, FLOAT32, FLOAT32, 16),)
AVX2 = (
    Microkernel(FLOAT32, FLOAT32, FLOAT32, 8),
    Microkernel(_INT16, _INT16, INT32, 8, "x86.avx2.pmadd.wd", packing=2),
)
SSE2 = (Microkernel(FLOAT32, FLOAT32, FLOAT32, 4),)
NEON = (Microkernel(FLOAT32, FLOAT32, FLOAT32, 4),)
