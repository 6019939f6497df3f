"""Linear systems, by Gaussian elimination with partial pivoting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from outboard.errors import OperandError
from outboard.ir import Dim, TensorType, Value, dims
from outboard.ir.types import INT64
from outboard.prims.complex_numbers import Complex
from outboard.prims.composites import ArgExtreme
from outboard.prims.control import repeat
from outboard.prims.core import Composite, emit, require_equal, require_same_dtype
from outboard.prims.elementwise import equal, full, select
from outboard.prims.matrices import as_batch, column_of, permuted_rows, row_of
from outboard.prims.movement import (
    broadcast_shapes,
    broadcast_to,
    common_size,
    concat,
    iota,
    move_axis,
    narrow,
    reshape,
)

Form: TypeAlias = Literal["general", "upper", "lower"]


@dataclass(frozen=True)
class Solve(Composite):
    """X in A X = B, for [..., N, N] and [..., N, K]. A zero pivot gives infinities or NaN.

    Of a triangular form, the other triangle is not read.
    """

    form: Form

    def infer(self, a: TensorType, b: TensorType) -> TensorType:  # type: ignore[override]
        require_same_dtype(a, b)
        assert b.rank >= 2 and a.shape == (*b.shape[:-1], b.shape[-2])
        return super().infer(b)

    def decompose(self, a: Value, b: Value) -> Value:
        matrices, sides, size = as_batch(a), as_batch(b), a.shape[-1]
        if self.form == "general":
            reduced, _ = eliminate(concat([matrices, sides], 2), size)
            matrices, sides = narrow(reduced, 2, 0, size), narrow(reduced, 2, size, b.shape[-1])
        return reshape(_substitute(matrices, sides, forwards=self.form == "lower"), b.shape)


def eliminate(x: Value, width: Dim, changing: Dim | None = None) -> Sequence[Value]:
    """LAPACK's getrf on the first `width` columns of a batch, and each row's partner in a swap.

    The later columns are swapped along, and the first `changing` of all are also combined.
    """
    rows, columns = iota(x.shape[1], 1, 3), iota(x.shape[2])
    changing = x.shape[2] if changing is None else changing

    def step(k: Value, x: Value, partners: Value) -> list[Value]:
        sizes = select(rows >= k, abs(column_of(x, k)), -1)
        pivot = ArgExtreme("maximum", 1).decompose(sizes)
        order = select(equal(rows, k), pivot, select(equal(rows, pivot), k, rows))
        x = permuted_rows(x, order[..., 0])
        head = column_of(leading := row_of(x, k), k)
        factors = column_of(x, k) / select(equal(head, 0), 1, head)
        combined = select((columns > k) & (columns < changing), x - factors * leading, x)
        x = select(rows > k, select(equal(columns, k), factors, combined), x)
        return [x, select(equal(rows, k), pivot, partners)]

    return repeat(dims.minimum(x.shape[1], width), [x, full((*x.shape[:2], 1), 0, INT64)], step)


def _substitute(a: Value, b: Value, *, forwards: bool) -> Value:
    size = a.shape[1]
    rows = iota(size, 1, 3)

    def step(trip: Value, b: Value) -> list[Value]:
        k = trip if forwards else -trip + (size - 1)
        solved = row_of(b, k) / row_of(column := column_of(a, k), k)
        rest = select(rows > k if forwards else rows < k, b - column * solved, b)
        return [select(equal(rows, k), solved, rest)]

    return repeat(size, [b], step)[0]


def square(x: Value) -> Value:
    """`x`, with one spelling for the two sizes of its matrices."""
    if x.rank < 2:
        raise OperandError(f"the matrix has rank {x.rank}, but must have rank 2 or more.")
    require_equal(x.shape[-1], x.shape[-2], "the number of columns")
    return reshape(x, (*x.shape[:-2], *[common_size(x.shape[-2:])] * 2))


def solve(a: Value, b: Value, form: Form = "general") -> Value:
    """The leading axes broadcast."""
    size = (a := square(a)).shape[-1]
    if b.rank < 2:
        raise OperandError(f"the right side has rank {b.rank}, but must have rank 2 or more.")
    require_equal(b.shape[-2], size, "the right side's number of rows")
    leading, count = broadcast_shapes(a.shape[:-2], b.shape[:-2]), b.shape[-1]
    b = broadcast_to(reshape(b, (*b.shape[:-2], size, count)), (*leading, size, count))
    if all(n == 1 for n in a.shape[:-2]):  # One elimination serves all the sides.
        sides = reshape(move_axis(b, -2, 0), (size, dims.product(leading) * count))
        solved = emit(Solve(form), reshape(a, (size, size)), sides)
        return move_axis(reshape(solved, (size, *leading, count)), 0, -2)
    return emit(Solve(form), broadcast_to(a, (*leading, size, size)), b)


def solve_complex(a: Complex, b: Complex) -> Complex:
    """As a real system of twice the size."""
    size = (a := a.map(square)).real.shape[-1]
    blocks = concat([concat([a.real, -a.imag], -1), concat([a.imag, a.real], -1)], -2)
    parts = solve(blocks, concat([b.real, b.imag], -2))
    return Complex(narrow(parts, -2, 0, size), narrow(parts, -2, size, size))
