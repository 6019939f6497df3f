"""Checks the YAML entries and turns them into frozen records."""

from __future__ import annotations

import keyword
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opgen.source import Table, read_entries

# For each type: how a record holds it, and what a builder function takes.
TENSOR_TYPES = {
    "Tensor": ("Value", "TensorLike"),
    "Tensors": ("tuple[Value, ...]", "Sequence[TensorLike]"),
    "Array": ("TensorArray", "TensorArray"),
    "Complex": ("Complex", "Complex"),
}
ATTRIBUTE_TYPES = {
    "bool": ("bool", "bool"),
    "int": ("int", "int"),
    "float": ("float", "float"),
    "number": ("Number", "Number"),
    "str": ("str", "str"),
    "dtype": ("DType", "DTypeLike"),
    "ints": ("tuple[int, ...]", "int | Sequence[int]"),
    "floats": ("tuple[float, ...]", "float | Sequence[float]"),
    "strs": ("tuple[str, ...]", "Sequence[str]"),
    "numbers": ("tuple[Number, ...]", "Sequence[Number]"),
}
OR_TENSOR_TYPES = {
    "int": ("Dim", "SizeLike"),
    "ints": ("Shape", "SizesLike"),
    "float": ("float | Value", "float | Value"),
    "number": ("Number | Value", "Number | Value"),
    "floats": ("tuple[float | Value, ...]", "float | Value | Sequence[float | Value]"),
}
_SHARED_KEYS = ("operands", "attrs", "results", "legacy", "pir", "ignored", "fixed", "notes")
_MODULES_OF_OPS = ("arguments", "compounds", "definitions", "dispatch", "onnx", "records", "schema")
_ONNX_KEYS = (
    "operands",
    "attrs",
    "results",
    "inputs",
    "or_attributes",
    "ignored",
    "fixed",
    "notes",
)
_DEFAULT_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (float,),
    "number": (bool, int, float),
    "str": (str,),
    "dtype": (str,),
}


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    optional: bool = False
    default: Any = None
    or_tensor: bool | str = False
    choices: tuple[Any, ...] = ()

    @property
    def required(self) -> bool:
        return self.default is None and not self.optional


@dataclass(frozen=True)
class Spelling:
    names: tuple[str, ...]
    sources: dict[str, tuple[str, ...]]
    defaults: dict[str, Any] = field(default_factory=dict)
    operands: tuple[str, ...] = ()
    in_place: int | None = 0
    results: tuple[str, ...] = ()


@dataclass(frozen=True)
class Family:
    name: str
    module: str
    entry: Table
    arguments: tuple[Field, ...]


@dataclass(frozen=True)
class Operator:
    name: str
    module: str
    family: Family | None
    doc: str
    notes: str
    arguments: tuple[Field, ...]
    results: tuple[Field, ...]
    legacy: Spelling | None
    pir: Spelling | None
    ignored: dict[str, str]
    fixed: dict[str, tuple[Any, ...]]
    act: bool
    onnx: Spelling | None = None

    @property
    def record(self) -> str:
        return self.name if self.onnx else camel_case(self.name)


@dataclass
class Catalogue:
    is_onnx: bool = False
    titles: dict[str, str] = field(default_factory=dict)
    families: dict[str, Family] = field(default_factory=dict)
    operators: list[Operator] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)

    @property
    def package(self) -> str:
        return "onnx" if self.is_onnx else "records"


def camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


def _check_name(table: Table, name: Any, key: str) -> None:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise table.fault(f"{name!r} cannot be a name in Python", key)


def _field(table: Table, name: str, types: dict[str, Any]) -> Field:
    _check_name(table, name, name)
    entry = table[name]
    if not isinstance(entry, Table):
        entry = Table(table.file, table.lines.get(name, table.line))
        entry["type"] = table[name]
    entry.allow(["type"] if types is TENSOR_TYPES else ["type", "default", "or_tensor", "choices"])
    written = str(entry.get("type"))
    if (kind := written.removeprefix("optional ")) not in types:
        raise entry.fault(f"unknown type {written!r}; choose from {', '.join(types)}")
    default, or_tensor = entry.get("default"), entry.get("or_tensor", False)
    if or_tensor not in (False, True, "constant") or (or_tensor and kind not in OR_TENSOR_TYPES):
        raise entry.fault(f"or_tensor cannot be {or_tensor!r} for {kind}", "or_tensor")
    if default is not None:
        is_list, element = kind not in _DEFAULT_TYPES, kind.removesuffix("s")
        wrong = any(type(item) not in _DEFAULT_TYPES[element] for item in _listed(default))
        if wrong or is_list != isinstance(default, list):
            raise entry.fault(f"the default {default!r} is no {kind}", "default")
        default = tuple(default) if is_list else default
    choices = entry.items_of("choices")
    if choices and default is not None and default not in choices:
        raise entry.fault(f"the default {default!r} is not among the choices", "default")
    return Field(name, kind, kind != written, default, or_tensor, choices)


def _fields(entry: Table, key: str, types: dict[str, Any]) -> tuple[Field, ...]:
    return tuple(_field(entry.table(key), name, types) for name in entry.table(key))


def _arguments(entry: Table) -> tuple[Field, ...]:
    return _fields(entry, "operands", TENSOR_TYPES) + _fields(entry, "attrs", ATTRIBUTE_TYPES)


