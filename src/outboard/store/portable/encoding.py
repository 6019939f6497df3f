"""Writes a program as JSON, with its tensors apart."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from outboard.ir import Array, Dim, Graph, Node, Origin, Value, dims
from outboard.program import Program, graph_of, precision_of
from outboard.store.portable.vocabulary import FORMS, SIZE_FUNCTIONS, Kind, Scalar

_NAMES = {form.primitive: name for name, form in FORMS.items()}
_TENSOR_ALIGNMENT = 64


def encode(program: Program) -> tuple[bytes, list[memoryview]]:
    """The graph section, and the pieces of the tensors section, which are mostly not copies."""
    encoder = _Encoder()
    graph = encoder.graph(graph_of(program))
    document = {
        "inputs": [spec.name for spec in program.inputs],
        "outputs": [spec.name for spec in program.outputs],
        "sizes": encoder.sizes,
        "tensors": encoder.tensors,
        "origins": [[o.operator, o.variable, o.position, o.source] for o in encoder.origins],
        "graph": graph,
    }
    if precision_of(program) != "exact":
        document["precision"] = precision_of(program)
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode(), encoder.data


def _ingredients(item: dims.Atom | dims.Expr) -> list[dims.Atom | dims.Expr]:
    if isinstance(item, dims.Expr):
        return [atom for atoms in item.terms for atom in atoms]
    arguments = item.arguments if isinstance(item, dims.Call) else ()
    return [dims.as_atom(dim) or dim for dim in arguments if isinstance(dim, dims.Expr)]


class _Encoder:
    def __init__(self) -> None:
        self.sizes: list[Any] = []
        self.tensors: list[Any] = []
        self.origins: dict[Origin, int] = {}
        self.data: list[memoryview] = []
        self._size_names: dict[dims.Atom | dims.Expr, str] = {}
        self._tensor_numbers: dict[int, int] = {}
        self._libraries: dict[str, Array] = {}
        self._data_bytes = 0

    def graph(self, graph: Graph) -> dict[str, Any]:
        values = (*graph.inputs, *(result for node in graph.nodes for result in node.results))
        numbers = {value: number for number, value in enumerate(values)}
        return {
            "inputs": [self._field(Scalar.TYPE, value.type) for value in graph.inputs],
            "nodes": [self._node(node, numbers) for node in graph.nodes],
            "outputs": [numbers[value] for value in graph.outputs],
        }

    def _node(self, node: Node, numbers: dict[Value, int]) -> list[Any]:
        name = _NAMES[type(node.primitive)]
        fields = FORMS[name].fields.items()
        return [
            name,
            {field: self._field(kind, getattr(node.primitive, field)) for field, kind in fields},
            [numbers[operand] for operand in node.operands],
            [self._field(Scalar.TYPE, result.type) for result in node.results],
            node.origin and self.origins.setdefault(node.origin, len(self.origins)),
        ]

    def _field(self, kind: Kind, item: Any) -> Any:
        match kind:
            case list([inner]):
                return [self._field(inner, part) for part in item]
            case Scalar.AXIS | Scalar.COUNT | Scalar.POSITIVE | Scalar.INTEGER:
                return int(item)
            case Scalar.FLAG:
                return bool(item)
            case Scalar.FLOAT | Scalar.OPTIONAL_FLOAT:
                return None if item is None else repr(float(item))
            case Scalar.DTYPE:
                return item.name
            case Scalar.SIZE:
                return self._size(item)
            case Scalar.CONDITION:
                return self._size(dims.margin(item))
            case Scalar.SYMBOL:
                return self._size(item.dim)
            case Scalar.TYPE:
                return [item.dtype.name, *map(self._size, item.shape)]
            case Scalar.TENSOR:
                return self._tensor(item)
            case Scalar.GRAPH:
                return self.graph(item)
            case Scalar.LIBRARY:
                array = self._libraries.setdefault(item.digest, np.frombuffer(item.data, np.uint8))
                return self._tensor(array)
            case Scalar.ATTRIBUTES:
                return json.dumps(dict(item))  # As text, in which NaN is allowed.
        return item

    def _size(self, dim: Dim) -> int | str:
        if not isinstance(dim, dims.Expr):
            return int(dim)
        # With a stack of its own, since sizes nest as deep as a network is long.
        pending = [wanted := dims.as_atom(dim) or dim]
        while wanted not in self._size_names:
            if missing := [x for x in _ingredients(pending[-1]) if x not in self._size_names]:
                pending += missing
            elif (item := pending.pop()) not in self._size_names:
                self.sizes.append(self._formula(item))
                self._size_names[item] = f"#{len(self.sizes) - 1}"
        return self._size_names[wanted]

    def _formula(self, item: dims.Atom | dims.Expr) -> list[Any]:
        if isinstance(item, dims.Symbol):
            return ["symbol", item.name, *(None if math.isinf(x) else int(x) for x in item.bounds)]
        if isinstance(item, dims.Call):
            word = next(w for w, f in SIZE_FUNCTIONS.items() if f == item.function)
            return [word, *map(self._size, item.arguments)]
        assert isinstance(item, dims.Expr)
        names = self._size_names
        return ["sum", *([int(f), *(names[a] for a in atoms)] for atoms, f in item.terms.items())]

    def _tensor(self, array: Array) -> int:
        if id(array) not in self._tensor_numbers:
            self._tensor_numbers[id(array)] = len(self.tensors)
            self.tensors.append([array.dtype.name, array.shape, self._data_bytes])
            plain = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
            padding = bytes(-array.nbytes % _TENSOR_ALIGNMENT)
            self.data += [plain.reshape(-1).view(np.uint8).data, memoryview(padding)]
            self._data_bytes += array.nbytes + len(padding)
        return self._tensor_numbers[id(array)]
