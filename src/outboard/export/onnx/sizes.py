"""Dims as int64 vectors. A size that some tensor has is read from that, not worked out."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from outboard.export.onnx.builder import GraphBuilder
from outboard.ir import Dim, Shape, Symbol, dims
from outboard.ir.dims import Atom, Call, Monomial
from outboard.ir.types import INT64


class Sizes:
    def __init__(self, builder: GraphBuilder, outer: Sizes | None = None) -> None:
        self._builder = builder
        # The latest tensor that has each size, and on which axis; and each whole shape.
        self._axes: dict[Dim, tuple[str, int]] = dict(outer._axes) if outer else {}
        self._shapes: dict[Shape, str] = dict(outer._shapes) if outer else {}
        # The symbols that are data: the vector that holds each, and where.
        self._elements: dict[Atom, tuple[str, int]] = dict(outer._elements) if outer else {}
        self._computed: dict[Dim, str] = dict(outer._computed) if outer else {}

    def note(self, tensor: str, shape: Shape) -> None:
        self._shapes[shape] = tensor
        self._axes.update((size, (tensor, axis)) for axis, size in enumerate(shape))

    def bind(self, symbols: tuple[Symbol, ...], vector: str) -> None:
        self._elements.update((symbol, (vector, index)) for index, symbol in enumerate(symbols))

    def vector(self, sizes: Shape) -> str:
        if dims.is_static(sizes):
            return self._builder.constants.add(np.array(sizes, INT64))
        if len(sizes) > 1 and sizes in self._shapes:
            return self._builder.call("Shape", self._shapes[sizes])
        parts: list[str] = []
        for is_fixed, group in itertools.groupby(sizes, lambda size: isinstance(size, int)):
            run = tuple(group)
            parts += [self.vector(run)] if is_fixed else map(self._one, run)
        return parts[0] if len(parts) == 1 else self._builder.call("Concat", *parts, axis=0)

    def scalar(self, size: Dim) -> str:
        if isinstance(size, int):
            return self._builder.constants.add(np.array(size, INT64))
        return self._builder.call("Squeeze", self._one(size), self._one(0))

    def _one(self, size: Dim) -> str:
        if isinstance(size, int):
            return self.vector((size,))
        if size not in self._computed:
            self._computed[size] = self._compute(size)
        return self._computed[size]

    def _apply(self, op_type: str, *operands: Dim | str) -> str:
        return self._builder.call(
            op_type, *(x if isinstance(x, str) else self._one(x) for x in operands)
        )

    def _compute(self, size: dims.Expr) -> str:
        if size in self._axes:
            tensor, axis = self._axes[size]
            return self._builder.call("Shape", tensor, start=axis, end=axis + 1)
        if atom := dims.as_atom(size):
            return self._atom(atom)
        # Positive terms first, so that the others are subtracted.
        (atoms, factor), *rest = sorted(size.terms.items(), key=lambda term: term[1] < 0)
        total = self._term(atoms, factor)
        for atoms, factor in rest:
            total = self._apply(
                "Add" if factor > 0 else "Sub", total, self._term(atoms, abs(factor))
            )
        return total

    def _term(self, atoms: Monomial, factor: int) -> str:
        factors = [atom.dim for atom in atoms] + [factor] * (factor != 1 or not atoms)
        return functools.reduce(functools.partial(self._apply, "Mul"), map(self._one, factors))

    def _atom(self, atom: Atom) -> str:
        if not isinstance(atom, Call):
            vector, index = self._elements[atom]
            return self._apply("Gather", vector, index)
        first, *others = atom.arguments
        match atom.function:
            case "max" | "min":
                return self._apply(atom.function.capitalize(), first, *others)
            case "choose":
                return self._apply("Where", self._apply("GreaterOrEqual", first, 0), *others)
            case "broadcast":
                size = self._one(first)
                for other in others:
                    size = self._apply("Where", self._apply("Equal", other, 1), size, other)
                return size
            case "floordiv":
                return self._floordiv(first, *others)

    def _floordiv(self, numerator: Dim, divisor: Dim) -> str:
        """ONNX's Div rounds towards zero, and fails on a divisor of 0, which must give 0."""
        top, bottom = self._one(numerator), self._one(divisor)
        if not dims.proven(divisor > 0):
            is_zero = self._apply("Equal", bottom, 0)
            top = self._apply("Where", is_zero, 0, top)
            bottom = self._apply("Where", is_zero, 1, bottom)
        if not (dims.proven(numerator >= 0) and dims.proven(divisor >= 0)):
            top = self._apply("Sub", top, self._apply("Mod", top, bottom))
        return self._apply("Div", top, bottom)
