"""Carries what variables hold through branches and loops, which know plain tensors only.

A variable may hold a tensor on one path and nothing on another, or an array that is still empty.
A `Form` is a list of tensors that can stand for what it holds on any of the paths.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from outboard import prims
from outboard.ir import DType, Shape, Value, current_builder, dims
from outboard.ir.types import BOOL
from outboard.lowering import arrays
from outboard.ops.compounds import Complex, TensorArray

Content: TypeAlias = Value | Complex | TensorArray


@dataclass(frozen=True, eq=False)
class Maybe:
    """What a variable holds if the boolean scalar `is_set` is true."""

    content: Content
    is_set: Value


Held: TypeAlias = Content | Maybe | None


@dataclass(frozen=True)
class Form:
    kind: type[Content] | None = None
    # Of a tensor, or of an array's elements; None for an array that has had none.
    element: tuple[DType, int] | None = None
    ragged_axes: frozenset[int] = frozenset()
    optional: bool = False
    # Sizes for a stand-in, chosen so that it makes no size vary without need.
    likely_shape: Shape = field(default=(), compare=False)

    def fits(self, other: Form) -> bool:
        if self.kind is None or other.kind is None:
            return True
        return self.kind is other.kind and len({self.element, other.element} - {None}) <= 1

    def join(self, other: Form) -> Form:
        """The form that holds both; if none can, this one, with the other counting as unset."""
        if self.kind is None:
            return replace(other, optional=other.kind is not None)
        if other.kind is None or not self.fits(other):
            return replace(self, optional=True)
        return replace(
            self if self.element else other,
            ragged_axes=self.ragged_axes | other.ragged_axes,
            optional=self.optional or other.optional,
        )

    def __str__(self) -> str:
        element = "{} of rank {}".format(*self.element) if self.element else "nothing"
        return {TensorArray: "an array of ", Complex: "complex "}.get(self.kind, "") + element  # type: ignore[arg-type]


def form_of(held: Held) -> Form:
    match held:
        case Maybe(content):
            return replace(form_of(content), optional=True)
        case Value():
            return Form(Value, (held.dtype, held.rank), likely_shape=held.shape)
        case Complex(real):
            return replace(form_of(real), kind=Complex)
        case TensorArray(_, Value() as rows, sizes):
            ragged = frozenset(axis for axis, vector in enumerate(sizes) if vector)
            return Form(TensorArray, (rows.dtype, len(sizes)), ragged, False, rows.shape[1:])
    return Form(TensorArray if held else None)


def pack(held: Held, form: Form) -> list[Value]:
    """The tensors that stand for `held` in `form`."""
    content = held.content if isinstance(held, Maybe) else held
    content = content if form.fits(form_of(content)) else None
    if not form.optional:
        return _parts(content, form)
    exists = content is not None
    is_set = held.is_set if isinstance(held, Maybe) and exists else prims.constant(exists, BOOL)
    return [is_set, *_parts(content, form)]


def _parts(content: Content | None, form: Form) -> list[Value]:
    if form.element is None:
        return []
    symbols = current_builder().symbols
    shape = tuple(size if dims.symbols(size) <= symbols else 0 for size in form.likely_shape)
    match content:
        case Value():
            return [content]
        case Complex(real, imag):
            return [real, imag]
        case None if form.kind is not TensorArray:
            return [prims.full(shape, 0, form.element[0])] * (2 if form.kind is Complex else 1)
    is_written = content is not None and content.rows is not None
    array = content if content and is_written else arrays.empty(form.element[0], shape)
    sizes = (arrays.sizes_along(array, axis) for axis in sorted(form.ragged_axes))
    return [array.length, arrays.rows_of(array), *sizes]


def unpack(parts: Iterator[Value], form: Form) -> Held:
    """The inverse of `pack`. It takes from `parts` as many as it needs."""
    if form.kind is None:
        return None
    is_set = next(parts) if form.optional else None
    content: Content
    if form.element is None:
        content = arrays.unwritten()
    elif form.kind is Value:
        content = next(parts)
    elif form.kind is Complex:
        real = next(parts)
        content = Complex(real, prims.reshape(next(parts), real.shape))
    else:
        length, rows = next(parts), next(parts)
        sizes = tuple(
            prims.reshape(next(parts), rows.shape[:1]) if axis in form.ragged_axes else None
            for axis in range(form.element[1])
        )
        content = TensorArray(length, rows, sizes)
    return content if is_set is None else Maybe(content, is_set)
