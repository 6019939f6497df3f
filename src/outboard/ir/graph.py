"""The primitive graph: pure, typed, in single-assignment form, with nested regions."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

from outboard.errors import printable
from outboard.ir.dead_code import live_steps
from outboard.ir.dims import Condition, Dim, Expr, Predicate, Shape, Symbol, as_symbol
from outboard.ir.types import DType, TensorType


@dataclass(frozen=True)
class Origin:
    """The Paddle operator that a node came from, in the model's own names."""

    operator: str
    variable: str = ""
    position: int | None = None
    source: str = ""

    def __str__(self) -> str:
        place = "operator" if self.position is None else f"operator {self.position}"
        name = f"{self.operator} -> {self.variable}" if self.variable else self.operator
        return printable(f"{self.source + ', ' if self.source else ''}{place} ({name})")


@dataclass(frozen=True)
class Requirement:
    """A condition on sizes. `message` is Outboard's own text, with a {} for each of `sizes`."""

    condition: Condition
    message: str
    sizes: Shape = ()


@dataclass(frozen=True)
class Primitive:
    """An operation with its parameters. Subclasses are frozen dataclasses.

    It is no ABC, which would slow the many `isinstance` tests of each pass.
    """

    # A pure primitive may be merged with an equal one, or folded.
    pure: ClassVar[bool] = True

    @property
    def name(self) -> str:
        words = (f"_{c.lower()}" if c.isupper() else c for c in type(self).__name__)
        return "".join(words).lstrip("_")

    @property
    def commutes(self) -> bool:
        """Whether it has two operands, and gives the same bits with them exchanged."""
        return False

    def infer(self, *operands: Any, **_: Any) -> TensorType | tuple[TensorType, ...]:
        """Check the operands' types and return those of the results."""
        raise NotImplementedError

    def requirements(self, *operands: Any, **_: Any) -> Iterable[Requirement]:
        """What must hold of the sizes for the operation to stay inside its operands."""
        return ()

    def evaluate(self, *operands: Any, **_: Any) -> Any:
        """The meaning in NumPy. Dims among the parameters are plain integers by now."""
        raise NotImplementedError(f"{self.name} is evaluated by the interpreter itself")

    @property
    def regions(self) -> tuple[Graph, ...]:
        return ()

    @property
    def binds(self) -> tuple[Symbol, ...]:
        """The symbols that get their values here."""
        return ()

    @property
    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def map_dims(self, function: Callable[[Dim], Dim]) -> Self:
        def visit(item: Any) -> Any:
            if isinstance(item, tuple):
                return tuple(map(visit, item))
            if isinstance(item, Predicate):
                return Predicate(function(item.margin))
            return function(item) if isinstance(item, Expr) else item

        changes = {
            name: new
            for name, old in self.parameters.items()
            if isinstance(old, tuple | Expr | Predicate) and (new := visit(old)) != old
        }
        return dataclasses.replace(self, **changes) if changes else self


def _operator(name: str, *, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        return Value.arithmetic(name, *((other, self) if swap else (self, other)))

    return method


class Value:
    """A tensor in a graph. `==` is identity; the other operators add nodes to the open graph.

    It is always true, whatever its dtype, so that `if` tells it from None.
    """

    # Supplied by `prims`, which sits above this layer.
    arithmetic: ClassVar[Callable[..., Value]]
    subscript: ClassVar[Callable[[Value, object], Value]]
    __iter__ = None  # Python would index it without end, as a varying size stops nothing.
    __array_ufunc__ = None  # Makes NumPy leave `array + value` to this class.
    __slots__ = ("macro_op", "node", "type")

    def __init__(self, type: TensorType, node: Node | None = None) -> None:
        self.type, self.node = type, node
        # A node outside the graph that gives the same tensor. See `prims/macro_ops.py`.
        self.macro_op: Node | None = None

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def size(self) -> Dim:
        return self.type.size

    @property
    def primitive(self) -> Primitive | None:
        return self.node.primitive if self.node else None

    @property
    def origin(self) -> Origin | None:
        return self.node.origin if self.node else None

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.node.operands if self.node else ()

    def __repr__(self) -> str:
        return f"<{self.type}>"

    def __neg__(self) -> Value:
        return Value.arithmetic("negative", self)

    def __getitem__(self, index: object) -> Value:
        return Value.subscript(self, index)

    def __abs__(self) -> Value:
        return Value.arithmetic("abs", self)

    def __invert__(self) -> Value:
        return Value.arithmetic("invert", self)

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swap=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swap=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", swap=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", swap=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lt__, __gt__ = _operator("less"), _operator("less", swap=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", swap=True)


Operand: TypeAlias = Value | Dim | float


class Node:
    __slots__ = ("operands", "origin", "primitive", "results")

    def __init__(
        self,
        primitive: Primitive,
        operands: Iterable[Value],
        types: Iterable[TensorType],
        origin: Origin | None,
    ) -> None:
        self.primitive, self.operands, self.origin = primitive, tuple(operands), origin
        self.results = tuple(Value(type, self) for type in types)

    @property
    def result(self) -> Value:
        (only,) = self.results
        return only


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes in an order of execution. A region reads outer symbols, but no outer values."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]

    @property
    def input_symbols(self) -> list[Symbol]:
        found = (as_symbol(size) for value in self.inputs for size in value.shape)
        return list(dict.fromkeys(symbol for symbol in found if symbol))

    def walk(self) -> Iterator[Node]:
        """Every node, those inside regions included."""
        for node in self.nodes:
            yield node
            for region in node.primitive.regions:
                yield from region.walk()

    def users(self) -> dict[Value, list[Node | None]]:
        """The nodes that read each value, once for each read; None stands for an output."""
        found: dict[Value, list[Node | None]] = {value: [] for value in self.inputs}
        for node in self.nodes:
            for operand in node.operands:
                found[operand].append(node)
            found.update((result, []) for result in node.results)
        for output in self.outputs:
            found[output].append(None)
        return found

    def pruned(self) -> Graph:
        """Without the nodes that no output needs. Guards and bindings of symbols stay."""
        nodes = live_steps(
            self.nodes,
            self.outputs,
            reads=lambda node: node.operands,
            writes=lambda node: () if node.primitive.binds else node.results,
        )
        return Graph(self.inputs, nodes, self.outputs)
