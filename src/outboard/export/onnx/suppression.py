"""Uses NonMaxSuppression on every run whose boxes it treats as Paddle does."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from outboard import prims
from outboard.export.onnx.primitives import operator
from outboard.ir import Graph, Node, TensorType, Value, current_builder
from outboard.ir.types import BOOL, FLOAT32, INT64
from outboard.passes.patterns import unbroadcast
from outboard.prims.macro_ops import KeepingMacroOps, MacroOp, Suppression

# Ranks serve as scores, and float32 counts this far.
_MOST_BOXES = 1 << 24


def use_native_suppression(graph: Graph) -> Graph:
    """`graph` must come straight from lowering. The result keeps its macro-ops."""
    is_needed = any(_layer(x) for node in graph.walk() for x in node.results)
    return _Suppressor().run(graph) if is_needed else graph


def _layer(value: Value) -> Suppression | None:
    match value.macro_op and value.macro_op.primitive:
        case MacroOp(Suppression(threshold) as layer) if value.macro_op and 0 <= threshold <= 1:
            return layer if value.macro_op.operands[0].dtype == FLOAT32 else None
    return None


class _Suppressor(KeepingMacroOps):
    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        copy = super().visit
        noted = ((x, x.macro_op, layer) for x in node.results if (layer := _layer(x)))
        old, macro_op, layer = next(noted, (None, None, None))
        if old is None or macro_op is None or layer is None:
            return copy(node, operands)

        def loop() -> Value:
            # ONNX Runtime logs a warning for each Expand that only a subgraph reads.
            filled = [prims.broadcast_to(unbroadcast(x), x.shape) for x in operands]
            return copy(node, filled)[node.results.index(old)]

        boxes, groups = map(self._copy_of, macro_op.operands)
        self.copies[old] = kept = _branch(layer, boxes, groups, loop)
        return [kept] * len(node.results)  # Nothing reads the loop's other results.


def _branch(layer: Suppression, boxes: Value, groups: Value, loop: Callable[[], Value]) -> Value:
    low, high = boxes[:, :2], boxes[:, 2:]
    sides = high - low + layer.pixel
    areas = sides[:, :1] * sides[:, 1:]
    # In Paddle, two flat boxes that touch rule each other out, and ONNX turns inverted ones round.
    # With a pixel added, ONNX also sees boxes overlap that are apart by less than that. Their
    # overlap is then below one over a side.
    usual = (sides * layer.threshold >= 1) & (high >= low) if layer.pixel else sides > 0
    usual &= (areas > 0) & (areas < math.inf)
    odd, count = (
        prims.reduce("add", prims.cast(~usual, INT64), [0, 1]),
        prims.from_sizes(groups.size),
    )
    boxes = prims.concat([low, high + 1], 1) if layer.pixel else boxes
    applies = prims.equal(odd, 0) & (count > 0) & (count <= _MOST_BOXES)
    return prims.cond(applies, lambda: [_kept(layer, boxes, groups)], lambda: [loop()])[0]


def _kept(layer: Suppression, boxes: Value, groups: Value) -> Value:
    """Each group becomes an image of one class, padded to the length of the longest."""
    count = groups.size
    changes = prims.narrow(groups, 0, 1, count - 1) > prims.narrow(groups, 0, 0, count - 1)
    starts = prims.concat([prims.iota(1), prims.true_positions(changes) + 1], 0)
    lengths = prims.concat([starts[1:], prims.from_sizes([count])], 0) - starts
    (longest,) = prims.to_sizes(prims.reduce("maximum", lengths, [0]), "boxes", counts=True)
    places = prims.iota(longest)
    padded = prims.gather(boxes, prims.minimum(starts[:, None] + places, count - 1))
    # The padding scores 0 or less.
    scores = prims.cast(lengths[:, None, None] - places, FLOAT32)
    limit = prims.constant([layer.limit if layer.limit >= 0 else _MOST_BOXES], INT64)
    bars = (prims.constant([bar], FLOAT32) for bar in (layer.threshold, 0.5))
    # Nothing binds this size. Where it is needed, it is read from the result.
    found = current_builder().symbol("kept")
    chosen = operator(
        "NonMaxSuppression", TensorType(INT64, (found.dim, 3)), padded, scores, limit, *bars
    )
    positions = prims.gather(starts, chosen[:, 0]) + chosen[:, 2]
    return prims.scatter("set", prims.full([count], False, BOOL), prims.constant(True), positions)
