"""Matches an operator as a file spells it to its schema. Every attribute must be accounted for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from outboard.formats.dtypes import dtype_from_file
from outboard.formats.operator_graph import Operation, Unsupported, Variable
from outboard.ir import Origin
from outboard.ops.records import IGNORED_EVERYWHERE, SCHEMAS
from outboard.ops.schema import Field, Schema, Spelling

LEGACY_SCHEMAS = {name: s for s in SCHEMAS if s.legacy for name in s.legacy.names}
PIR_SCHEMAS = {name: s for s in SCHEMAS if s.pir for name in s.pir.names}


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, list | str) and not value)


def _parse_number(text: str) -> float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _decode(field: Field, value: Any) -> object:
    if field.type == "dtype":
        return dtype_from_file(value)
    if isinstance(value, str) and field.type in ("number", "float"):
        return _parse_number(value) if value else None
    if isinstance(value, list) and not field.type.endswith("s"):
        return value[0] if len(value) == 1 else value or None
    return value


def _same(value: object, accepted: object) -> bool:
    if isinstance(value, float) and isinstance(accepted, float):
        return bool(np.float32(value) == np.float32(accepted))
    return (tuple(value) if isinstance(value, list) else value) == accepted


def _refusal(schema: Schema, spelling: Spelling, given: Mapping[str, object]) -> str | None:
    used = {source for f in schema.arguments for source in spelling.sources.get(f.name, ())}
    for name, value in given.items():
        if name in used or name in schema.ignored:
            continue
        if name in schema.fixed:
            if not any(_same(value, accepted) for accepted in schema.fixed[name]):
                return f"with {name}={value!r:.40}"
        elif not is_annotation(name):
            return f"with {name}={value!r:.40}"
    return None


def is_annotation(name: str) -> bool:
    """Whether an attribute is one that Paddle or its tools add to any operator, to no effect."""
    return name in IGNORED_EVERYWHERE or _is_calibration(name)


def _is_calibration(name: str) -> bool:
    """Quantisation tools note each tensor's range as `<Slot><index>_threshold`."""
    stem = name.removesuffix("_threshold")
    return stem != name and stem[:1].isupper() and stem[-1:].isdigit()


def match_operator(
    origin: Origin,
    schema: Schema,
    spelling: Spelling,
    given: Mapping[str, object],
    operands: Mapping[str, Variable | list[Variable]],
    results: Mapping[str, Sequence[str]],
    overwrites: str | None = None,
) -> Operation | Unsupported:
    """`given` holds slots and attributes by the file's names; `operands` go by field name."""
    if reason := _refusal(schema, spelling, given):
        return Unsupported(origin, reason)
    arguments: dict[str, object] = {}
    for field in schema.arguments:
        found = [given[name] for name in spelling.sources.get(field.name, ()) if name in given]
        found = [operands[field.name], *found] if field.name in operands else found
        fallback = found[-1] if found else spelling.defaults.get(field.name)
        value = next((value for value in found if not _is_empty(value)), fallback)
        try:
            decoded = None if value is None else _decode(field, value)
        except ValueError:
            return Unsupported(origin, f"with {field.name}={value!r:.40}")
        if decoded is not None:
            arguments[field.name] = decoded
    named = {field: tuple(names) for field, names in results.items() if names}
    return Operation(origin, schema, arguments, named, overwrites)
