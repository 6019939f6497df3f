"""Collects ONNX nodes and constants under readable, unique names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import onnx
from onnx import helper

from outboard.errors import printable
from outboard.ir import Array
from outboard.ir.dead_code import live_steps

# The operators with more outputs than one.
_OUTPUTS = {"TopK": 2, "LSTM": 3, "GRU": 2, "RNN": 2}
# Equal constants up to this many elements are stored once.
_SHARED = 64
_LONGEST_STEM = 200


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(["", *taken], 0)

    def fresh(self, stem: str) -> str:
        name = stem = printable(stem[:_LONGEST_STEM])
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._counts[name] = 0
        return name


class Constants:
    """Those of the whole model. Subgraphs read them from the main graph."""

    def __init__(self, names: Names) -> None:
        self.arrays: dict[str, Array] = {}
        self._names, self._known = names, dict[Hashable, str]()

    def add(self, array: Array, stem: str | None = None) -> str:
        is_small = array.size <= _SHARED
        key = (array.dtype, array.shape, array.tobytes()) if is_small else id(array)
        if key not in self._known:
            if stem is None or array.size == 1:
                stem = (
                    f"{array.dtype}({', '.join(map(str, array.flat))})" if is_small else "constant"
                )
            self._known[key] = self._names.fresh(stem)
            self.arrays[self._known[key]] = array
        return self._known[key]


class GraphBuilder:
    """The nodes of one graph. It reuses an equal node, its own or an outer graph's."""

    def __init__(self, tensors: Names, nodes: Names, constants: Constants) -> None:
        self.tensors, self.constants, self._node_names = tensors, constants, nodes
        # What the next nodes are named after.
        self.stem = ""
        self._nodes: list[onnx.NodeProto] = []
        self._checks: list[str] = []
        self._seen: dict[Hashable, Sequence[str]] = {}

    def nested(self) -> GraphBuilder:
        inner = GraphBuilder(self.tensors, self._node_names, self.constants)
        inner.stem, inner._seen = self.stem, dict(self._seen)
        return inner

    def add(
        self,
        op_type: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        name: str | None = None,
        /,
        **attributes: Any,
    ) -> None:
        name = self._node_names.fresh(name or f"{self.stem}/{op_type}")
        self._nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))

    def call(
        self,
        op_type: str,
        *inputs: str,
        output: int = 0,
        name: str | None = None,
        **attributes: Any,
    ) -> str:
        """The name of one output. That is `name` if the node is new."""
        while inputs and not inputs[-1]:
            inputs = inputs[:-1]
        key = object() if op_type.startswith("Random") else (op_type, inputs, *attributes.items())
        if key not in self._seen:
            self._seen[key] = [
                name if name and index == output else self.tensors.fresh(f"{self.stem}/{op_type}")
                for index in range(_OUTPUTS.get(op_type, 1))
            ]
            self.add(op_type, inputs, self._seen[key], **attributes)
        return self._seen[key][output]

    def fail_if_negative(self, vector: str, message: str) -> None:
        """ONNX has no assertion, but no tensor has a negative size. The error shows the name."""
        self.add("ConstantOfShape", [vector], [self.check()], f"{self.stem}: {message}")

    def check(self) -> str:
        """A name for a result that is computed although nothing reads it."""
        self._checks.append(self.tensors.fresh(f"{self.stem}/check"))
        return self._checks[-1]

    def graph(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.GraphProto:
        """Without the nodes that no output and no check needs."""
        needed = [*self._checks, *(output.name for output in outputs)]
        nodes = live_steps(self._nodes, needed, lambda x: reads([x]), lambda x: x.output)
        return helper.make_graph(nodes, name, inputs, outputs)


def reads(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    """The names that these nodes and their subgraphs take as inputs."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input, *(reads(a.g.node) for a in node.attribute if a.HasField("g")))
    return names
