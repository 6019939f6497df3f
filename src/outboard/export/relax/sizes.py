"""Dims as TVM expressions, within one Relax function."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tvm import relax, tirx

from outboard.ir import Dim, Symbol, TensorType, dims
from outboard.ir.dims import Atom, Call


def identifier(text: str) -> str:
    """A name from a model, made fit for TVMScript and for generated source."""
    name = re.sub(r"\W", "_", text[:64], flags=re.ASCII)
    return name if name[:1].isalpha() else f"v{name}"


def _integer(number: int) -> Any:
    return tirx.IntImm("int64", number)


class Sizes:
    """TVM takes every shape variable for non-negative, so a signed one is a difference of two.

    Whatever is more than a polynomial or a division by a number gets a variable of its own:
    written out, nested calls grow exponentially and defeat TVM's proofs of equal shapes.
    """

    def __init__(self, builder: Any) -> None:
        self._builder = builder
        self._atoms: dict[Atom, Any] = {}
        self.variables: dict[Symbol, list[Any]] = {}

    def declare(self, symbol: Symbol) -> list[Any]:
        """New variables for `symbol`, which the caller must bind."""
        self.variables[symbol] = self._declare(symbol, identifier(symbol.name))
        return self.variables[symbol]

    def declare_missing(self, types: Iterable[TensorType]) -> None:
        for size in (size for type in types for size in type.shape):
            if (symbol := dims.as_symbol(size)) and symbol not in self.variables:
                self.declare(symbol)

    def _declare(self, atom: Atom, name: str) -> list[Any]:
        names = [name] if dims.proven(atom.dim >= 0) else [f"{name}_plus", f"{name}_minus"]
        variables = [tirx.Var(name, "int64") for name in names]
        self._atoms[atom] = functools.reduce(operator.sub, variables)
        return variables

    def _bind(self, variables: Sequence[Any], value: Any) -> None:
        zero = _integer(0)
        parts = [value] if len(variables) == 1 else [tirx.max(value, zero), tirx.max(-value, zero)]
        # The copy hides the formula. CanonicalizeBindings would put it back, and half way at that.
        self._match("vm.builtin.copy", relax.ShapeExpr(parts), variables)

    def _match(self, builtin: str, argument: Any, variables: Sequence[Any]) -> None:
        type = relax.ShapeType(ndim=len(variables))
        shape = self._builder.emit(relax.call_pure_packed(builtin, argument, ty_args=type))
        self._builder.match_cast(shape, relax.ShapeType(variables))

    def read(self, symbols: Sequence[Symbol], vector: Any) -> None:
        """Give the symbols the values in an int64 tensor."""
        emit, op = self._builder.emit, relax.op
        pairs = [self.declare(symbol) for symbol in symbols]
        if any(len(pair) > 1 for pair in pairs):
            pairs = [pair if len(pair) > 1 else [*pair, tirx.Var("_", "int64")] for pair in pairs]
            both = op.concat([vector, op.negative(vector)])
            vector = emit(op.maximum(both, relax.const(0, "int64")))
        variables = [variable for group in zip(*pairs, strict=True) for variable in group]
        self._match("vm.builtin.tensor_to_shape", vector, variables)

    def __call__(self, dim: Dim) -> Any:
        if isinstance(dim, int):
            return _integer(dim)
        terms = (
            functools.reduce(operator.mul, map(self._atom, atoms), _integer(1)) * _integer(factor)
            for atoms, factor in dim.terms.items()
        )
        return functools.reduce(operator.add, terms)

    def prepare(self, dim: Dim) -> Dim:
        """Bind the variables that `dim` needs, here."""
        self(dim)
        return dim

    def shape(self, shape: Iterable[Dim]) -> Any:
        return relax.ShapeExpr([self(size) for size in shape])

    def type(self, type: TensorType) -> Any:
        return relax.TensorType(self.shape(type.shape), type.dtype.name)

    def holds(self, margin: Dim) -> Any:
        """Whether the condition with this margin does."""
        atom = dims.as_atom(margin)
        if isinstance(atom, Call) and atom.function in ("min", "max") and atom not in self._atoms:
            join = tirx.And if atom.function == "min" else tirx.Or
            return join(*map(self.holds, atom.arguments))
        return tirx.GE(self(margin), _integer(0))

    def _atom(self, atom: Atom) -> Any:
        if atom not in self._atoms:
            assert isinstance(atom, Call), f"{atom} has no value here"
            if atom.function == "floordiv" and isinstance(atom.arguments[1], int):
                self._atoms[atom] = tirx.floordiv(*map(self, atom.arguments))
            else:
                value = self._evaluate(atom)
                self._bind(self._declare(atom, "size"), value)
        return self._atoms[atom]

    def _evaluate(self, call: Call) -> Any:
        if call.function == "choose":
            condition, *choices = call.arguments
            return tirx.Select(self.holds(condition), *map(self, choices))
        operands = [self(argument) for argument in call.arguments]
        zero, one = _integer(0), _integer(1)
        match call.function:
            case "max":
                return tirx.max(*operands)
            case "min":
                return tirx.min(*operands)
            case "broadcast":
                return functools.reduce(lambda a, b: tirx.Select(tirx.EQ(b, one), a, b), operands)
        numerator, divisor = operands
        return tirx.if_then_else(tirx.EQ(divisor, zero), zero, tirx.floordiv(numerator, divisor))
