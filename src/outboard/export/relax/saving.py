"""A Relax module as the text that `tvm.ir.load_json` reads.

`tvm.ir.save_json` writes the same, but crashes on any field that holds a dtype with
apache-tvm-ffi 0.1.15 and 0.1.16.
"""

from __future__ import annotations

import json
from typing import Any

import tvm
import tvm_ffi

# The static types of the fields that are written in place: None, int, bool, float and dtype.
_PLAIN_FIELDS = (0, 1, 2, 3, 5)
# These have encodings of their own, and hold no other object.
_SELF_CONTAINED = ("ffi.Tensor", "ffi.BigInt", "ir.Op", "ir.EnvFunc", "ir.SourceName", "tirx.Axis")


def to_json(module: Any) -> str:
    table = _Table()
    root = table.add(module)
    metadata = {"tvm_version": tvm.__version__}
    return json.dumps({"root_index": root, "nodes": table.nodes, "metadata": metadata})


class _Table:
    """Lists each object once, after those that it refers to."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        # By address. Holding each object keeps its address from being used again.
        self._seen: dict[int, tuple[int, Any]] = {}

    def add(self, item: Any) -> int:
        is_object = isinstance(item, tvm_ffi.Object)
        if is_object and item.__chandle__() in self._seen:
            return self._seen[item.__chandle__()][0]
        self.nodes.append(self._describe(item) if is_object else _by_tvm(item))
        if is_object:
            self._seen[item.__chandle__()] = len(self.nodes) - 1, item
        return len(self.nodes) - 1

    def _describe(self, item: Any) -> dict[str, Any]:
        info = type(item).__tvm_ffi_type_info__
        if info.type_key in _SELF_CONTAINED:
            return _by_tvm(item)
        data: Any
        if isinstance(item, tvm_ffi.Array):
            data = list(map(self.add, item))
        elif isinstance(item, tvm_ffi.Map):
            data = [self.add(part) for pair in item.items() for part in pair]
        else:
            data = {}
            for field in _fields(info):
                value = field.getter(item)
                is_plain = field.field_static_type_index in _PLAIN_FIELDS
                data[field.name] = value if is_plain else self.add(value)
        return {"type": info.type_key, "data": data}


def _fields(info: Any) -> list[Any]:
    return [*_fields(info.parent_type_info), *info.fields] if info else []


def _by_tvm(leaf: Any) -> dict[str, Any]:
    (node,) = json.loads(tvm.ir.save_json(leaf))["nodes"]
    return dict(node)