def _spelling(
    entry: Table, key: str, arguments: tuple[Field, ...], results: tuple[Field, ...]
) -> Spelling | None:
    if entry.get(key) is False:
        return None
    table, is_legacy = entry.table(key), key == "legacy"
    fields = arguments + results if is_legacy else arguments
    pir_keys = [] if is_legacy else ["operands", "in_place", "results"]
    table.allow(["op", "defaults", *pir_keys, *(f.name for f in fields)])
    table.table("defaults").allow(f.name for f in arguments)
    sources = {
        f.name: _listed(table.get(f.name, camel_case(f.name) if f.type in TENSOR_TYPES else f.name))
        for f in fields
        if is_legacy or f.type not in TENSOR_TYPES
    }
    names, defaults = _listed(table.get("op", entry["op"])), dict(table.table("defaults"))
    if is_legacy:
        return Spelling(names, sources, defaults)
    usual = [f.name for f in arguments if f.type in TENSOR_TYPES or f.or_tensor]
    operands = table.items_of("operands", usual)
    if unknown := set(operands) - {"_", *usual}:
        raise table.fault(f"{unknown.pop()!r} cannot be given by a tensor", "operands")
    order = table.items_of("results")
    if unknown := set(order) - {"_", *(f.name for f in results)}:
        raise table.fault(f"{unknown.pop()!r} is no result", "results")
    return Spelling(names, sources, defaults, operands, table.get("in_place", 0), order)


def _onnx_spelling(entry: Table, arguments: tuple[Field, ...]) -> Spelling:
    """Attributes keep ONNX's names. Inputs go by position."""
    tensors = [f.name for f in arguments if f.type in TENSOR_TYPES]
    usual = tensors + [f.name for f in arguments if f.or_tensor]
    inputs, either = entry.items_of("inputs", usual), entry.items_of("or_attributes")
    if unknown := set(inputs) - {"_", *usual}:
        raise entry.fault(f"{unknown.pop()!r} cannot be given by a tensor", "inputs")
    if unknown := set(either) - set(tensors):
        raise entry.fault(f"{unknown.pop()!r} is no operand", "or_attributes")
    named = [f.name for f in arguments if f.name not in tensors or f.name in either]
    return Spelling((entry["op"],), {name: (name,) for name in named}, operands=inputs)


def _operator(written: Table, module: str, catalogue: Catalogue) -> Operator:
    is_onnx = catalogue.is_onnx
    written.allow(["op", "family", "doc", *(_ONNX_KEYS if is_onnx else ("act", *_SHARED_KEYS))])
    _check_name(written, name := written["op"], "op")
    if name in _MODULES_OF_OPS:
        raise written.fault(f"{name!r} is the name of a module in outboard.ops", "op")
    family = catalogue.families.get(written.text("family"))
    if "family" in written and family is None:
        raise written.fault(f"unknown family {written['family']!r}", "family")
    entry = written.over(family.entry) if family else written
    if not entry.get("doc") or not entry.text("doc"):
        raise written.fault(f"operator {name!r} has no doc")
    arguments = _arguments(entry)
    results = _fields(entry, "results", TENSOR_TYPES) or (Field("out", "Tensor"),)
    names = ["context", *(f.name for f in arguments + results)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise written.fault(f"duplicate field {repeated.pop()!r}")
    for key, reason in entry.table("ignored").items():
        if not isinstance(reason, str):
            raise entry.table("ignored").fault(f"{key!r} is ignored with no reason", key)
    return Operator(
        name,
        module,
        family,
        entry.text("doc"),
        entry.text("notes"),
        arguments,
        results,
        None if is_onnx else _spelling(entry, "legacy", arguments, results),
        None if is_onnx else _spelling(entry, "pir", arguments, results),
        dict(entry.table("ignored")),
        {
            key: tuple(tuple(v) if isinstance(v, list) else v for v in _listed(values))
            for key, values in entry.table("fixed").items()
        },
        bool(entry.get("act")),
        _onnx_spelling(entry, arguments) if is_onnx else None,
    )


def read_catalogue(folder: Path, *, is_onnx: bool = False) -> Catalogue:
    catalogue, places = Catalogue(is_onnx), dict[tuple[str, str], str]()

    def claim(kind: str, name: str, entry: Table) -> None:
        if (kind, name) in places:
            raise entry.fault(f"duplicate {kind} {name!r}; it is first at {places[kind, name]}")
        places[kind, name] = entry.place()

    for path in sorted(folder.glob("*.yaml"), key=lambda path: (path.stem != "common", path)):
        catalogue.titles[path.stem] = path.read_text("utf-8").partition("\n")[0].lstrip("# ")
        for entry in read_entries(path):
            if "op" in entry:
                operator = _operator(entry, path.stem, catalogue)
                claim("operator", operator.name, entry)
                claim("record", operator.record, entry)
                for kind, spelling in (("legacy", operator.legacy), ("PIR", operator.pir)):
                    for name in spelling.names if spelling else ():
                        claim(f"{kind} name", name, entry)
                catalogue.operators.append(operator)
            elif "family" in entry:
                entry.allow(["family", *(_ONNX_KEYS if is_onnx else _SHARED_KEYS)])
                claim("record", name := entry.text("family"), entry)
                catalogue.families[name] = Family(name, path.stem, entry, _arguments(entry))
            else:
                entry.allow(["op", "family", "everywhere"])
                entry.table("everywhere").allow(["ignored"])
                catalogue.ignored |= entry.table("everywhere").table("ignored")
    return catalogue
