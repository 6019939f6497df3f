"""Copies a graph into the open one, node by node. Passes override `rewrite`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from outboard.errors import OperandError
from outboard.ir import Builder, Graph, Node, Origin, Primitive, Symbol, Value, dims
from outboard.ir import current_builder as builder
from outboard.prims.calls import CustomCall, emit_call
from outboard.prims.control import Control, If, While, cond, varying_sizes, while_loop
from outboard.prims.core import Guard, ReadSizes, emit_all, require
from outboard.prims.elementwise import to_sizes
from outboard.prims.movement import Broadcast, Reshape, broadcast_to, reshape


class LocatedError(OperandError):
    """An operand error whose text already names the operator."""

    def __init__(self, origin: Origin | None, cause: object) -> None:
        super().__init__(f"{origin}: {cause}" if origin else str(cause))


class Rewriter:
    def __init__(self) -> None:
        self.sizes = dims.Substitution()
        self.users: dict[Value, list[Node | None]] = {}
        # For each value of the old graph so far, the new graph's.
        self.copies: dict[Value, Value] = {}
        self._keeps_sizes = False

    def run(self, graph: Graph, fixed: Mapping[Symbol, int] | None = None) -> Graph:
        """A new graph with the same inputs, in which the `fixed` symbols are numbers."""
        self._keeps_sizes = not fixed
        with Builder().open() as target:
            for symbol in graph.input_symbols:
                size = (fixed or {}).get(symbol)
                self.sizes.bind(symbol, target.symbol(symbol.name).dim if size is None else size)
            types = (x.type.with_shape(map(self.sizes, x.shape)) for x in graph.inputs)
            return target.finish(self.inline(graph, [target.input(type) for type in types]))

    def inline(self, graph: Graph, arguments: Sequence[Value]) -> list[Value]:
        """The outputs of `graph` on `arguments`. The symbols of its inputs are already bound."""
        self.users.update(graph.users())
        values = self.copies
        values.update(zip(graph.inputs, arguments, strict=True))
        for node in graph.nodes:
            with builder().originating(node.origin or builder().origin):
                try:
                    results = self.visit(node, [values[operand] for operand in node.operands])
                except LocatedError:
                    raise
                except OperandError as error:
                    raise LocatedError(node.origin, error) from None
            values.update(zip(node.results, results, strict=True))
        return [values[output] for output in graph.outputs]

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        """What replaces a node of one result, or None to copy it. `node` is of the old graph."""
        return None

    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        """What stands for the results of any node of the old graph."""
        primitive = node.primitive.map_dims(self.sizes)
        match primitive:
            case Guard(condition, message, sizes):
                require(condition, message, *sizes)
                return ()
            case ReadSizes(symbols):
                counts = all(dims.proven(symbol.dim >= 0) for symbol in symbols)
                hint = symbols[0].name if symbols else ""
                for symbol, size in zip(
                    symbols, to_sizes(operands[0], hint, counts=counts), strict=True
                ):
                    self.sizes.bind(symbol, size)
                return ()
            case CustomCall():
                results = list(emit_call(primitive, operands))
                for symbol, index, axis in primitive.varying_sizes:
                    self.sizes.bind(symbol, results[index].shape[axis])
            case Control():
                return self.leave(node, self._control(primitive, operands))
            case _:
                new = self.rewrite(node, primitive, operands)
                results = [copy(primitive, operands) if new is None else new]
        return list(map(self._respelled, node.results, results))

    def enter_loop(self, loop: While, carried: Sequence[Value]) -> list[Value]:
        """New values as the first inputs of an old loop's body, whose sizes they give."""
        self._bind(loop, loop.body.inputs, carried)
        # The new loop may try more general sizes than the body was built for.
        return list(map(self._respelled, loop.body.inputs, carried))

    def leave(self, node: Node, results: Sequence[Value]) -> list[Value]:
        """New values as the results of an old branch or loop, whose sizes they give."""
        assert isinstance(node.primitive, Control)
        self._bind(node.primitive, node.results, results)
        return list(map(self._respelled, node.results, results))

    def _respelled(self, old: Value, new: Value) -> Value:
        """Equal sizes can be spelled apart once symbols are replaced; users expect the old way."""
        return reshape(new, map(self.sizes, old.shape))

    def _control(self, primitive: Control, operands: list[Value]) -> Sequence[Value]:
        condition, *rest = operands
        if isinstance(primitive, If):
            return cond(
                condition,
                lambda: self.inline(primitive.then, rest),
                lambda: self.inline(primitive.otherwise, rest),
            )
        assert isinstance(primitive, While)
        body, count = primitive.body, len(primitive.types)

        def trip(*current: Value) -> list[Value]:
            return self.inline(body, [*self.enter_loop(primitive, current), *rest[count:]])

        # Finding them again would double the work at each level of nesting.
        varying = varying_sizes(primitive, body.inputs) if self._keeps_sizes else []
        return while_loop(condition, rest[:count], trip, [(i, axis) for _, i, axis in varying])

    def _bind(self, control: Control, old: Sequence[Value], new: Sequence[Value]) -> None:
        for symbol, index, axis in varying_sizes(control, old):
            self.sizes.bind(symbol, new[index].shape[axis])


def copy(primitive: Primitive, operands: Sequence[Value]) -> Value:
    """Emit a primitive of one result, unless it turns out to do nothing."""
    match primitive:
        case Reshape(shape):
            return reshape(operands[0], shape)
        case Broadcast(shape):
            return broadcast_to(operands[0], shape)
    (result,) = emit_all(primitive, *operands)
    return result
