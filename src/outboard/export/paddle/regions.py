"""Keeps empty tensors from leaving a branch or a trip of a loop.

In their place Paddle passes on whatever left the region the time before. So an axis that may be
empty crosses the border with one more element.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from outboard import prims
from outboard.ir import Graph, Node, Value, dims
from outboard.prims.control import varying_sizes

# (value, axis)
_Places = set[tuple[int, int]]


def _longer(values: Sequence[Value], places: _Places) -> list[Value]:
    return [
        prims.pad(x, [(0, int((index, axis) in places)) for axis in range(x.rank)])
        for index, x in enumerate(values)
    ]


def _shorter(values: Sequence[Value], places: _Places) -> list[Value]:
    cut = list(values)
    for index, axis in sorted(places):
        cut[index] = prims.narrow(cut[index], axis, 0, dims.maximum(cut[index].shape[axis] - 1, 0))
    return cut


class NeverEmpty(prims.Rewriter):
    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        match node.primitive:
            case prims.If():
                return self.leave(node, self._branch(node.primitive, *operands))
            case prims.While():
                return self.leave(node, self._loop(node.primitive, *operands))
        return super().visit(node, operands)

    def _branch(self, branch: prims.If, condition: Value, *captures: Value) -> list[Value]:
        places = {
            (index, axis)
            for region in branch.regions
            for index, x in enumerate(region.outputs)
            for axis, size in enumerate(x.shape)
            if not dims.proven(size > 0)
        }

        def arm(region: Graph) -> list[Value]:
            return _longer(self.inline(region, captures), places)

        then, otherwise = (functools.partial(arm, region) for region in branch.regions)
        return _shorter(prims.cond(condition, then, otherwise), places)

    def _loop(self, loop: prims.While, condition: Value, *rest: Value) -> list[Value]:
        # A value that is empty on every trip comes to no harm.
        places = {(index, axis) for _, index, axis in varying_sizes(loop, loop.body.inputs)}
        initial, captures = rest[: len(loop.types)], rest[len(loop.types) :]

        def trip(*current: Value) -> list[Value]:
            carried = self.enter_loop(loop, _shorter(current, places))
            again, *following = self.inline(loop.body, [*carried, *captures])
            return [again, *_longer(following, places)]

        return _shorter(prims.while_loop(condition, _longer(initial, places), trip), places)
