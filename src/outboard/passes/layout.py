"""Puts channels last, or first, for convolution and pooling, and sinks the added transpositions.

An operator that reads a transposed value works on the value beneath, and transposes its own
result. So transpositions travel down the graph, until they cancel or reach an output.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from outboard import prims
from outboard.ir import Graph, Node, Primitive, Shape, Value
from outboard.ir.shapes import inverse, reshape_groups
from outboard.passes.patterns import repeats, unbroadcast

Order = tuple[int, ...]

_TAIL = prims.Elementwise, prims.Softmax, prims.ArgExtreme, prims.Reshape


def put_channels_last(graph: Graph) -> Graph:
    return _Sinker(channels_last=True).run(graph)


def put_channels_first(graph: Graph) -> Graph:
    return _Sinker(channels_last=False).run(graph)


def _order_of(value: Value) -> Order | None:
    return value.primitive.order if isinstance(value.primitive, prims.Transpose) else None


def _beneath(value: Value, order: Order) -> Value:
    """The value whose transposition by `order` is `value`."""
    source = prims.transpose(unbroadcast(value), inverse(order))
    return prims.broadcast_to(source, (value.shape[axis] for axis in inverse(order)))


def _shared_order(operands: Iterable[Value]) -> Order | None:
    """The order of the first transposed operand, among the largest ones."""
    operands = list(operands)
    whole = [x for x in operands if not repeats(x.operands[0] if _order_of(x) else x)]
    return next(filter(None, map(_order_of, whole or operands)), None)


def _reordered(primitive: Primitive, order: Order, operands: list[Value]) -> Primitive | None:
    """`primitive` for the operands beneath a transposition, if it is better run there."""
    last = len(order) - 1
    match primitive:
        case prims.Elementwise():
            return primitive
        case prims.Softmax(axis) if order[axis] == last or axis != last:
            return prims.Softmax(order[axis])
        case prims.Normalize(axes) if axes != (last,) or order[last] == last:
            return replace(primitive, axes=tuple(sorted(order[axis] for axis in axes)))
        case prims.Reduce(_, axes):
            return replace(primitive, axes=tuple(sorted(order[axis] for axis in axes)))
        case prims.Resize():
            return replace(primitive, axes=tuple(order[axis] for axis in primitive.axes))
        case prims.Concat() | prims.Slice() | prims.Accumulate() | prims.ArgExtreme():
            return replace(primitive, axis=order[primitive.axis])
        case prims.Gather(axis) if len(operands) == 2 and operands[1].rank == 1:
            return prims.Gather(order[axis])
        case prims.Broadcast(shape):
            return prims.Broadcast(tuple(shape[axis] for axis in inverse(order)))
        case prims.Pad(widths):
            return prims.Pad(tuple(widths[axis] for axis in inverse(order)))
    return None


def _sink_reshape(x: Value, order: Order, shape: Shape) -> Value | None:
    """Possible when the axes that merge are neighbours in memory."""
    source = x.operands[0]
    wide = [axis for axis, size in enumerate(source.shape) if size != 1]
    placed: list[tuple[int, list[int]]] = []
    for old, new in reshape_groups(x.shape, shape):
        ranks = [wide.index(order[axis]) for axis in old]
        if not ranks or ranks != list(range(ranks[0], ranks[0] + len(ranks))):
            return None
        placed.append((ranks[0], new))
    physical = [axis for _, new in sorted(placed) for axis in new]
    if physical == sorted(physical):
        return prims.reshape(source, shape)
    # Axes of size 1 fit anywhere. Keeping the first one first lets a batch of 1 cancel later.
    units = [axis for axis in range(len(shape)) if axis not in physical]
    cut = 0 if 0 in units else 1
    physical[cut:cut] = units
    return prims.transpose(prims.reshape(source, (shape[a] for a in physical)), inverse(physical))


class _Sinker(prims.Rewriter):
    def __init__(self, *, channels_last: bool) -> None:
        super().__init__()
        self._last = channels_last

    def _is_in_tail(self, resize: Node) -> bool:
        """Whether only light work follows. Such an image is usually enlarged to be an output."""
        users = self.users[resize.result]
        while len(users) == 1 and users[0] and isinstance(users[0].primitive, _TAIL):
            users = self.users[users[0].result]
        return users == [None]

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, prims.Transpose):
            return prims.transpose(operands[0], primitive.order)
        if isinstance(primitive, prims.Windowed) and primitive.channels_last != self._last:
            old, new = (1, -1) if self._last else (-1, 1)
            x = prims.move_axis(operands[0], old, new)
            result = prims.emit(replace(primitive, channels_last=self._last), x, *operands[1:])
            return prims.move_axis(result, new, old)
        if isinstance(primitive, prims.Resize) and self._last and self._is_in_tail(node):
            return None
        count = len(operands) if isinstance(primitive, prims.Elementwise | prims.Concat) else 1
        if (order := _shared_order(operands[:count])) is None:
            return None
        if isinstance(primitive, prims.Reshape):
            return _sink_reshape(operands[0], order, primitive.shape)
        if (reordered := _reordered(primitive, order, operands)) is None:
            return None
        moved = [_beneath(operand, order) for operand in operands[:count]]
        return prims.transpose(prims.emit(reordered, *moved, *operands[count:]), order)
