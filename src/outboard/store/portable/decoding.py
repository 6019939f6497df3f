"""Reads what `encoding` wrote, and builds it again through the type rules and guards."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_args

import numpy as np

from outboard import prims
from outboard.custom.attributes import check_attributes
from outboard.custom.library import Library
from outboard.errors import OperandError, printable
from outboard.ir import Array, Dim, Graph, Node, Origin, Primitive, TensorType, Value, dims
from outboard.ir.verifier import verify
from outboard.nearest_shapes import Constraints
from outboard.program import Precision, Program
from outboard.store.portable import vocabulary
from outboard.store.portable.vocabulary import Kind, Scalar

_Item = TypeVar("_Item")

# Far above what any model needs. Readers allow 16 levels, and lowering adds a few.
DEEPEST_NESTING = 32
HIGHEST_RANK = 64  # NumPy's.
LARGEST_PRODUCT = 10_000  # Terms times factors, in one multiplication of sizes.
_INTEGERS = {
    Scalar.COUNT: range(2**64),
    Scalar.POSITIVE: range(1, 2**63),
    Scalar.INTEGER: range(-(2**63), 2**64),
}
# What a graph of the wrong structure makes this module or a type rule raise.
_STRUCTURE_FAULTS = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError),
    *(MemoryError, RecursionError),
)


class GraphError(Exception):
    """The text completes "it cannot be rebuilt: ..."."""


def decode(text: bytes, tensors: memoryview) -> Program:
    """The program's weights are views of `tensors`."""
    try:
        document = json.loads(text)
        written = _Decoder(document, tensors).graph(document["graph"])
        graph = _Rebuilder().run(written)
        verify(graph)
        inputs, outputs = (_each(_text, document[side]) for side in ("inputs", "outputs"))
        _require(len(set(inputs)) == len(inputs) == len(graph.inputs))
        _require(len(outputs) == len(graph.outputs) > 0)
        for size in (size for value in graph.inputs for size in value.shape):
            _require(dims.as_symbol(size) is not None or dims.static(size) >= 0)
        _require((precision := document.get("precision", "exact")) in get_args(Precision))
        return Program(graph, inputs, outputs, precision)
    except OperandError as error:
        raise GraphError(str(error).rstrip(".")) from None
    except _STRUCTURE_FAULTS:
        raise GraphError("its graph does not follow the format") from None


def decode_constraints(text: bytes) -> Constraints:
    """What the graph asks of its inputs' shapes, which takes no weights. It is this build's own."""
    document = json.loads(text) | {"tensors": [], "origins": []}
    graph, decoder = document["graph"], _Decoder(document, memoryview(b""))
    shapes = (decoder._type(item).shape for item in graph["inputs"])
    guards = (fields for name, fields, *_ in graph["nodes"] if name == "guard")
    margins = [decoder._size(fields["condition"]) for fields in guards]
    return Constraints(dict(zip(document["inputs"], shapes, strict=True)), margins)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _exactly(kind: type[_Item], item: object) -> _Item:
    """Not isinstance, for which True is an integer."""
    if type(item) is not kind:
        raise TypeError
    return item


def _each(function: Callable[[Any], _Item], items: object) -> tuple[_Item, ...]:
    return tuple(map(function, _exactly(list, items)))


def _text(item: object) -> str:
    return _exactly(str, item)


def _integer(item: object, allowed: range) -> int:
    _require((number := _exactly(int, item)) in allowed)
    return number


def _entry(table: Sequence[_Item], number: object) -> _Item:
    return table[_integer(number, range(len(table)))]


def _word(item: object, known: Any) -> str:
    if _text(item) not in known:
        word = printable(_text(item)[:40])
        raise GraphError(f"its graph uses '{word}', which this release does not know")
    return _text(item)


def _dtype(item: object) -> np.dtype[Any]:
    return np.dtype(_word(item, vocabulary.DTYPES))


def _origin(item: Any) -> Origin:
    operator, variable, position, source = item
    place = None if position is None else _exactly(int, position)
    return Origin(_text(operator), _text(variable), place, _text(source))


