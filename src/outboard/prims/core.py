"""Adding a primitive to the open graph, and the primitives for constants, sizes and guards."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from outboard.errors import OperandError
from outboard.ir import (
    Array,
    Builder,
    Condition,
    Dim,
    DType,
    Graph,
    Primitive,
    Shape,
    Symbol,
    TensorType,
    Value,
    dims,
)
from outboard.ir import current_builder as builder
from outboard.ir.types import INT64, MOST_AXES, MOST_ELEMENTS

# Shape arithmetic works on a handful of numbers. Larger constants wait for the folding pass.
_SMALL = 64

OUT_OF_MEMORY = "there is not enough memory for its result. Use a smaller input."


@dataclass(frozen=True, eq=False)
class Constant(Primitive):
    array: Array

    def _identity(self) -> object:
        if self.array.size > _SMALL:
            return id(self.array)
        return self.array.dtype, self.array.shape, self.array.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def infer(self) -> TensorType:
        return TensorType(self.array.dtype, self.array.shape)

    def evaluate(self) -> Array:
        return self.array


@dataclass(frozen=True, eq=False)
class Weight(Primitive):
    """A named parameter. It is not folded until compilation, so it can still be told apart."""

    label: str
    array: Array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weight) and self.label == other.label and self.array is other.array

    def __hash__(self) -> int:
        return hash(self.label)

    def infer(self) -> TensorType:
        return TensorType(self.array.dtype, self.array.shape)

    def evaluate(self) -> Array:
        return self.array


@dataclass(frozen=True)
class Sizes(Primitive):
    """A small integer tensor whose elements are symbolic."""

    elements: Shape
    shape: tuple[int, ...]
    dtype: DType

    def infer(self) -> TensorType:
        return TensorType(self.dtype, self.shape)

    def evaluate(self) -> Array:
        wrapped = [size % 2**64 for size in dims.static_shape(self.elements)]
        return np.array(wrapped, np.uint64).view(INT64).astype(self.dtype).reshape(self.shape)


@dataclass(frozen=True)
class ReadSizes(Primitive):
    """Binds one symbol to each element of an int64 vector."""

    pure: ClassVar[bool] = False
    symbols: tuple[Symbol, ...]

    @property
    def binds(self) -> tuple[Symbol, ...]:
        return self.symbols

    def infer(self, x: TensorType) -> tuple[()]:
        assert x == TensorType(INT64, (len(self.symbols),))
        return ()


@dataclass(frozen=True)
class Guard(Primitive):
    """Stops the run unless `condition` holds."""

    condition: Condition
    message: str
    sizes: Shape

    def infer(self) -> tuple[()]:
        return ()

    def evaluate(self) -> tuple[()]:
        if dims.refuted(self.condition):
            raise OperandError(self.message.format(*self.sizes))
        return ()


class SymbolicEvaluation:
    """Marks a primitive that can be evaluated on arrays of dims while the graph is built."""

    def evaluate_symbolic(self, *operands: Array) -> Array | None:
        assert isinstance(self, Primitive)
        return np.asarray(self.evaluate(*operands), object)


def require(condition: Condition, message: str, *sizes: Dim) -> None:
    """Check a condition on sizes: now if it can be decided, otherwise on each run.

    `message` has a {} for each of `sizes`, and never holds text from a model file.
    """
    guard, graph = Guard(condition, message, sizes), builder()
    if dims.proven(condition) or condition in graph.guarded:
        return
    # Inside a region the fault counts only if the region runs, but its shapes would be nonsense.
    guard.evaluate()
    graph.guarded.add(condition)
    graph.add(guard, ())


def require_equal(actual: Dim, expected: Dim, what: str) -> None:
    require(dims.equal(actual, expected), what + " is {}, but must be {}.", actual, expected)


def require_possible(x: TensorType) -> None:
    """Even an empty tensor must have sizes that can be multiplied."""
    if x.rank > MOST_AXES:
        raise OperandError(f"a result would have {x.rank} axes, but can have {MOST_AXES} at most.")
    if math.prod(max(dims.bounds(size)[0], 1) for size in x.shape) > MOST_ELEMENTS:
        raise OperandError(OUT_OF_MEMORY)


def constant(value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Value:
    with np.errstate(over="ignore"):
        return builder().add(Constant(np.asarray(value, dtype)), ()).result


def weight(label: str, array: Array) -> Value:
    # Integer parameters have no derivatives, and may be needed as sizes.
    primitive = Weight(label, array) if array.dtype.kind == "f" else Constant(array)
    return builder().add(primitive, ()).result


def from_sizes(elements: Dim | Iterable[Dim], dtype: DType = INT64) -> Value:
    """An integer scalar or vector that holds the given dims."""
    if isinstance(elements, int | dims.Expr):
        return _from_contents(np.array(elements, object), dtype)
    return _from_contents(np.array(list(elements), object), dtype)


def _from_contents(contents: Array, dtype: DType) -> Value:
    elements = tuple(contents.flat)
    primitive = Sizes(elements, contents.shape, dtype)
    if dims.is_static(elements):
        return constant(primitive.evaluate())
    return builder().add(primitive, ()).result


def known(value: Value) -> Array | None:
    """The elements of `value` if they need no run: numbers, or an object array of dims."""
    match value.primitive:
        case Constant(array):
            return array
        case Sizes(elements, shape):
            return np.array(elements, object).reshape(shape)
    return None


def emit_all(primitive: Primitive, *operands: Value) -> tuple[Value, ...]:
    """Add a primitive and its guards to the open graph, or its result if that is known now."""
    types = [operand.type for operand in operands]
    inferred = primitive.infer(*types)
    for needed in primitive.requirements(*types):
        require(needed.condition, needed.message, *needed.sizes)
    if isinstance(inferred, TensorType):
        require_possible(inferred)
        if (folded := _fold(primitive, operands, inferred)) is not None:
            return (folded,)
    return builder().add(primitive, operands, inferred).results


def emit(primitive: Primitive, *operands: Value) -> Value:
    (result,) = emit_all(primitive, *operands)
    return result


def is_foldable(primitive: Primitive) -> bool:
    """Whether the result follows from the operands alone."""
    symbolic = primitive.map_dims(lambda _: 0) is not primitive
    return primitive.pure and not symbolic and not primitive.regions


def _fold(primitive: Primitive, operands: tuple[Value, ...], result: TensorType) -> Value | None:
    contents: list[Any] = [known(operand) for operand in operands]
    if any(array is None for array in contents) or isinstance(primitive, Weight | Constant):
        return None
    if not dims.is_static(result.shape) or dims.static(result.size) > _SMALL:
        return None
    if isinstance(primitive, Composite) or not is_foldable(primitive):
        return None
    try:
        if all(array.dtype != object for array in contents):
            with np.errstate(all="ignore"):
                return constant(primitive.evaluate(*contents), result.dtype)
        if isinstance(primitive, SymbolicEvaluation) and result.dtype.kind == "i":
            elements = primitive.evaluate_symbolic(*(array.astype(object) for array in contents))
            if elements is not None and all(map(dims.fits_64_bits, elements.flat)):
                return _from_contents(elements, result.dtype)
    except OperandError:
        pass  # A bad index counts only if this node runs.
    return None


@dataclass(frozen=True)
class Composite(Primitive):
    """A named pattern of other primitives, kept whole until a back end declines it."""

    def infer(self, x: TensorType) -> TensorType:
        require_kind(x, "f")
        return x

    def decompose(self, *operands: Any, **_: Any) -> Value:
        raise NotImplementedError

    def parts(self, *operands: TensorType) -> Graph:
        """The decomposition as a graph of its own, over the same symbols."""
        with Builder().open() as graph:
            return graph.finish([self.decompose(*map(graph.input, operands))])


_KINDS = {"f": "floating-point", "i": "integer", "b": "boolean"}


def require_kind(x: TensorType | Value, kinds: str) -> None:
    """`kinds` are NumPy's letters; "i" takes unsigned integers too."""
    if x.dtype.kind.replace("u", "i") not in kinds:
        wanted = " or ".join(_KINDS[kind] for kind in kinds)
        raise OperandError(f"an operand is {x.dtype}, but must be {wanted}. Cast it first.")


def require_rank(x: TensorType | Value, *ranks: int, what: str = "an operand") -> None:
    if x.rank not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise OperandError(f"{what} has rank {x.rank}, but must have rank {wanted}.")


def require_same_dtype(*operands: TensorType | Value) -> None:
    if len(dtypes := {str(operand.dtype): None for operand in operands}) > 1:
        raise OperandError(f"the operands mix {' and '.join(dtypes)}. Cast them to one type.")


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OperandError(f"axis {axis} does not exist in a tensor of rank {rank}.")
    return axis % rank
