"""Writes a legal graph and its regions as ONNX graphs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from outboard import prims
from outboard.export.onnx.builder import GraphBuilder
from outboard.export.onnx.calls import Call, Input, element_type
from outboard.export.onnx.checks import Check
from outboard.export.onnx.merging import choose_calls
from outboard.export.onnx.sizes import Sizes
from outboard.ir import Graph, Node, Origin, TensorType, Value, dims
from outboard.ir.types import BOOL, INT64


@dataclass(frozen=True)
class Settings:
    opset: int
    checks: set[Check]
    # Paddle's name for each weight, by the identity of its array.
    labels: Mapping[int, str]


def _stem(origin: Origin | None) -> str:
    if origin is None:
        return "model"
    return origin.operator if origin.position is None else f"{origin.operator}.{origin.position}"


def _loose(name: str, type: TensorType) -> onnx.ValueInfoProto:
    """With no names for sizes: ONNX Runtime would take them for equal on every trip."""
    shape = [size if isinstance(size, int) else None for size in type.shape]
    return helper.make_tensor_value_info(name, element_type(type.dtype), shape)


def _needed(graph: Graph, calls: Mapping[Node, Call]) -> list[Node]:
    """Leaves out the nodes that other calls have taken in."""
    values, nodes = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not node.results or node.primitive.binds or not values.isdisjoint(node.results):
            inputs = calls[node].inputs if node in calls else node.operands
            values.update(x for x in inputs if isinstance(x, Value))
            nodes.append(node)
    return nodes[::-1]


class Writer:
    def __init__(
        self, settings: Settings, builder: GraphBuilder, outer: Sizes | None = None
    ) -> None:
        self._settings, self._builder = settings, builder
        self._sizes = Sizes(builder, outer)
        self._names: dict[Value, str] = {}

    def write(self, graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Compute the graph's outputs under the given names, which are not in use yet."""
        self._receive(graph.inputs, inputs)
        calls = choose_calls(graph)
        nodes = _needed(graph, calls)
        wanted = dict(zip(reversed(graph.outputs), reversed(outputs), strict=True))
        # The last tensor of each Paddle operator has the name of its variable.
        last = {node.origin: node for node in nodes if node in calls}
        for node in nodes:
            self._builder.stem, primitive = _stem(node.origin), node.primitive
            if node in calls:
                name = wanted.get(node.result)
                if not name and node.origin and last[node.origin] is node:
                    name = self._builder.tensors.fresh(node.origin.variable or self._builder.stem)
                self._builder.stem = _stem(calls[node].origin or node.origin)
                self._receive(node.results, [self._call(calls[node], name)])
            elif isinstance(primitive, prims.Control) and (node.results or self._checks(node)):
                self._control(primitive, node, wanted)
            elif isinstance(primitive, prims.ReadSizes):
                self._sizes.bind(primitive.symbols, self._name(node.operands[0]))
            elif isinstance(primitive, prims.Guard) and self._checks(node):
                self._guard(primitive)
        self._builder.stem = "output"
        for value, name in zip(graph.outputs, outputs, strict=True):
            if (source := self._name(value)) != name:
                self._builder.add("Identity", [source], [name])

    def _receive(self, values: Sequence[Value], names: Sequence[str]) -> None:
        for value, name in zip(values, names, strict=True):
            self._names[value] = name
            self._sizes.note(name, value.shape)

    def _name(self, item: Input, role: str = "constant") -> str:
        """What has no operands is written only now, when its reader is known."""
        builder, sizes = self._builder, self._sizes
        if item is None:
            return ""
        if isinstance(item, tuple):
            return sizes.vector(item)
        if isinstance(item, np.ndarray):
            return builder.constants.add(
                item, self._settings.labels.get(id(item), f"{builder.stem}/{role}")
            )
        if item in self._names:
            return self._names[item]
        match item.primitive:
            case prims.Constant(array) if not array.size:  # OpenVINO would read it as a scalar.
                zero = builder.constants.add(np.zeros((), array.dtype))
                return builder.call("Expand", zero, sizes.vector(array.shape))
            case prims.Constant(array):
                return self._name(array, role)
            case prims.Iota(size):
                return builder.call("Range", *map(sizes.scalar, (0, size, 1)))
        assert isinstance(item.primitive, prims.Sizes)
        elements = item.primitive.elements
        name = sizes.vector(elements) if item.rank else sizes.scalar(elements[0])
        if item.rank > 1:
            name = builder.call("Reshape", name, sizes.vector(item.shape))
        return (
            name if item.dtype == INT64 else builder.call("Cast", name, to=element_type(item.dtype))
        )

    def _call(self, call: Call, name: str | None) -> str:
        inputs, attributes = list(call.inputs), dict(call.attributes)
        if call.op_type == "Identity":
            return self._name(inputs[0])
        if "axes" in attributes and (call.op_type == "ReduceSum" or self._settings.opset >= 18):
            inputs.append(attributes.pop("axes"))
        # Sizes are read from the operands: reading them elsewhere could keep two nodes from fusing.
        for x in inputs:
            if isinstance(x, Value) and x in self._names:
                self._sizes.note(self._names[x], x.shape)
        roles = [formal.name for formal in onnx.defs.get_schema(call.op_type).inputs]
        names = (self._name(x, roles[min(at, len(roles) - 1)]) for at, x in enumerate(inputs))
        return self._builder.call(call.op_type, *names, output=call.output, name=name, **attributes)

    def _checks(self, node: Node) -> bool:
        """Whether `node` is a guard that the model keeps, or holds one."""
        if isinstance(node.primitive, prims.Guard):
            return (node.origin, node.primitive.message) in self._settings.checks
        return any(self._checks(inner) for r in node.primitive.regions for inner in r.nodes)

    def _guard(self, guard: prims.Guard) -> None:
        shortfall = self._sizes.vector((dims.minimum(dims.margin(guard.condition), 0),))
        self._builder.fail_if_negative(shortfall, guard.message.format(*guard.sizes))

    def _control(self, control: prims.Control, node: Node, wanted: Mapping[Value, str]) -> None:
        builder, (condition, *operands) = self._builder, map(self._name, node.operands)
        results = [
            wanted.get(x) or builder.tensors.fresh(f"{builder.stem}/out") for x in node.results
        ]
        if isinstance(control, prims.If):
            then = self._subgraph("then", control.then, [], operands)
            otherwise = self._subgraph("else", control.otherwise, [], operands)
            outputs = results or [builder.check()]
            builder.add("If", [condition], outputs, then_branch=then, else_branch=otherwise)
        elif results:
            assert isinstance(control, prims.While)
            count = len(results)
            carried = (x.type for x in control.body.inputs[:count])
            types = [TensorType(INT64, ()), TensorType(BOOL, ()), *carried]
            body = self._subgraph("body", control.body, types, operands[count:])
            builder.add("Loop", ["", condition, *operands[:count]], results, body=body)
        self._receive(node.results, results)

    def _subgraph(
        self, role: str, graph: Graph, types: Sequence[TensorType], captures: Sequence[str]
    ) -> onnx.GraphProto:
        """A loop's inputs start with the trip's number and its condition, which go unread."""
        builder, name = self._builder.nested(), f"{self._builder.stem}/{role}"
        if not graph.outputs:  # A branch that only checks must still give something.
            flag = Node(prims.Constant(np.array(True)), (), [TensorType(BOOL, ())], None)
            graph = Graph(graph.inputs, (*graph.nodes, flag), flag.results)
        inputs = [builder.tensors.fresh(f"{name}/in") for _ in types]
        outputs = [builder.tensors.fresh(f"{name}/out") for _ in graph.outputs]
        Writer(self._settings, builder, self._sizes).write(graph, [*inputs[2:], *captures], outputs)
        results = [_loose(output, x.type) for output, x in zip(outputs, graph.outputs, strict=True)]
        return builder.graph(name, list(map(_loose, inputs, types)), results)
