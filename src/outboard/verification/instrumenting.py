"""Edits a graph file so that Paddle fetches each probe's value after the model's own outputs."""

from __future__ import annotations

import copy
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from outboard.errors import UnsupportedError
from outboard.formats.protos import message_class
from outboard.verification.probes import Probe

_Json = dict[str, Any]


def _by_position(probes: Sequence[Probe]) -> dict[int | None, list[Probe]]:
    found = defaultdict(list)
    for probe in probes:
        found[probe.origin.position].append(probe)
    return found


def _undeclared(probe: Probe) -> UnsupportedError:
    return UnsupportedError(f"{probe.origin}: {probe.variable!r} is not declared at the top level.")


def _legacy_extent(program: Any, op: Any) -> int:
    """How many positions an operator takes up, with those inside it."""
    blocks = (program.blocks[attr.block] for attr in op.attrs if attr.name == b"sub_block")
    return 1 + sum(_legacy_extent(program, inner) for block in blocks for inner in block.ops)


def instrument_legacy(data: bytes, probes: Sequence[Probe]) -> bytes:
    """Protobuf keeps the fields that Outboard's messages do not declare."""
    program = message_class("Program").FromString(data)
    block, wanted, position = program.blocks[0], _by_position(probes), 0
    declared = {var.name: var for var in block.vars}
    ops = list(map(copy.deepcopy, block.ops))
    del block.ops[:]
    for op in ops:
        block.ops.append(op)
        for probe in wanted[position]:
            source, target = probe.variable.encode(), probe.copy.encode()
            if source not in declared:
                raise _undeclared(probe)
            block.vars.add(name=target, type=declared[source].type)
            assign = block.ops.add(type=b"assign")
            assign.inputs.add(name=b"X", variables=[source])
            assign.outputs.add(name=b"Out", variables=[target])
        position += _legacy_extent(program, op)
    fetches = [op for op in ops if op.type == b"fetch"]
    for column, probe in enumerate(probes, len(fetches)):
        fetch = block.ops.add(type=b"fetch", outputs=fetches[0].outputs)
        fetch.inputs.add(name=b"X", variables=[probe.copy.encode()])
        fetch.attrs.add(name=b"col", type=0, int=column)
    return bytes(program.SerializeToString())


def _with_inner(op: _Json) -> Iterator[_Json]:
    """An operator and those inside it: one for each position."""
    yield op
    for block in (block for region in op.get("regions", ()) for block in region["blocks"]):
        for inner in block["ops"]:
            if inner["#"] != "2.yield":
                yield from _with_inner(inner)


def _results(op: _Json) -> list[_Json]:
    return [op["O"]] if op["#"] == "p" else list(op.get("O", ()))


def _attribute(name: str, kind: str, value: object) -> _Json:
    return {"N": name, "AT": {"#": f"0.a_{kind}", "D": value}}


class _PirWriter:
    def __init__(self, ops: Sequence[_Json]) -> None:
        used = (value["%"] for op in ops for inner in _with_inner(op) for value in _results(inner))
        self._numbers = itertools.count(max(used) + 1)
        # The file's value behind each variable of the operator graph.
        self._values: dict[str, _Json] = {}
        self.ops: list[_Json] = []

    def keep(self, op: _Json) -> None:
        self.ops.append(op)
        self._values.update((f"%{value['%']}", value) for value in _results(op))
        if op["#"] == "1.while":  # The reader calls a loop's results by its body's arguments.
            names = (f"%{argument['#']}" for argument in op["regions"][0]["blocks"][0]["args"])
            self._values.update(zip(names, _results(op), strict=True))

    def add(self, name: str, operand: _Json, type: _Json, *attributes: _Json) -> _Json:
        result = {"%": next(self._numbers), "TT": type}
        operands = [{"%": operand["%"]}]
        self.ops.append({"#": name, "A": attributes, "I": operands, "O": [result], "OA": []})
        return result

    def copy(self, probe: Probe) -> _Json:
        name, _, part = probe.variable.partition(".")
        if name not in self._values:
            raise _undeclared(probe)
        value = self._values[name]
        if part:
            index = int(part)
            type = value["TT"]["D"][index]
            value = self.add("0.slice", value, type, _attribute("index", "i32", index))
        return self.add("1.assign", value, value["TT"])


def instrument_pir(data: bytes, probes: Sequence[Probe]) -> bytes:
    document = json.loads(data)
    block = document["program"]["regions"][0]["blocks"][0]
    writer, wanted, position = _PirWriter(block["ops"]), _by_position(probes), 0
    copies = {}
    for op in block["ops"]:
        writer.keep(op)
        copies.update({probe: writer.copy(probe) for probe in wanted[position]})
        position += len(list(_with_inner(op)))
    for column, probe in enumerate(probes, sum(op["#"] == "1.fetch" for op in block["ops"])):
        attributes = _attribute("name", "str", probe.copy), _attribute("col", "i32", column)
        writer.add("1.fetch", copies[probe], copies[probe]["TT"], *attributes)
    block["ops"] = writer.ops
    return json.dumps(document).encode()
