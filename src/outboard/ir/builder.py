"""Collects nodes into a graph. One builder is open at a time in each thread."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from outboard.errors import OperandError
from outboard.ir.dims import SIZE, Bounds, Condition, Symbol
from outboard.ir.graph import Graph, Node, Origin, Primitive, Value
from outboard.ir.tensor import Tensor, unwrap
from outboard.ir.types import TensorType

_open: ContextVar[Builder | None] = ContextVar("outboard_builder", default=None)


class Builder:
    """Types each node as it is added, and reuses an equal pure node."""

    def __init__(self, parent: Builder | None = None) -> None:
        self.parent = parent
        self.origin: Origin | None = parent.origin if parent else None
        # Conditions that a guard has already checked on the way here.
        self.guarded: set[Condition] = set(parent.guarded) if parent else set()
        # The symbols that have a value here.
        self.symbols: set[Symbol] = set(parent.symbols) if parent else set()
        # Outer values that this region reads, and the inputs that stand for them.
        self.captures: dict[Value, Value] = {}
        self._symbol_counts: dict[str, int] = parent._symbol_counts if parent else {}
        self._inputs: list[Value] = []
        self._nodes: list[Node] = []
        self._impure: list[Node] = []
        self._owned: set[Value] = set()
        self._seen: dict[Hashable, Node] = {}

    def symbol(self, hint: str, bounds: Bounds = SIZE) -> Symbol:
        """A new symbol, named after `hint`."""
        stem = re.sub(r"[^\w.]", "_", hint.partition("'")[0], flags=re.ASCII)
        count = self._symbol_counts[stem] = self._symbol_counts.get(stem, -1) + 1
        self.symbols.add(symbol := Symbol(f"{stem}'{count}" if count else stem, bounds))
        return symbol

    def input(self, type: TensorType) -> Value:
        value = Value(type)
        self._inputs.append(value)
        self._owned.add(value)
        return value

    def add(
        self,
        primitive: Primitive,
        operands: Iterable[Value],
        types: TensorType | tuple[TensorType, ...] | None = None,
    ) -> Node:
        """`types` are those of the results, if the caller has inferred them already."""
        local = tuple(map(self.local, operands))
        operand_key = frozenset(local) if primitive.commutes else local
        key = (primitive, operand_key) if primitive.pure else object()
        if (node := self._seen.get(key)) is None:
            types = types or primitive.infer(*(operand.type for operand in local))
            types = types if isinstance(types, tuple) else (types,)
            node = self._seen[key] = Node(primitive, local, types, self.origin)
            self._nodes.append(node)
            self._impure += [node] * (not primitive.pure)
            self._owned.update(node.results)
        return node

    def local(self, value: Value) -> Value:
        """`value` as this graph sees it: itself, a copy of a constant, or a capture."""
        if type(value) is Tensor:
            value = unwrap(value)
        if value in self._owned:
            return value
        if self.parent is None:
            raise OperandError(f"the tensor {value} belongs to another trace; pass it as an input.")
        if value.primitive and value.primitive.pure and not value.operands:
            return self.add(value.primitive, ()).result
        if value not in self.captures:
            self.captures[value] = Value(value.type)
            self._owned.add(self.captures[value])
        return self.captures[value]

    def walk_impure(self) -> Iterator[Node]:
        """The impure nodes so far, in this graph and those around it, and all in their regions."""
        if self.parent:
            yield from self.parent.walk_impure()
        yield from Graph((), tuple(self._impure), ()).walk()

    def finish(self, outputs: Iterable[Value], captures: Sequence[Value] = ()) -> Graph:
        """The graph, whose inputs end with one for each of `captures`."""
        results = tuple(map(self.local, outputs))
        captured = (self.captures.get(value, Value(value.type)) for value in captures)
        return Graph((*self._inputs, *captured), tuple(self._nodes), results).pruned()

    @contextmanager
    def open(self) -> Iterator[Builder]:
        token = _open.set(self)
        try:
            yield self
        finally:
            _open.reset(token)

    @contextmanager
    def originating(self, origin: Origin | None) -> Iterator[None]:
        previous, self.origin = self.origin, origin
        try:
            yield
        finally:
            self.origin = previous


def is_building() -> bool:
    return _open.get() is not None


def current_builder() -> Builder:
    if (builder := _open.get()) is None:
        raise OperandError("operators build a graph, so call them inside `outboard.trace`.")
    return builder
