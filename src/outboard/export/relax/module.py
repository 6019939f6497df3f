"""Turns a graph and its regions into Relax functions, with dataflow blocks between the checks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from outboard import prims
from outboard.export.relax.indexing import empty_axis_guard
from outboard.export.relax.legalize import legalize
from outboard.export.relax.loops import call_loop, fields
from outboard.export.relax.operators import Operators, broadcasts_itself, constant
from outboard.export.relax.primitives import Checked
from outboard.export.relax.sizes import Sizes, identifier
from outboard.ir import Graph, Node, Origin, Symbol, TensorType, Value, dims
from outboard.prims.calls import require_no_calls


def build_module(graph: Graph, input_names: Sequence[str]) -> Any:
    require_no_calls(graph, "Relax")
    graph, builder = legalize(graph), relax.BlockBuilder()
    main = _Function(builder, itertools.count())
    main.sizes.declare_missing(x.type for x in graph.inputs)
    inputs = [
        relax.Var(identifier(name), main.sizes.type(x.type))
        for name, x in zip(input_names, graph.inputs, strict=True)
    ]
    with builder.function("main", inputs, pure=_is_pure(graph)):
        outputs = main.run(graph, inputs)
        builder.emit_func_output(outputs[0] if len(outputs) == 1 else outputs)
    return builder.finalize()


def _is_pure(graph: Graph) -> bool:
    return not any(
        isinstance(node.primitive, prims.Guard | Checked) or empty_axis_guard(node)
        for node in graph.walk()
    )


def _loose(type: TensorType) -> Any:
    """A type without symbols, which are each function's own."""
    if dims.is_static(type.shape):
        return relax.TensorType(list(type.shape), type.dtype.name)
    return relax.TensorType(dtype=type.dtype.name, ndim=type.rank)


def _segments(graph: Graph) -> Iterator[tuple[list[Node], Node | None]]:
    """Runs of nodes that can share a dataflow block, each with the node that ends it."""
    nodes: list[Node] = []
    for node in graph.nodes:
        if isinstance(node.primitive, prims.Control | prims.ReadSizes):
            yield nodes, node
            nodes = []
        else:
            nodes.append(node)
    yield nodes, None


def _compact(node: Node) -> Sequence[Value]:
    """The operands, less the broadcasts that the Relax operator does by itself."""
    if not broadcasts_itself(node):
        return node.operands
    shape = node.result.shape
    sources = [
        x.operands[0]
        if isinstance(x.primitive, prims.Broadcast)
        and all(old in (1, new) for old, new in zip(x.operands[0].shape, shape, strict=True))
        else x
        for x in node.operands
    ]
    complete = all(any(x.shape[axis] == size for x in sources) for axis, size in enumerate(shape))
    return sources if complete else node.operands


