"""Reads the protobuf format of Paddle 1.8 to 2.6."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from outboard.formats.custom import Supplied, match_slots
from outboard.formats.dtypes import DTYPES
from outboard.formats.limits import DEEPEST_NESTING, MalformedError
from outboard.formats.locate import ModelFiles
from outboard.formats.matching import LEGACY_SCHEMAS, match_operator
from outboard.formats.operator_graph import (
    Block,
    Branch,
    Declaration,
    Loop,
    OperatorGraph,
    Port,
    Step,
    Unsupported,
    Variable,
    select_input,
    select_output,
)
from outboard.formats.parameters import read_parameters, scales_in
from outboard.formats.protos import message_class
from outboard.ir import Origin
from outboard.ops.schema import Version

_Slots = dict[str, list[str]]

_DENSE, _ARRAY = 7, 13  # Kinds of variable.
_LAST_LEGACY_RELEASE = (2, 6)
# The field that holds an attribute, by the attribute's type code.
_PAYLOADS = (
    *("int", "float", "string", "ints", "floats", "strings", "bool", "bools", "block"),
    *("long", "blocks", "longs", "doubles", "var", "vars", "double", "scalar", "scalars"),
)
_SCALAR_PAYLOADS = {1: "bool", 2: "long", 3: "double"}
_COMPLEX_SCALAR = 4


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _attribute(attr: Any) -> object:
    if not 0 <= attr.type < len(_PAYLOADS):
        raise MalformedError(f"attribute {_text(attr.name)!r} has the unknown type {attr.type}")
    payload = _PAYLOADS[attr.type]

    def decode(item: Any) -> object:
        if payload.startswith("var"):
            return Variable(_text(item))
        if payload.startswith("scalar") and item.type == _COMPLEX_SCALAR:
            return complex(item.complex.real, item.complex.imag)
        if payload.startswith("scalar"):
            return getattr(item, _SCALAR_PAYLOADS[item.type])
        return _text(item) if isinstance(item, bytes) else item

    value = getattr(attr, payload)
    return list(map(decode, value)) if payload.endswith("s") else decode(value)


def _slots(slots: Iterable[Any]) -> _Slots:
    return {_text(s.name): list(map(_text, s.variables)) for s in slots if s.variables}


def _writer(number: int) -> Version:
    # Development builds write 0, and Paddle 3 can still write this format.
    return (number // 1_000_000, number // 1000 % 1000) if number > 0 else _LAST_LEGACY_RELEASE


class _Reader:
    def __init__(self, program: Any, source: str, supplied: Supplied) -> None:
        self._blocks, self._source, self._supplied = program.blocks, source, supplied
        self._entered: set[int] = set()
        # The block that is the first to declare each variable.
        self._homes = {
            _text(var.name): index
            for index, block in reversed(list(enumerate(self._blocks)))
            for var in block.vars
        }
        self._positions = itertools.count()
        self.ports: dict[str, dict[int, Port]] = {"feed": {}, "fetch": {}}

    def block(self, index: int, depth: int = 0) -> Block:
        if index in self._entered or not 0 <= index < len(self._blocks):
            raise MalformedError(f"block {index} is missing or is used twice")
        if depth > DEEPEST_NESTING:
            raise MalformedError(f"its blocks nest more than {DEEPEST_NESTING} deep")
        self._entered.add(index)
        steps: list[Step] = []
        for op in self._blocks[index].ops:
            if op.type == b"pylayer":  # Its first block is the forward pass.
                (blocks,) = (attr.blocks for attr in op.attrs if attr.name == b"blocks")
                next(self._positions)
                steps += self.block(blocks[0], depth + 1)
            elif step := self._step(op, depth):
                steps.append(step)
        return steps

    def _step(self, op: Any, depth: int) -> Step | None:
        name, inputs, outputs = _text(op.type), _slots(op.inputs), _slots(op.outputs)
        attrs: dict[str, Any] = {
            _text(attr.name): _attribute(attr) for attr in op.attrs if attr.name != b"op_callstack"
        }
        position = next(self._positions)
        if name in self.ports:
            (variable,) = outputs["Out"] if name == "feed" else inputs["X"]
            self.ports[name][int(attrs["col"])] = Port(variable, variable)
            return None
        if name in self._supplied:
            origin = Origin(
                name, next(itertools.chain(*outputs.values()), ""), position, self._source
            )
            return match_slots(origin, *self._supplied[name], inputs, attrs, outputs)
        schema = LEGACY_SCHEMAS.get(name)
        if schema is None or schema.legacy is None:
            origin = Origin(name, "", position, self._source)
            return self._control(origin, inputs, outputs, attrs, depth)
        sources = schema.legacy.sources
        if name == "write_to_array":
            inputs["Out"] = outputs["Out"]  # The array that it adds to is listed as a result only.
        results = {
            field.name: [v for slot in sources[field.name] for v in outputs.get(slot, ())]
            for field in schema.results
        }
        first = next((names[0] for names in results.values() if names), "")
        given = attrs | {slot: list(map(Variable, names)) for slot, names in inputs.items()}
        origin = Origin(name, first, position, self._source)
        return match_operator(origin, schema, schema.legacy, given, {}, results)

    def _control(
        self, origin: Origin, inputs: _Slots, outputs: _Slots, attrs: dict[str, Any], depth: int
    ) -> Step:
        match origin.operator:
            case "select_input":
                return select_input(origin, inputs["Mask"][0], inputs["X"], outputs["Out"][0])
            case "select_output":
                return select_output(origin, inputs["Mask"][0], inputs["X"][0], outputs["Out"])
            case "conditional_block" | "conditional_block_infer":
                body = self.block(attrs["sub_block"], depth + 1)
                if not attrs.get("is_scalar_condition"):
                    return Unsupported(origin, "with is_scalar_condition=False")
                return Branch(origin, inputs["Cond"][0], body)
            case "while":
                outside = set(self._entered)
                body = self.block(attrs["sub_block"], depth + 1)
                inside = self._entered - outside
                own = frozenset(name for name, home in self._homes.items() if home in inside)
                return Loop(origin, inputs["Condition"][0], body, own)
        return Unsupported(origin, is_custom=None)


def _variables(program: Any) -> tuple[dict[str, Declaration], dict[str, Declaration]]:
    """All of them, and those that are stored."""
    declarations: dict[str, Declaration] = {}
    persistent: dict[str, Declaration] = {}
    for var in (var for block in program.blocks for var in block.vars):
        if var.type.kind in (_DENSE, _ARRAY):
            is_array = var.type.kind == _ARRAY
            tensor = (var.type.array if is_array else var.type.dense).tensor
            declared = Declaration(DTYPES.get(tensor.dtype), tuple(tensor.dims), is_array)
            declarations.setdefault(_text(var.name), declared)
            if var.persistable and not is_array:
                persistent.setdefault(_text(var.name), declared)
    return declarations, persistent


def _stored_by(data: bytes) -> dict[str, Declaration]:
    return _variables(message_class("Program").FromString(data))[1]


def read_legacy(files: ModelFiles, data: bytes, supplied: Supplied) -> OperatorGraph:
    program = message_class("Program").FromString(data)
    declarations, persistent = _variables(program)
    reader = _Reader(program, files.graph.name, supplied)
    steps = reader.block(0)
    inputs, outputs = ([ports[col] for col in sorted(ports)] for ports in reader.ports.values())
    arrays = read_parameters(files, persistent, scales_in(steps), _stored_by) if outputs else {}
    parameters = {name: (name, array) for name, array in arrays.items()}
    writer = _writer(program.version.number)
    return OperatorGraph(
        files.label, "legacy", writer, inputs, outputs, parameters, declarations, steps
    )
