"""Reads the JSON format of Paddle 3."""

from __future__ import annotations

import itertools
import json
import math
from typing import Any

from outboard.errors import ModelFileError, UnsupportedError
from outboard.formats.custom import Supplied, match_custom
from outboard.formats.dtypes import DTYPES
from outboard.formats.limits import DEEPEST_NESTING, MalformedError
from outboard.formats.locate import ModelFiles
from outboard.formats.matching import PIR_SCHEMAS, match_operator
from outboard.formats.operator_graph import (
    Branch,
    CustomOperation,
    Declaration,
    Loop,
    Move,
    OperatorGraph,
    Port,
    Step,
    Unsupported,
    Variable,
    select_input,
    select_output,
)
from outboard.formats.parameters import read_parameters, scales_in
from outboard.ir import Origin
from outboard.ops.schema import NEWEST

# The release that writes each version of the format. Development builds write 0.
_WRITERS = {0: NEWEST, 1: (3, 0), 2: (3, 1), 3: (3, 2), 4: (3, 3)}
_NON_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
_DIALECTS = {"0": "builtin.", "1": "", "2": "cf.", "3": "custom_op."}


def _attribute(tagged: dict[str, Any]) -> Any:
    if "VD" in tagged:
        return _NON_FINITE[tagged["VD"]]
    data = tagged.get("D")
    if tagged["#"] == "0.a_array":
        return [_attribute(item) for item in tagged["D"]]
    if tagged["#"] in ("0.a_c64", "0.a_c128"):
        return complex(*tagged["D"])
    return tagged["D"][1] if tagged["#"] == "1.a_scalar" else data


def _attributes(op: dict[str, Any], key: str) -> dict[str, Any]:
    return {str(attr["N"]): _attribute(attr["AT"]) for attr in op.get(key, ())}


def _name(number: object) -> str:
    return f"%{number}"


