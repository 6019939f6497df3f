"""Masks, views and embeddings of the matrices on a tensor's last two axes."""

from __future__ import annotations

from outboard.ir import Dim, DType, Value, dims
from outboard.prims.elementwise import cast, equal, select
from outboard.prims.indexing import gather
from outboard.prims.movement import iota, move_axis, narrow, reshape, unsqueeze
from outboard.prims.reduction import reduce


def transposed(x: Value) -> Value:
    return move_axis(x, -1, -2)


def as_batch(x: Value) -> Value:
    """[matrices, rows, columns]."""
    return reshape(x, (dims.product(x.shape[:-2]), *x.shape[-2:]))


def identity_matrix(rows: Dim, columns: Dim, dtype: DType) -> Value:
    return cast(equal(iota(rows, 0, 2), iota(columns)), dtype)


def lower(x: Value, diagonal: int = 0) -> Value:
    return select(iota(x.shape[-1]) - iota(x.shape[-2], 0, 2) <= diagonal, x, 0)


def upper(x: Value, diagonal: int = 0) -> Value:
    return select(iota(x.shape[-1]) - iota(x.shape[-2], 0, 2) >= diagonal, x, 0)


def symmetric(x: Value) -> Value:
    """The symmetric matrix that has the lower triangle of `x`."""
    return select(iota(x.shape[-1]) <= iota(x.shape[-2], 0, 2), x, transposed(x))


def corner(x: Value, rows: Dim, columns: Dim) -> Value:
    return narrow(narrow(x, -2, 0, rows), -1, 0, columns)


def diagonal(x: Value) -> Value:
    steps = iota(dims.minimum(*x.shape[-2:]))
    return gather(x, steps, steps, axis=-2)


def row_of(x: Value, index: Value) -> Value:
    """The row at a scalar index, as a matrix."""
    return unsqueeze(gather(x, index, axis=-2), -2)


def column_of(x: Value, index: Value) -> Value:
    return unsqueeze(gather(x, index, axis=-1), -1)


def permuted_rows(x: Value, order: Value) -> Value:
    """`order` is [..., rows], and gives each row's source."""
    batch = as_batch(x)
    order = reshape(order, (batch.shape[0], order.shape[-1]))
    rows = gather(batch, iota(batch.shape[0], 0, 2), order)
    return reshape(rows, (*x.shape[:-2], *rows.shape[1:]))


def normalized(x: Value) -> Value:
    """Each matrix of a batch over its largest magnitude, so that squares stay in range."""
    largest = reduce("maximum", abs(x), [-2, -1], keep=True)
    return x / select(largest > 0, largest, 1)


def anywhere(mask: Value) -> Value:
    return reduce("maximum", mask, range(mask.rank))