class _Function:
    def __init__(self, builder: Any, draws: itertools.count[int]) -> None:
        self._builder, self._draws = builder, draws
        self.sizes = Sizes(builder)
        self._operators = Operators(builder, self.sizes, draws)
        self._analyzer = tvm.sym.Analyzer()
        self._values: dict[Value, Any] = {}

    def run(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        self._values.update(zip(graph.inputs, arguments, strict=True))
        # A broadcast is left out if all its users do without it.
        readers: dict[Value, set[Node | None]] = {x: {None} for x in graph.outputs}
        for node in reversed(graph.nodes):
            if not isinstance(node.primitive, prims.Broadcast) or node.result in readers:
                for operand in _compact(node):
                    readers.setdefault(operand, set()).add(node)
        for nodes, last in _segments(graph):
            # Sizes do not change within a segment, so its guards can all come first.
            for node in nodes:
                if isinstance(node.primitive, prims.Guard):
                    self._guard(node.primitive, node.origin)
                elif guard := empty_axis_guard(node):
                    self._guard(guard, node.origin)
            self._dataflow([n for n in nodes if n.results and n.result in readers], readers)
            if last:
                self._boundary(last)
        return [self._values[output] for output in graph.outputs]

    def _dataflow(self, nodes: list[Node], readers: dict[Value, set[Node | None]]) -> None:
        builder, inside, checks = self._builder, set(nodes), []
        for node in nodes:
            # This binds the variables for sizes, which would stand in the way of fusion.
            self.sizes.shape(node.result.shape)
            node.primitive.map_dims(self.sizes.prepare)
        with builder.dataflow():
            for node in nodes:
                if isinstance(node.primitive, prims.Constant):
                    self._values[node.result] = constant(node.primitive.array)
                    continue
                operands = [self._values[operand] for operand in _compact(node)]
                if isinstance(node.primitive, Checked):
                    result = operands[0]
                    if node.operands[1].size != 0:
                        faults = relax.op.flatten(relax.op.astype(operands[1], "int32"))
                        # The extra 0 is for an empty tensor, whose maximum TVM leaves unset.
                        worst = relax.op.max(relax.op.concat([faults, relax.const([0], "int32")]))
                        flag = builder.emit_output(relax.op.reshape(worst, [1]))
                        checks.append((flag, node.primitive.message, node.origin))
                else:
                    call = self._operators.call(node, *operands)
                    result = self._typed(builder.emit(call), node.result.type)
                escapes = not readers[node.result] <= inside
                self._values[node.result] = builder.emit_output(result) if escapes else result
        for flag, message, origin in checks:
            type = relax.ShapeType(ndim=1)
            fault = relax.call_pure_packed("vm.builtin.tensor_to_shape", flag, ty_args=type)
            self._fail_unless_zero(builder.emit(fault), message, origin)

    def _typed(self, tensor: Any, type: TensorType) -> Any:
        """`tensor`, cast to its known shape if TVM cannot work that out."""
        wanted, found = self.sizes.type(type), tensor.ty.shape
        if isinstance(found, relax.ShapeExpr) and all(
            tvm_ffi.structural_equal(a, b) or self._analyzer.can_prove_equal(a, b)
            for a, b in zip(found.values, wanted.shape.values, strict=True)
        ):
            return tensor
        return self._builder.match_cast(tensor, wanted)

    def _guard(self, guard: prims.Guard, origin: Origin | None) -> None:
        fault = tirx.Select(
            self.sizes.holds(dims.margin(guard.condition)), self.sizes(0), self.sizes(1)
        )
        self._fail_unless_zero(relax.ShapeExpr([fault]), guard.message.format(*guard.sizes), origin)

    def _fail_unless_zero(self, shape: Any, message: str, origin: Origin | None) -> None:
        """By the VM's own shape check: `relax.op.assert_op` needs Python at run time."""
        rank, equals_number, number = map(self.sizes, (1, 0, 0))
        text = tvm.ir.StringImm(str(prims.LocatedError(origin, message)))
        arguments = [shape, relax.op.null_value(), rank, equals_number, number, text]
        check = relax.ExternFunc("vm.builtin.match_shape")
        self._builder.emit(relax.Call(check, arguments, ty_args=[relax.TupleType([])]), "_")

    def _boundary(self, node: Node) -> None:
        builder, primitive = self._builder, node.primitive
        first, *rest = (self._values[operand] for operand in node.operands)
        if isinstance(primitive, prims.ReadSizes):
            if primitive.symbols:
                self.sizes.read(primitive.symbols, first)
            return
        symbols = list(self.sizes.variables)
        outer = relax.ShapeExpr([v for symbol in symbols for v in self.sizes.variables[symbol]])
        if isinstance(primitive, prims.If):
            then, otherwise = (
                self._region(name, region, symbols)(outer, *rest)
                for name, region in zip(("then", "otherwise"), primitive.regions, strict=True)
            )
            results = builder.emit(relax.If(first, then, otherwise))
            tensors = fields(builder, results, range(len(node.results)))
        else:
            assert isinstance(primitive, prims.While)
            trip = self._region("trip", primitive.body, symbols)
            results = call_loop(builder, trip, outer, first, *rest)
            tensors = fields(builder, results, range(1, len(node.results) + 1))
        self._values.update(zip(node.results, self._receive(tensors, node.results), strict=True))

    def _receive(self, tensors: Sequence[Any], values: Sequence[Value]) -> list[Any]:
        """Tensors from another function. Symbols that are new here take their values from them."""
        self.sizes.declare_missing(x.type for x in values)
        return [self._typed(tensor, x.type) for tensor, x in zip(tensors, values, strict=True)]

    def _region(self, name: str, graph: Graph, symbols: Sequence[Symbol]) -> Any:
        """A function of the outer sizes and the region's inputs."""
        builder, inner = self._builder, _Function(self._builder, self._draws)
        variables = [variable for symbol in symbols for variable in inner.sizes.declare(symbol)]
        sizes = relax.Var("sizes", relax.ShapeType(ndim=len(variables)))
        inputs = [relax.Var("x", _loose(x.type)) for x in graph.inputs]
        with builder.function(name, [sizes, *inputs], pure=_is_pure(graph), private=True):
            if variables:
                builder.match_cast(sizes, relax.ShapeType(variables))
            outputs = inner.run(graph, inner._receive(inputs, graph.inputs))
            # The VM cannot pass an empty tuple out of an `if`.
            return builder.emit_func_output(outputs or [relax.const(True)])