class _Reader:
    def __init__(self, source: str, supplied: Supplied) -> None:
        self._source, self._supplied = source, supplied
        self._positions = itertools.count()
        # A vector is only a list of other values, so it leaves no trace in the operator graph.
        self._vectors: dict[str, list[str]] = {}
        self._aliases: dict[str, str] = {}
        self.declarations: dict[str, Declaration] = {}
        self.parameters: dict[str, str] = {}
        self.inputs: list[Port] = []
        self.outputs: dict[int, Port] = {}

    def stored(self) -> dict[str, Declaration]:
        return {name: self.declarations[variable] for variable, name in self.parameters.items()}

    def _declare(self, name: str, type: dict[str, Any]) -> str:
        if type["#"] == "0.t_vec":
            parts = enumerate(type["D"])
            self._vectors[name] = [self._declare(f"{name}.{i}", part) for i, part in parts]
        elif (is_array := type["#"] == "1.t_dense_tensor_array") or type["#"] == "0.t_dtensor":
            element, shape = type["D"][:2]
            dtype = DTYPES.get(element["#"])
            self.declarations[name] = Declaration(dtype, tuple(map(int, shape)), is_array)
        return name

    def region(self, region: Any, depth: int) -> tuple[tuple[str, ...], list[Step], list[str]]:
        """A region's arguments, its steps, and what it yields."""
        if depth > DEEPEST_NESTING:
            raise MalformedError(f"its regions nest more than {DEEPEST_NESTING} deep")
        steps: list[Step] = []
        if not region["blocks"]:
            return (), steps, []
        (block,) = region["blocks"]
        arguments = tuple(self._declare(_name(arg["#"]), arg["TT"]) for arg in block["args"])
        for op in block["ops"]:
            if op["#"] == "2.yield":
                return arguments, steps, self._operands(op)
            steps += self._steps(op, depth)
        return arguments, steps, []

    def _operands(self, op: dict[str, Any]) -> list[str]:
        names = (_name(operand["%"]) for operand in op.get("I", ()))
        return [self._aliases.get(name, name) for name in names]

    def _steps(self, op: dict[str, Any], depth: int) -> list[Step]:
        position = next(self._positions)
        if op["#"] == "p":
            variable = self._declare(_name(op["O"]["%"]), op["O"]["TT"])
            # The first flag is `persistable`. Without it, as on dropout's state, nothing is stored.
            if (op.get("OA") or [1])[0]:
                self.parameters[variable] = str(op["A"][3])
            return []
        dialect, _, short = op["#"].partition(".")
        name = _DIALECTS.get(dialect, f"{dialect}.") + short
        operands, attrs = self._operands(op), _attributes(op, "A")
        results = [self._declare(_name(out["%"]), out["TT"]) for out in op.get("O", ())]
        origin = Origin(name, results[0] if results else "", position, self._source)
        match name:
            case "data" | "feed":
                if any(_attributes(op, "OA").get("persistable", ())):
                    self.parameters[results[0]] = str(attrs["name"])
                else:
                    self.inputs.append(Port(str(attrs["name"]), results[0]))
            case "fetch":
                self.outputs[int(attrs["col"])] = Port(str(attrs["name"]), operands[0])
            case "builtin.shadow_output":
                pass  # It only names a value.
            case "builtin.combine":
                self._vectors[results[0]] = operands
            case "builtin.split":
                self._aliases.update(zip(results, self._vectors[operands[0]], strict=True))
            case "builtin.slice":
                self._aliases[results[0]] = self._vectors[operands[0]][attrs["index"]]
            case "if":
                arms = [self.region(region, depth + 1) for region in op["regions"]]
                then, otherwise = ([*s, _move(origin, results, yields)] for _, s, yields in arms)
                return [Branch(origin, operands[0], then, otherwise)]
            case "while":
                arguments, body, yields = self.region(op["regions"][0], depth + 1)
                state = [condition := f"%while{position}", *arguments]
                loop = Loop(origin, condition, [*body, _move(origin, state, yields)])
                self._aliases.update(zip(results, arguments, strict=True))
                return [_move(origin, state, operands), loop]
            case "pylayer":
                arguments, body, yields = self.region(op["regions"][0], depth + 1)
                # Any further values are those that the backward pass would read.
                given = _move(origin, list(arguments), operands[: len(arguments)])
                return [given, *body, _move(origin, results, yields[: len(results)])]
            case "select_input":
                return [select_input(origin, operands[0], operands[1:], results[0])]
            case "select_output":
                return [select_output(origin, operands[0], operands[1], results)]
            case _ if dialect == "3":
                return [self._custom(origin, short, operands, attrs, results)]
            case _:
                return [self._operation(origin, operands, attrs, results)]
        return []

    def _custom(
        self,
        origin: Origin,
        name: str,
        operands: list[str],
        attrs: dict[str, Any],
        results: list[str],
    ) -> Step:
        found = self._supplied.get(name) or self._supplied.get(name.removesuffix("_"))
        if found is None:
            return Unsupported(origin, is_custom=True)
        inputs, outputs = (list(map(self._tensors, side)) for side in (operands, results))
        step = match_custom(origin, *found, inputs, attrs, outputs)
        if isinstance(step, CustomOperation):
            for output, source in step.operator.overwritten.items():
                self._aliases[results[output]] = operands[source]
        return step

    def _tensors(self, value: str) -> list[str]:
        """The tensors that a value stands for. An absent one has no type."""
        return self._vectors.get(value, [value] if value in self.declarations else [])

    def _operation(
        self, origin: Origin, operands: list[str], attrs: dict[str, Any], results: list[str]
    ) -> Step:
        name = origin.operator
        schema = PIR_SCHEMAS.get(name) or PIR_SCHEMAS.get(name.removesuffix("_"))
        if schema is None or schema.pir is None:
            return Unsupported(origin)
        if any(operand != _name(0) for operand in operands[len(schema.pir.operands) :]):
            return Unsupported(origin, f"with {len(operands)} operands")
        given: dict[str, Variable | list[Variable]] = {
            field: list(map(Variable, self._vectors[v])) if v in self._vectors else Variable(v)
            for field, v in zip(schema.pir.operands, operands, strict=False)
            if v != _name(0)
        }
        order = schema.pir.results or [field.name for field in schema.results]
        named = {
            field: self._vectors.get(result, [result])
            for field, result in zip(order, results, strict=False)
            if field != "_"
        }
        in_place = schema.pir.in_place if name.endswith("_") or name == "array_pop" else None
        target = None if in_place is None else operands[in_place]
        if target and results:
            # Both names now stand for one tensor, so a later write to either changes both.
            self._aliases[results[0]] = target
        return match_operator(origin, schema, schema.pir, attrs, given, named, target)


def _move(origin: Origin, targets: list[str], sources: list[str]) -> Move:
    if len(targets) != len(sources):
        raise MalformedError(f"{origin.operator} has {len(targets)} values and {len(sources)}")
    return Move(origin, tuple(targets), tuple(sources))


def _parse(files: ModelFiles, data: bytes, supplied: Supplied) -> tuple[int, _Reader, list[Step]]:
    document = json.loads(data)
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise ModelFileError(
            f"{files.label} is JSON, but not a Paddle graph. Give the model's folder."
        )
    if type(version := header["version"]) is not int:
        raise MalformedError(f"its version, {version!r:.20}, is not a whole number")
    if version not in _WRITERS:
        raise UnsupportedError(
            f"{files.label} is in version {version!r:.20} of Paddle's format; Outboard reads 1 to "
            f"{max(_WRITERS)}. Upgrade Outboard, or export with Paddle 3.0 to 3.3."
        )
    reader = _Reader(files.graph.name, supplied)
    _, steps, _ = reader.region(document["program"]["regions"][0], 0)
    return version, reader, steps


def read_pir(files: ModelFiles, data: bytes, supplied: Supplied) -> OperatorGraph:
    version, reader, steps = _parse(files, data, supplied)
    scales = {reader.parameters[v] for v in scales_in(steps) if v in reader.parameters}
    arrays = read_parameters(
        files, reader.stored(), scales, lambda other: _parse(files, other, {})[1].stored()
    )
    return OperatorGraph(
        files.label,
        f"PIR version {version}",
        _WRITERS[version],
        reader.inputs,
        [reader.outputs[column] for column in sorted(reader.outputs)],
        {variable: (name, arrays[name]) for variable, name in reader.parameters.items()},
        reader.declarations,
        steps,
    )
