"""Turns an ONNX model into an operator graph."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from outboard.errors import UnsupportedError
from outboard.formats.dtypes import DTYPES
from outboard.formats.limits import DEEPEST_NESTING, MalformedError
from outboard.formats.locate import TOP_CLASS, ModelFiles
from outboard.formats.matching import match_operator
from outboard.formats.onnx.tensors import Tensors, type_name
from outboard.formats.onnx_scanning import text
from outboard.formats.operator_graph import (
    Branch,
    Declaration,
    Loop,
    Move,
    OperatorGraph,
    Port,
    Step,
    Unsupported,
    Variable,
)
from outboard.formats.protos import message_class
from outboard.ir import Array, Origin
from outboard.ir.types import FLOAT32, INT64
from outboard.ops.onnx import SCHEMAS
from outboard.ops.schema import NEWEST, Field

OPSETS = range(7, 22)
_SCHEMAS = {schema.name: schema for schema in SCHEMAS}
_OWN_DOMAINS = (b"", b"ai.onnx")
# The field that holds an attribute, by the attribute's type code.
_PAYLOADS = dict(enumerate(("float", "int", "string", "tensor", "graph"), 1))
_PAYLOADS |= dict(enumerate(("floats", "ints", "strings"), 6))
_CONSTANTS = ("value", "value_float", "value_floats", "value_int", "value_ints")
# Up to this size a stored tensor may be a list of scales or a bound, which lowering must know.
_LARGEST_CONSTANT = 8

# The variable behind each name that a graph can see.
_Names = ChainMap[str, str]


def _as_array(value: object) -> object:
    if isinstance(value, list | int | float):
        array = np.array(value)
        return array.astype(FLOAT32 if array.size and array.dtype.kind == "f" else INT64)
    return value


def _for_field(field: Field | None, value: object) -> object:
    if field and field.type == "dtype" and isinstance(value, int):
        # Paddle's rules take a few more types than ONNX's. In capitals, those are refused.
        name = type_name(value)
        return (name if name in DTYPES else name.upper()) if value else None
    return _as_array(value) if field and field.type == "Tensor" and type(value) is list else value


def _declaration(info: Any) -> Declaration:
    tensor = info.type.tensor
    shape = (size.value if size.HasField("value") else -1 for size in tensor.shape.sizes)
    return Declaration(DTYPES.get(type_name(tensor.dtype)), tuple(shape))


class _Reader:
    """Variables get names of their own, since sibling subgraphs may use the same ones."""

    def __init__(self, files: ModelFiles, opset: int) -> None:
        self._tensors, self._source, self._opset = Tensors(files), files.graph.name, opset
        self._positions, self._uses = itertools.count(), dict[str, int]()
        self.parameters: dict[str, tuple[str, Array]] = {}

    def fresh(self, stem: str) -> str:
        name = stem = stem or "unused"
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}'{self._uses[stem]}"
        self._uses[name] = 0
        return name

    def _stored(self, stem: str, array: Array) -> str:
        name = self.fresh(stem)
        self.parameters[name] = name, array
        return name

    def graph(self, graph: Any, names: _Names, depth: int) -> tuple[list[Step], list[str]]:
        """Its steps, and the variables of its outputs. `names` has its inputs already."""
        if depth > DEEPEST_NESTING:
            raise MalformedError(f"its graphs nest more than {DEEPEST_NESTING} deep")
        steps: list[Step] = []
        if graph.sparse:
            steps.append(Unsupported(Origin("initializer", source=self._source), "that is sparse"))
        for tensor in graph.initializers:
            name = names[text(tensor.name)] = self.fresh(text(tensor.name))
            steps += self._constant(Origin("initializer", name), self._tensor(tensor))
        for sparse in graph.sparse:
            names[text(sparse.values.name)] = self.fresh(text(sparse.values.name))
        for node in graph.nodes:
            steps += self._node(node, names, depth)
        return steps, [self._variable(info.name, names) for info in graph.outputs]

    def _variable(self, raw: bytes, names: _Names) -> str:
        if (name := text(raw)) not in names:
            raise MalformedError(f"it reads {name!r:.80}, which nothing has computed")
        return names[name]

    def _tensor(self, tensor: Any) -> Array | str:
        """The name of its type, if Outboard lacks that."""
        array = self._tensors.read(tensor)
        return type_name(tensor.dtype) if array is None else array

    def _constant(self, origin: Origin, value: object) -> list[Step]:
        if not isinstance(value, np.ndarray):
            return [Unsupported(origin, f"of {value!s:.40}")]
        self.parameters[origin.variable] = origin.variable, value
        return []

    def _attribute(self, attribute: Any) -> object:
        if (payload := _PAYLOADS.get(attribute.type)) in (None, "graph"):
            return f"<type {attribute.type}>"
        value = getattr(attribute, payload)
        if payload == "tensor":
            return self._tensor(value)
        if payload.startswith("string"):
            return text(value) if payload == "string" else list(map(text, value))
        return list(value) if payload.endswith("s") else value

    def _node(self, node: Any, names: _Names, depth: int) -> list[Step]:
        kind = text(node.type)
        if node.domain not in _OWN_DOMAINS:
            kind = f"{text(node.domain)}.{kind}"
        inputs = [self._variable(name, names) if name else "" for name in node.inputs]
        written = list(map(text, node.outputs))
        while written and not written[-1]:
            written.pop()
        outputs = list(map(self.fresh, written))
        origin = Origin(kind, next(iter(outputs), ""), next(self._positions), self._source)
        given = {text(x.name): self._attribute(x) for x in node.attributes}
        graphs = {text(x.name): x.graph for x in node.attributes if x.HasField("graph")}
        steps: list[Step]
        match kind, sorted(given):
            case "Identity", [] if len(inputs) == len(outputs) == 1:
                steps = [Move(origin, tuple(outputs), tuple(inputs))]
            case "Constant", [key] if key in _CONSTANTS and len(outputs) == 1:
                steps = self._constant(origin, _as_array(given[key]))
            case "If", ["else_branch", "then_branch"]:
                (condition,), arms = inputs, (graphs["then_branch"], graphs["else_branch"])
                blocks = (self._arm(origin, arm, outputs, names, depth) for arm in arms)
                steps = [Branch(origin, condition, *blocks)]
            case "Loop", ["body"]:
                steps = self._loop(origin, graphs["body"], inputs, outputs, names, depth)
            case "Identity" | "Constant" | "If" | "Loop", keys:
                steps = [Unsupported(origin, f"with the attributes {keys!r:.60}")]
            case _:
                # Opset 10 renamed Upsample. Opset 11 then gave Resize other inputs.
                name = "Upsample" if (kind, self._opset) == ("Resize", 10) else kind
                steps = [operation(origin, name, inputs, outputs, **given)]
        names.update((name, x) for name, x in zip(written, outputs, strict=True) if name)
        return steps

    def _arm(
        self, origin: Origin, graph: Any, outputs: Sequence[str], names: _Names, depth: int
    ) -> list[Step]:
        steps, results = self.graph(graph, names.new_child(), depth + 1)
        if len(results) != len(outputs):
            raise MalformedError(f"a branch gives {len(results)} values for {len(outputs)}")
        return [*steps, Move(origin, tuple(outputs), tuple(results))]

    def _loop(
        self,
        origin: Origin,
        body: Any,
        inputs: Sequence[str],
        outputs: Sequence[str],
        names: _Names,
        depth: int,
    ) -> list[Step]:
        """A counter, a condition and a sequence for each scan output, around a plain loop."""
        limit, condition, *initial = (*inputs, *[""] * (2 - len(inputs)))
        if not limit and not condition:
            return [Unsupported(origin, "with no trip count and no condition")]
        shapes = [(1,) * len(_declaration(info).shape) for info in body.inputs[:2]]
        true = self._stored("true", np.ones(shapes[1], bool))
        zero, one = (self._stored("step", np.full(shapes[0], n, INT64)) for n in (0, 1))
        trip, _, *carried = variables = [self.fresh(text(info.name)) for info in body.inputs]
        inner = dict(zip((text(info.name) for info in body.inputs), variables, strict=True))
        inner[text(body.inputs[1].name)] = true
        steps, (again, *results) = self.graph(body, names.new_child(inner), depth + 1)
        count, running = len(initial), self.fresh("running")
        if len(carried) != count or not count <= len(results) >= len(outputs):
            raise MalformedError("a loop and its body differ in their numbers of values")
        scans = {self.fresh("scan"): x for x in zip(results[count:], outputs[count:], strict=False)}

        def test(flag: str) -> list[Step]:
            conditions = [operation(origin, "Less", [trip, limit], [running])] if limit else []
            both = operation(origin, "And", [running if limit else true, flag], [running])
            return [*conditions, both]

        steps += [operation(origin, "SequenceInsert", [s, x], [s]) for s, (x, _) in scans.items()]
        # All at once: one result may be another's old value, or the trip's number.
        steps.append(
            Move(origin, (*carried, flag := self.fresh("again")), (*results[:count], again))
        )
        steps += [operation(origin, "Add", [trip, one], [trip]), *test(flag)]
        return [
            Move(origin, (trip, *carried), (zero, *initial)),
            *(operation(origin, "SequenceEmpty", [], [scan]) for scan in scans),
            *test(condition or true),
            Loop(origin, running, steps),
            Move(origin, tuple(outputs[:count]), tuple(carried[: len(outputs)])),
            *(
                operation(origin, "ConcatFromSequence", [scan], [x], axis=0, new_axis=1)
                for scan, (_, x) in scans.items()
            ),
        ]


def _by_field(names: Sequence[str], fields: Sequence[Field | None]) -> dict[str, list[str]] | None:
    """A list of tensors takes all the rest. None if there are too many."""
    found: dict[str, list[str]] = {}
    for index, (name, field) in enumerate(zip(names, fields, strict=False)):
        if field and field.type == "Tensors":
            return found | {field.name: list(names[index:])}
        if field and name:
            found[field.name] = [name]
    return None if any(names[len(fields) :]) else found


def operation(
    origin: Origin, name: str, inputs: Sequence[str], outputs: Sequence[str], /, **given: object
) -> Step:
    if (schema := _SCHEMAS.get(name)) is None or schema.onnx is None:
        return Unsupported(origin)
    fields = {field.name: field for field in schema.arguments}
    slots = _by_field(inputs, [fields.get(name) for name in schema.onnx.operands])
    if slots is None or (results := _by_field(outputs, schema.results)) is None:
        return Unsupported(origin, f"with {len(inputs)} inputs and {len(outputs)} outputs")
    operands: Mapping[str, Variable | list[Variable]] = {
        key: list(map(Variable, names)) if fields[key].type == "Tensors" else Variable(*names)
        for key, names in slots.items()
    }
    counted: dict[str, object] = {"num_outputs": len(outputs)} if "num_outputs" in fields else {}
    attributes = counted | {key: _for_field(fields.get(key), x) for key, x in given.items()}
    return match_operator(origin, schema, schema.onnx, attributes, operands, results)


def _opset(model: Any, label: str) -> int:
    versions = [entry.version for entry in model.opsets if entry.domain in _OWN_DOMAINS]
    if not versions or not model.HasField("graph"):
        raise MalformedError("it names no opset" if model.HasField("graph") else "it has no graph")
    if versions[0] not in OPSETS:
        raise UnsupportedError(
            f"{label} has ONNX's opset {versions[0]}, but Outboard reads {OPSETS[0]} to "
            f"{OPSETS[-1]}. Export it with one of those, or use onnx.version_converter."
        )
    return int(versions[0])


def read_onnx(files: ModelFiles, data: bytes) -> OperatorGraph:
    model = message_class("Model", "onnx").FromString(data)
    reader = _Reader(files, opset := _opset(model, files.label))
    # Older files list their weights among the inputs too.
    stored = {tensor.name for tensor in model.graph.initializers}
    fed = [info for info in model.graph.inputs if info.name not in stored]
    for info in fed:
        if info.type.HasField("tensor") and not info.type.tensor.HasField("shape"):
            raise UnsupportedError(
                f"{files.label}: input {text(info.name)!r} has no shape, and Outboard needs its "
                "rank. Export the model with a shape, in which any size may vary."
            )
    inputs = [Port(text(info.name), reader.fresh(text(info.name))) for info in fed]
    steps, results = reader.graph(model.graph, ChainMap({x.name: x.variable for x in inputs}), 0)
    outputs = list(map(Port, (text(info.name) for info in model.graph.outputs), results))
    ports = zip((*outputs, *inputs), (*model.graph.outputs, *fed), strict=True)
    declarations = {port.variable: _declaration(info) for port, info in ports}
    if files.is_top_class_only and outputs:
        best = [Port(name, reader.fresh(name)) for name in TOP_CLASS]
        origin = Origin("TopK", best[0].variable, source=files.graph.name)
        steps.append(operation(origin, "TopK", results[:1], [x.variable for x in best], k=1))
        outputs = best
    small = (name for name, (_, x) in reader.parameters.items() if x.size <= _LARGEST_CONSTANT)
    return OperatorGraph(
        *(files.label, "onnx", NEWEST, inputs, outputs, reader.parameters, declarations, steps),
        opset=opset,
        constants=frozenset(small),
        metadata={text(entry.key): text(entry.value) for entry in model.metadata},
    )
