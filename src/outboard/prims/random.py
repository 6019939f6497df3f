"""Uniform random numbers, from the 64-bit Mersenne Twister that Paddle uses on a CPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from outboard.ir import Array, Dim, DType, Node, Primitive, Requirement, Shape, TensorType, Value
from outboard.ir import current_builder as builder
from outboard.ir.dims import static_shape
from outboard.prims.core import emit, require_kind
from outboard.prims.movement import not_negative
from outboard.prims.rewriter import Rewriter

# The parameters of std::mt19937_64.
STATE_WORDS, MIDDLE_WORD = 312, 156
SEED_MULTIPLIER, TWIST = 6364136223846793005, 0xB5026F5AA96619E9
LOWER_BITS, ALL_BITS = 2**31 - 1, 2**64 - 1
# (shift, mask): a positive shift is to the left.
TEMPERING = (
    (-29, 0x5555555555555555),
    (17, 0x71D67FFFEDA60000),
    (37, 0xFFF7EEE000000000),
    (-43, ALL_BITS),
)
# The parameters of SplitMix64.
_GOLDEN = 0x9E3779B97F4A7C15
_MIXING = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def split(entropy: Any, number: Any) -> Any:
    """A word for each `number`, unrelated to the others. Takes ints, or generated uint64s."""
    word = (entropy + (number + 1) * _GOLDEN) & ALL_BITS
    for shift, multiplier in _MIXING:
        word = (word ^ word >> shift) * multiplier & ALL_BITS
    return word


def _twister_words(seed: int, count: int) -> Array:
    first = [seed & ALL_BITS]
    for index in range(1, STATE_WORDS):
        first.append((SEED_MULTIPLIER * (first[-1] ^ first[-1] >> 62) + index) & ALL_BITS)
    words = np.empty(STATE_WORDS + count, np.uint64)
    words[:STATE_WORDS] = first
    # A word depends on none of the MIDDLE_WORD - 1 before it, so that many are made at once.
    for start in range(0, count, MIDDLE_WORD):
        at = np.arange(start, min(start + MIDDLE_WORD, count))
        mixed = words[at] & (ALL_BITS ^ LOWER_BITS) | words[at + 1] & LOWER_BITS
        words[at + STATE_WORDS] = words[at + MIDDLE_WORD] ^ mixed >> 1 ^ (mixed & 1) * TWIST
    words = words[STATE_WORDS:]
    for shift, mask in TEMPERING:
        words ^= (words << shift if shift > 0 else words >> -shift) & mask
    return words


@dataclass(frozen=True)
class Uniform(Primitive):
    """Numbers in [0, 1). A seed restarts the generator each time, as in Paddle.

    With seed 0 the numbers follow from the run's entropy, the trips of the loops around the draw,
    and its `stream`. So a copy of a draw, as in a derivative, repeats it, and nothing else does.
    """

    pure: ClassVar[bool] = False
    shape: Shape
    dtype: DType
    seed: int
    stream: int = 0

    def infer(self) -> TensorType:
        require_kind(result := TensorType(self.dtype, self.shape), "f")
        return result

    def requirements(self) -> Iterable[Requirement]:
        return not_negative(self.shape)

    @property
    def largest(self) -> float:
        """What a draw that rounds up to 1 becomes."""
        return 1 - float(np.finfo(self.dtype).epsneg)

    def evaluate(self, *, entropy: int = 0) -> Array:
        shape = static_shape(self.shape)
        words = _twister_words(self.seed or split(entropy, self.stream), math.prod(shape))
        fractions = words.astype(np.promote_types(self.dtype, np.float32)) * 2.0**-64
        return np.asarray(np.minimum(fractions, self.largest).reshape(shape), self.dtype)


def streams(nodes: Iterable[Node]) -> list[int]:
    """The stream of each draw without a seed."""
    draws = (node.primitive for node in nodes if isinstance(node.primitive, Uniform))
    return [draw.stream for draw in draws if not draw.seed]


def _unused_stream(first: int, reserved: Iterable[int] = ()) -> int:
    taken = {*streams(builder().walk_impure()), *reserved}
    return next(stream for stream in itertools.count(first) if stream not in taken)


def uniform(shape: Iterable[Dim], dtype: DType, seed: int = 0) -> Value:
    # An operator draws twice at most. Counted from its place in the file, its streams stay the
    # same when fixed input sizes remove a branch before it.
    position = (origin.position or 0) if (origin := builder().origin) else 0
    return emit(Uniform(tuple(shape), dtype, seed, 0 if seed else _unused_stream(2 * position)))


class Reseeding(Rewriter):
    """Inlines a graph as one more call of it, whose draws are not those of earlier calls."""

    def __init__(self) -> None:
        super().__init__()
        self._streams: dict[int, int] = {}

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if not isinstance(primitive, Uniform) or primitive.seed:
            return None
        if (old := primitive.stream) not in self._streams:
            self._streams[old] = _unused_stream(old, self._streams.values())
        return emit(replace(primitive, stream=self._streams[old]))
