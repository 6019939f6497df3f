"""Graphs as text: a readable listing, and an exact fingerprint."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from outboard.errors import printable
from outboard.ir import dims
from outboard.ir.graph import Graph, Node, Value
from outboard.ir.types import TensorType

_SHOWN_ELEMENTS = 8


class ValueNames(dict[Value, str]):
    def __missing__(self, value: Value) -> str:
        self[value] = f"%{len(self)}"
        return self[value]

    def declare(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self[value]}: {value.type}" for value in values)

    def mention(self, values: Iterable[Value]) -> str:
        return ", ".join(self[value] for value in values)


def _show(parameter: Any) -> str:
    if isinstance(parameter, np.ndarray):
        return str(parameter.tolist()) if parameter.size <= _SHOWN_ELEMENTS else "…"
    if isinstance(parameter, bytes):
        return "…"
    if isinstance(parameter, tuple):
        return f"[{', '.join(map(_show, parameter))}]"
    return repr(parameter) if type(parameter) is str else str(parameter)


def _node_line(node: Node, names: ValueNames) -> str:
    arguments = [names[operand] for operand in node.operands] + [
        f"{name}={_show(parameter)}"
        for name, parameter in node.primitive.parameters.items()
        if not isinstance(parameter, Graph) and _show(parameter) != repr(node.primitive.name)
    ]
    results = f"{names.declare(node.results)} = " if node.results else ""
    origin = f"  # {node.origin.operator} {node.origin.variable}".rstrip() if node.origin else ""
    return printable(f"{results}{node.primitive.name}({', '.join(arguments)}){origin}")


def _lines(graph: Graph, names: ValueNames, keyword: str) -> Iterator[str]:
    yield f"{keyword}({names.declare(graph.inputs)}):"
    for node in graph.nodes:
        yield f"  {_node_line(node, names)}"
        for label, parameter in node.primitive.parameters.items():
            if isinstance(parameter, Graph):
                yield from (f"    {line}" for line in _lines(parameter, names, label))
    yield f"  return {names.mention(graph.outputs)}"


def format_graph(graph: Graph) -> str:
    return "\n".join(_lines(graph, ValueNames(), "graph"))


def value_names(graph: Graph) -> ValueNames:
    """As `format_graph` numbers them."""
    list(_lines(graph, names := ValueNames(), "graph"))
    return names


def fingerprint(graph: Graph) -> str:
    """A digest of all that the graph holds: structure, sizes, weights and origins."""
    digest, names = hashlib.sha256(), ValueNames()

    def feed(item: Any) -> None:
        match item:
            case Graph():
                feed((item.inputs, item.nodes, item.outputs))
            case Node():
                parameters = tuple(item.primitive.parameters.items())
                feed((item.primitive.name, parameters, item.operands, item.results, item.origin))
            case Value():
                feed((names[item], item.type))
            case TensorType():
                feed((item.dtype.str, item.shape))
            case np.ndarray():
                feed((item.dtype.str, item.shape))
                digest.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
            case dims.Predicate(margin):
                feed(margin)
            case tuple():
                digest.update(f"({len(item)}".encode())
                for part in item:
                    feed(part)
            case _:
                text = dims.key(item) if isinstance(item, dims.Expr) else ascii(item)
                digest.update(f"{len(text)}:{text}".encode())

    feed(graph)
    return digest.hexdigest()
