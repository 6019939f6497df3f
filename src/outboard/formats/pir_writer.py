"""Writes operators in the JSON format of Paddle 3.3."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from outboard.formats.dtypes import DTYPES
from outboard.ir.listing import Argument, Attribute, Block, Device, Listing, Operator, Variable

# Paddle skips keys that it does not know. This one tells an export from a model of other origin.
SIGNATURE = b'{"base_code":{"producer":"outboard",'
# Not trainable: constants are kept as parameters too.
_HEADER = {"producer": "outboard", "magic": "pir", "trainable": False, "version": 4}
_ELEMENTS = {dtype: tag for tag, dtype in DTYPES.items() if str(tag).startswith("0.t_")}
_PLACES = {Device.ANY: 0, Device.CPU: 1}

Json = dict[str, Any]


def _tagged(tag: str, data: object) -> Json:
    return {"#": tag, "D": data}


def _attribute(value: Attribute) -> Json:
    match value:
        case bool() | str():
            return _tagged(f"0.a_{type(value).__name__}", value)
        case Device():
            return _tagged("1.a_place", [_PLACES[value], 0, ""])
        case tuple():
            return _tagged("1.a_intarray", value)
        case np.dtype():
            return _tagged("1.a_dtype", value.name)
        case np.ndarray():
            return _tagged("0.a_array", [_attribute(item) for item in value])
    return _tagged(f"0.a_{value.dtype.kind}{8 * value.dtype.itemsize}", value.item())


def _attributes(attributes: Mapping[str, Attribute]) -> list[Json]:
    return [{"N": name, "AT": _attribute(value)} for name, value in attributes.items()]


def _type(argument: Argument) -> Json:
    if isinstance(argument, tuple):
        return _tagged("0.t_vec", [_type(part) for part in argument])
    element = {"#": _ELEMENTS[argument.dtype]}
    return _tagged("0.t_dtensor", [element, argument.shape, "NCHW", [], 0])


class _Writer:
    def __init__(self) -> None:
        self._ids: dict[Argument, int] = {}
        self._results, self._arguments = itertools.count(1), itertools.count(-1, -1)
        self._regions = itertools.count()

    def _result(self, argument: Argument) -> Json:
        self._ids[argument] = next(self._results)
        return {"%": self._ids[argument], "TT": _type(argument)}

    def _op(
        self,
        name: str,
        operands: Iterable[Argument],
        results: Iterable[Argument],
        attributes: Mapping[str, Attribute],
    ) -> Json:
        return {
            "#": name,
            "A": _attributes(attributes),
            "I": [{"%": self._ids[operand]} for operand in operands],
            "O": [self._result(result) for result in results],
        }

    def _ops(self, operators: Iterable[Operator]) -> list[Json]:
        ops = []
        for op in operators:
            packed = dict.fromkeys(x for x in op.operands if isinstance(x, tuple))
            ops += [self._op("0.combine", parts, [parts], {}) for parts in packed]
            ops.append(self._op(f"1.{op.name}", op.operands, op.results, op.attributes))
            if op.blocks:
                ops[-1]["regions"] = [self._nested(block) for block in op.blocks]
        return ops

    def _nested(self, block: Block) -> Json:
        number = next(self._regions)
        self._ids.update((x, next(self._arguments)) for x in block.inputs)
        arguments = [{"#": self._ids[x], "TT": _type(x)} for x in block.inputs]
        ops = [*self._ops(block.operators), self._op("2.yield", block.outputs, (), {})]
        return _region(number, arguments, ops)

    def program(self, listing: Listing) -> Json:
        number, body, ops = next(self._regions), listing.body, list[Json]()
        for parameter in listing.parameters:
            # The flags say distributed, parameter, clipped; and persistable, constant, trainable.
            flags = {"A": [0, 1, 1, parameter.name], "OA": [1, 1, 0], "DA": [], "QA": []}
            ops.append({"#": "p", "O": self._result(parameter.variable), **flags})
        for name, x in zip(listing.input_names, body.inputs, strict=True):
            declared: dict[str, Attribute] = {"name": name, "shape": x.shape, "dtype": x.dtype}
            ops += self._ops([Operator("data", (), (x,), declared | {"place": Device.ANY})])
        ops += self._ops(body.operators)
        for column, (name, x) in enumerate(zip(listing.output_names, body.outputs, strict=True)):
            port: dict[str, Attribute] = {"name": name, "col": np.int32(column)}
            ops += self._ops([Operator("fetch", (x,), (Variable(x.dtype, x.shape),), port)])
        return {"regions": [_region(number, [], ops)]}


def _region(number: int, arguments: list[Json], ops: list[Json]) -> Json:
    block = {"#": f"block_{number}", "args": arguments, "ops": ops}
    return {"#": f"region_{number}", "blocks": [block]}


def graph_bytes(listing: Listing) -> bytes:
    document = {"base_code": _HEADER, "program": _Writer().program(listing)}
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