class _Decoder:
    """Makes a graph as it is written, with types that are only claims so far."""

    def __init__(self, document: Any, data: memoryview) -> None:
        self._data, self._depth = data, 0
        self._sizes: list[Dim] = []
        for formula in _exactly(list, document["sizes"]):
            self._sizes.append(self._formula(*formula))
        self._tensors = _each(self._tensor, document["tensors"])
        self._library = functools.cache(lambda number: Library(self._tensors[number].tobytes()))
        self._origins = _each(_origin, document["origins"])

    def graph(self, item: Any) -> Graph:
        if self._depth > DEEPEST_NESTING:
            raise GraphError(f"its branches and loops nest over {DEEPEST_NESTING} deep")
        self._depth += 1
        inputs = tuple(map(Value, _each(self._type, item["inputs"])))
        values, nodes = list(inputs), []
        for node in _exactly(list, item["nodes"]):
            nodes.append(self._node(values, *node))
            values += nodes[-1].results
        self._depth -= 1
        return Graph(inputs, tuple(nodes), _each(lambda n: _entry(values, n), item["outputs"]))

    def _node(
        self, values: list[Value], name: Any, fields: Any, reads: Any, types: Any, origin: Any
    ) -> Node:
        form = vocabulary.FORMS[_word(name, vocabulary.FORMS)]
        operands = _each(lambda number: _entry(values, number), reads)
        rank = operands[0].rank if operands else 0
        parameters = {
            field: self._field(form.fields[_word(field, form.fields)], item, rank)
            for field, item in fields.items()
        }
        _require(len(parameters) == len(form.fields))
        primitive = form.primitive(**parameters)
        _require(_is_well_formed(primitive, operands))
        source = None if origin is None else _entry(self._origins, origin)
        return Node(primitive, operands, _each(self._type, types), source)

    def _field(self, kind: Kind, item: Any, rank: int) -> Any:
        match kind:
            case list([inner]):
                return _each(lambda part: self._field(inner, part, rank), item)
            case tuple():
                return _word(item, kind)
            case Scalar.AXIS:
                return _integer(item, range(rank))
            case Scalar.COUNT | Scalar.POSITIVE | Scalar.INTEGER:
                return _integer(item, _INTEGERS[kind])
            case Scalar.FLAG:
                return _exactly(bool, item)
            case Scalar.OPTIONAL_FLOAT if item is None:
                return None
            case Scalar.FLOAT | Scalar.OPTIONAL_FLOAT:
                return float(_text(item))
            case Scalar.DTYPE:
                return _dtype(item)
            case Scalar.SIZE:
                return self._size(item)
            case Scalar.CONDITION:
                return dims.Predicate(self._size(item))
            case Scalar.SYMBOL:
                return _exactly(dims.Symbol, dims.as_symbol(self._size(item)))
            case Scalar.TYPE:
                return self._type(item)
            case Scalar.TENSOR:
                return _entry(self._tensors, item)
            case Scalar.GRAPH:
                return self.graph(item)
            case Scalar.LIBRARY:
                return self._library(_integer(item, range(len(self._tensors))))
            case Scalar.ATTRIBUTES:
                pairs = json.loads(_text(item)).items()
                return tuple((name, tuple(x) if isinstance(x, list) else x) for name, x in pairs)
        return _text(item)

    def _type(self, item: Any) -> TensorType:
        dtype, *shape = _exactly(list, item)
        _require(len(shape) <= HIGHEST_RANK)
        return TensorType(_dtype(dtype), tuple(map(self._size, shape)))

    def _size(self, item: object) -> Dim:
        if isinstance(item, str) and item.startswith("#"):
            return _entry(self._sizes, int(item[1:]))
        return _integer(item, _INTEGERS[Scalar.INTEGER])

    def _formula(self, word: object, *arguments: Any) -> Dim:
        if word == "symbol":
            name, low, high = arguments
            lowest = -math.inf if low is None else _exactly(int, low)
            highest = math.inf if high is None else _exactly(int, high)
            return dims.Symbol(_text(name), (lowest, highest)).dim
        if word == "sum":
            return sum(self._product(_each(self._size, term)) for term in arguments)
        function = vocabulary.SIZE_FUNCTIONS[_word(word, tuple(vocabulary.SIZE_FUNCTIONS))]
        return dims.FUNCTIONS[function](*map(self._size, arguments))

    def _product(self, factors: Sequence[Dim]) -> Dim:
        """A few lines that each square the one before could otherwise fill all memory."""
        extents = (
            sum(len(atoms) + int(factor).bit_length() // 64 for atoms, factor in terms.items()) or 1
            for terms in map(dims.terms, factors)
        )
        if math.prod(extents) > LARGEST_PRODUCT:
            raise GraphError("the formula of one of its sizes is too large")
        return dims.product(factors)

    def _tensor(self, item: Any) -> Array:
        name, sizes, offset = item
        dtype = _dtype(name).newbyteorder("<")
        shape = _each(lambda size: _integer(size, _INTEGERS[Scalar.COUNT]), sizes)
        start = _integer(offset, range(0, len(self._data) + 1, dtype.itemsize))
        return np.frombuffer(self._data, dtype, math.prod(shape), start).reshape(shape)


def _is_well_formed(primitive: Primitive, operands: Sequence[Value]) -> bool:
    """What type rules take on trust from the functions that emit primitives."""
    match primitive:
        case prims.Apply(function):
            return len(operands) == 1 + (function in vocabulary.BINARY_FUNCTIONS)
        case prims.Sizes(elements, shape, dtype):
            return len(elements) == math.prod(shape) and dtype.kind == "i"
        case prims.Guard(_, message, sizes):
            # A field such as {0.real} would reach into Python's objects.
            text = message.replace("{}", "", len(sizes))
            return text.isprintable() and not operands and not {"{", "}"} & set(text)
        case prims.ReadSizes(symbols):
            return [operand.shape for operand in operands] == [(len(symbols),)]
        case prims.Conv(groups=groups):
            return sum(dims.static_shape(operands[1].shape)[:1]) % groups == 0
        case prims.CustomCall(attributes=attributes):
            declared = dict(primitive.declaration.attributes)
            check_attributes(primitive.declaration, {k: x for k, x in attributes if k in declared})
        case prims.Argsort():
            return operands[0].rank > 0
        case prims.Reduce(axes=()):
            return False
        case prims.Reduce(axes=axes) | prims.Normalize(axes=axes):
            return list(axes) == sorted(set(axes))
        case prims.Resize(axes=axes, scales=scales):
            return len(axes) == len(set(axes)) == len(scales)
    return True


class _Rebuilder(prims.Rewriter):
    """Types each node afresh, and guards what it cannot prove, whatever the file claims."""

    def inline(self, graph: Graph, arguments: Sequence[Value]) -> list[Value]:
        results = super().inline(graph, arguments)
        claimed, found = (*graph.inputs, *graph.outputs), (*arguments, *results)
        _require([(x.dtype, x.rank) for x in claimed] == [(x.dtype, x.rank) for x in found])
        return results
