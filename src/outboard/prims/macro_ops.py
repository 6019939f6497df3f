"""Layers that other formats have whole, noted beside the primitives that compute them.

A macro-op is no part of a graph: it hangs on a value, and says what else gives that value. Only an
exporter looks at it, and a pass that copies the graph leaves it behind.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from outboard.ir import DType, Node, Primitive, Shape, TensorType, Value
from outboard.ir import current_builder as builder
from outboard.prims.contraction import Pool
from outboard.prims.rewriter import Rewriter


@dataclass(frozen=True)
class Recurrence:
    """One layer over [time, batch, features], with gates in Paddle's order.

    Operands: the sequence; the first states, each [directions, batch, width]; for each direction
    the input's weight, [features, gates], and bias, then the state's; and perhaps the lengths.
    """

    mode: str
    directions: int
    # Which last state of which direction is meant. None means the outputs at all times.
    state: tuple[int, int] | None = None


@dataclass(frozen=True)
class GridSample:
    """Operands: the image and the grid. Ties round to even, and the result has channels last."""

    mode: str
    padding: str
    align_corners: bool


@dataclass(frozen=True)
class RoiAlign:
    """Operands: the images, the boxes, and each box's image. The result has channels last."""

    scale: float
    samples: int
    aligned: bool


@dataclass(frozen=True)
class WindowMean:
    """The mean of each window of the operand, in which padding does not count."""

    pool: Pool  # Its padding is fixed.


@dataclass(frozen=True)
class Border:
    """Pads the operand with its own elements: Paddle's modes "reflect", "replicate", "circular"."""

    mode: str
    widths: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class BoundedSlice:
    """Python's slice of one axis, forwards. Operands: the tensor, then [start] and [stop]."""

    axis: int
    step: int


@dataclass(frozen=True)
class TruePositions:
    """The positions of a boolean vector's true elements."""


@dataclass(frozen=True)
class Suppression:
    """Which boxes greedy suppression keeps, as flags. The value must be a result of a loop.

    Operands: the boxes, and their sorted groups. Within a group the best box is first. `limit` is
    for each group, unless it is negative. `pixel` is added to the sides of every rectangle.
    """

    threshold: float
    limit: int
    pixel: int


Layer: TypeAlias = (
    Suppression
    | Recurrence
    | GridSample
    | RoiAlign
    | WindowMean
    | Border
    | BoundedSlice
    | TruePositions
)


@dataclass(frozen=True)
class MacroOp(Primitive):
    pure: ClassVar[bool] = False  # It has no NumPy meaning to be folded by.
    layer: Layer
    dtype: DType
    shape: Shape

    def infer(self, *operands: TensorType) -> TensorType:
        return TensorType(self.dtype, self.shape)


def offer(value: Value, layer: Layer, *operands: Value) -> Value:
    """Note that `layer` on `operands` gives `value`, and return that."""
    if value.operands and all(value is not operand for operand in operands):
        graph, macro_op = builder(), MacroOp(layer, value.dtype, value.shape)
        value.macro_op = Node(macro_op, map(graph.local, operands), [value.type], graph.origin)
    return value


def macro_op_for(value: Value, present: Container[Value]) -> Node | None:
    """The macro-op that gives `value`, if its operands are among `present` or follow from them.

    A graph lacks the nodes, and a region the outer values, that only a macro-op reads.
    """

    def follows(x: Value) -> bool:
        return x in present or bool(x.node and all(map(follows, x.operands)))

    return value.macro_op if value.macro_op and all(map(follows, value.macro_op.operands)) else None


class KeepingMacroOps(Rewriter):
    """Offers the old graph's macro-ops again in the new one."""

    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        results = super().visit(node, operands)
        for old, new in zip(node.results, results, strict=True):
            self.copies[old] = new
            if macro_op := macro_op_for(old, self.copies):
                assert isinstance(macro_op.primitive, MacroOp)
                offer(new, macro_op.primitive.layer, *map(self._copy_of, macro_op.operands))
        return results

    def _copy_of(self, old: Value) -> Value:
        if old in self.copies:
            return self.copies[old]
        assert old.node
        copies = super().visit(old.node, list(map(self._copy_of, old.operands)))
        return copies[old.node.results.index(old)]
