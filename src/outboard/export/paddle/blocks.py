"""Collects Paddle's operators into nested blocks, with the constants and sizes that they need."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from outboard.export.paddle.onednn import MOST_AXES
from outboard.ir import Array, Dim, DType, Symbol, TensorType, dims
from outboard.ir.dead_code import live_steps
from outboard.ir.dims import Atom, Call
from outboard.ir.listing import Argument, Attribute, Block, Device, Operator, Parameter, Variable
from outboard.ir.types import BOOL, INT32, INT64

_SIZE, _FLAG = TensorType(INT64, (1,)), TensorType(BOOL, (1,))
_LONGEST_INLINE_VECTOR = 16
_COMMUTATIVE = {
    *("add", "multiply", "maximum", "minimum"),
    *("equal", "bitwise_and", "bitwise_or", "bitwise_xor"),
}
# `full` stores a double.
_LARGEST_EXACT = 2**53


def declare(type: TensorType | Variable) -> Variable:
    """A result whose sizes are left open. A scalar is a vector of one element.

    Paddle Inference overwrites operands whose sizes it knows, even where oneDNN still shares them.
    """
    return Variable(type.dtype, (-1,) * max(len(type.shape), 1))


def ints(values: Iterable[Dim], dtype: DType = INT32) -> Array:
    return np.array(dims.static_shape(values), dtype)


def _hashable(attribute: Attribute) -> Hashable:
    """Bytes tell 0 from -0."""
    return attribute.tobytes() if isinstance(attribute, np.ndarray | np.generic) else attribute


def _read_by(operator: Operator) -> Iterable[Variable]:
    for operand in operator.operands:
        yield from operand if isinstance(operand, tuple) else [operand]
    for block in operator.blocks:
        yield from read_in(block)


def read_in(block: Block) -> set[Variable]:
    return {*block.outputs, *(x for operator in block.operators for x in _read_by(operator))}


class Blocks:
    """Operators go into the innermost open block. Those whose results nothing reads are dropped."""

    def __init__(self) -> None:
        self.parameters: dict[Hashable, Parameter] = {}
        # The variables that are the same on every run.
        self.fixed: set[Variable] = set()
        self._operators: list[Operator] = []
        self._known: ChainMap[Hashable, Variable] = ChainMap()

    def block(self, inputs: Sequence[Variable], fill: Callable[[], Sequence[Variable]]) -> Block:
        """`fill` adds the block's operators, and returns its outputs."""
        outer, self._operators = self._operators, []
        self._known = self._known.new_child()
        outputs = tuple(fill())
        inner, self._operators, self._known = self._operators, outer, self._known.parents
        return Block(
            tuple(inputs), live_steps(inner, outputs, _read_by, lambda x: x.results), outputs
        )

    def add(self, operator: Operator) -> tuple[Variable, ...]:
        self._operators.append(operator)
        if operator.name != "uniform" and self.fixed.issuperset(_read_by(operator)):
            self.fixed.update(operator.results)
        return operator.results

    def op(
        self, name: str, result: TensorType | Variable, /, *operands: Argument, **attrs: Attribute
    ) -> Variable:
        """Add a pure operator, or find an equal one.

        Paddle Inference would merge the two itself, and may then lose an output or free it early.
        """
        ordered = frozenset(operands) if name in _COMMUTATIVE else operands
        key = name, ordered, *map(_hashable, attrs.values())
        operator = Operator(name, operands, (declare(result),), attrs)
        return self._once(key, lambda: self.add(operator)[0])

    def _once(self, key: Hashable, make: Callable[[], Variable]) -> Variable:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def cast(self, x: Variable, dtype: DType) -> Variable:
        if x.dtype == dtype:
            return x
        result = Variable(dtype, x.shape)
        return self._once((x, dtype), lambda: self.op("cast", result, x, dtype=dtype))

    def cast_exactly(self, x: Variable, dtype: DType) -> Variable:
        """`dtype` holds every element, so a cast back may give `x` again."""
        self._known[(result := self.cast(x, dtype)), x.dtype] = x
        return result

    def parameter(self, key: Hashable, name: str, array: Array) -> Variable:
        if key not in self.parameters:
            self.parameters[key] = Parameter(name, array, Variable(array.dtype, array.shape))
            self.fixed.add(self.parameters[key].variable)
        return self.parameters[key].variable

    def constant(self, array: Array) -> Variable:
        array = np.atleast_1d(array)
        result = Variable(array.dtype, array.shape)
        if array.dtype == INT64 and array.ndim == 1 and array.size <= _LONGEST_INLINE_VECTOR:
            return self.op("full_int_array", result, value=array, dtype=INT64, place=Device.CPU)
        first, contents = array.flat[0] if array.size else 0, array.tobytes()
        repeats, value = contents == np.full_like(array, first).tobytes(), np.float64(first)
        # NaN fails the second test, and Paddle cannot read one from a graph.
        if repeats and abs(value) < _LARGEST_EXACT and array.ndim <= MOST_AXES:
            filled: dict[str, Attribute] = {"shape": array.shape, "value": value}
            return self.op("full", result, **filled, dtype=array.dtype, place=Device.ANY)
        return self.parameter((array.dtype, array.shape, contents), "constant", array)

    def number(self, value: float, dtype: DType) -> Variable:
        return self.constant(np.array(value, dtype))

    def bind(self, symbol: Symbol, vector: Variable, place: int) -> None:
        """Take a symbol's value from an int64 vector."""
        self._known[symbol] = self.slice(_SIZE, vector, 0, place, place + 1)

    def bind_axis(self, symbol: Symbol, x: Variable, axis: int) -> None:
        self.bind(symbol, self.op("shape64", _SIZE, x), axis)

    def agree(self, symbol: Symbol, x: Variable, axis: int) -> None:
        """Like `bind_axis`, but a symbol that has a value must keep it."""
        earlier = self._known.get(symbol)
        self.bind_axis(symbol, x, axis)
        if earlier:
            self.require(self.op("equal", _FLAG, earlier, self._known[symbol]))

    def slice(self, result: TensorType, x: Variable, axis: int, start: Dim, end: Dim) -> Variable:
        ends = self.sizes([start]), self.sizes([end])
        is_static = dims.is_static([start, end])
        axes, flags, none = (ints(n, INT64) for n in ([axis], [1 if is_static else -1], []))
        return self.op("slice", result, x, *ends, axes=axes, infer_flags=flags, decrease_axis=none)

    def sizes(self, shape: Sequence[Dim]) -> Variable:
        """An int64 vector."""
        if dims.is_static(shape):
            return self.constant(ints(shape, INT64))
        return self.concat([self.size(size) for size in shape], 0)

    def concat(self, parts: Sequence[Variable], axis: int) -> Variable:
        if len(parts) == 1:
            return parts[0]
        return self.op("concat", parts[0], tuple(parts), self.constant(ints([axis])))

    def reshape(self, x: Variable, shape: Sequence[Dim]) -> Variable:
        return self.op("reshape", TensorType(x.dtype, tuple(shape)), x, self.sizes(shape or [1]))

    def size(self, dim: Dim) -> Variable:
        """An int64 vector of one element."""
        if isinstance(dim, int):
            return self.constant(ints([dim], INT64))
        if atom := dims.as_atom(dim):
            return self._atom(atom)
        return self._once(dim, lambda: self._polynomial(dim))

    def unfoldable(self, flag: Variable) -> Variable:
        """Paddle Inference crashes in folding a branch, but never folds `assign_value`."""
        filled: dict[str, Attribute] = {"shape": ints([1]), "values": np.ones(1), "dtype": BOOL}
        true = self.op("assign_value", _FLAG, **filled, place=Device.ANY)
        return self.op("bitwise_and", _FLAG, flag, true)

    def require(self, flag: Variable) -> None:
        self.add(Operator("assert", (flag, (flag,)), (), {"summarize": np.int64(1)}))

    def holds(self, condition: dims.Condition) -> Variable:
        return self.op("less_equal", _FLAG, self.size(0), self.size(dims.margin(condition)))

    def _fold(self, name: str, sizes: Iterable[Variable]) -> Variable:
        return functools.reduce(lambda a, b: self.op(name, _SIZE, a, b), sizes)

    def _polynomial(self, dim: dims.Expr) -> Variable:
        if len(dim.terms) > 1:
            terms = (dims.polynomial({atoms: factor}) for atoms, factor in dim.terms.items())
            return self._fold("add", map(self.size, terms))
        ((atoms, factor),) = dim.terms.items()
        factors = [atom.dim for atom in atoms] + ([] if factor == 1 else [factor])
        return self._fold("multiply", map(self.size, factors))

    def _atom(self, atom: Atom) -> Variable:
        if not isinstance(atom, Call):
            return self._known[atom]
        return self._once(atom, lambda: self._call(atom))

    def _call(self, call: Call) -> Variable:
        first, second, *_ = call.arguments
        match call.function:
            case "max" | "min":
                return self._fold(f"{call.function}imum", map(self.size, call.arguments))
            case "choose":
                arms = map(self.size, call.arguments[1:])
                return self.op("where", _SIZE, self.holds(first >= 0), *arms)
            case "broadcast":
                # The largest, unless one is 0.
                largest = functools.reduce(dims.maximum, call.arguments)
                smallest = functools.reduce(dims.minimum, call.arguments)
                return self.size(largest * dims.minimum(smallest, 1))
        if dims.proven(second > 0):
            return self._fold("floor_divide", map(self.size, call.arguments))
        # Division by zero gives 0, and leaves the complaint to a guard.
        is_divisor = dims.minimum(dims.maximum(second, -second), 1)
        sides = first * is_divisor, second + 1 - is_divisor
        return self._fold("floor_divide", map(self.size, sides))
