"""Derivatives of branches and loops.

Forward mode carries the tangents through the same branch or loop. Reverse mode runs a branch again.
It runs a loop again to record what each trip started from, and then takes the trips backwards.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from outboard import prims
from outboard.autodiff.activity import active_results
from outboard.autodiff.forward import Duals, Forward, push_regions
from outboard.autodiff.reverse import linearize, tangents_by_transpose
from outboard.autodiff.rules import Push, Tangent, dense
from outboard.errors import OperandError
from outboard.ir import Graph, Node, Primitive, Value, dims
from outboard.ir.types import INT64
from outboard.prims.control import varying_sizes
from outboard.prims.random import streams


def _only(flags: Sequence[bool], tangents: Sequence[Tangent], like: Sequence[Value]) -> list[Value]:
    return [dense(t, x) for flag, t, x in zip(flags, tangents, like, strict=True) if flag]


def _spread(flags: Sequence[bool], values: Sequence[Value]) -> list[Tangent]:
    """The inverse of `_only`."""
    remaining = iter(values)
    return [next(remaining) if flag else None for flag in flags]


def _shaped(tangents: Sequence[Tangent], like: Sequence[Value]) -> list[Tangent]:
    """A tangent's varying sizes have symbols of their own, but equal those of its value."""
    pairs = zip(tangents, like, strict=True)
    return [None if t is None else prims.reshape(t, x.shape) for t, x in pairs]


@dataclass(frozen=True)
class _Site:
    """A branch or loop of the old graph, with its operands in the new one."""

    forward: Forward
    control: prims.Control
    condition: Value
    operands: Sequence[Value]
    tangents: Sequence[Tangent]

    @functools.cached_property
    def wanted(self) -> list[bool]:
        return [tangent is not None for tangent in self.tangents]

    @functools.cached_property
    def active(self) -> list[bool]:
        return active_results(self.control, self.wanted)

    @property
    def count(self) -> int:
        return len(self.control.types)

    def plain(self) -> prims.Rewriter:
        rewriter = prims.Rewriter()
        rewriter.sizes = self.forward.sizes
        return rewriter

    def arguments(self, carried: Sequence[Value]) -> list[Value]:
        """The inputs of a loop's body."""
        assert isinstance(self.control, prims.While)
        return [*self.forward.enter_loop(self.control, carried), *self.operands[self.count :]]


def _branch_forward(site: _Site) -> Sequence[Value]:
    def arm(region: Graph) -> list[Value]:
        outputs, tangents = site.forward.push(region, site.operands, site.tangents)
        return [*outputs, *_only(site.active, tangents, outputs)]

    then, otherwise = (functools.partial(arm, region) for region in site.control.regions)
    return prims.cond(site.condition, then, otherwise)


def _loop_forward(site: _Site) -> Sequence[Value]:
    count, (body,) = site.count, site.control.regions

    def trip(*values: Value) -> list[Value]:
        arguments = site.arguments(values[:count])
        carried = _shaped(_spread(site.active, values[count:]), arguments[:count])
        outputs, tangents = site.forward.push(body, arguments, [*carried, *site.tangents[count:]])
        return [*outputs, *_only(site.active, tangents[1:], outputs[1:])]

    initial = site.operands[:count]
    first = _only(site.active, site.tangents[:count], initial)
    return prims.while_loop(site.condition, [*initial, *first], trip)


def _branch_backward(site: _Site, cotangents: Sequence[Tangent]) -> list[Tangent]:
    def arm(region: Graph) -> list[Value]:
        _, pullback = linearize(region, site.operands, site.wanted, site.forward.sizes)
        return _only(site.wanted, pullback(cotangents), site.operands)

    then, otherwise = (functools.partial(arm, region) for region in site.control.regions)
    return _spread(site.wanted, prims.cond(site.condition, then, otherwise))


class _Tape:
    """What each trip of a loop started from. A value whose sizes vary is padded to its largest."""

    def __init__(self, site: _Site) -> None:
        self._site, (self._body,) = site, site.control.regions
        self._initial = site.operands[: site.count]
        self._varying = [place[1:] for place in varying_sizes(site.control, self._body.inputs)]
        self._columns: Sequence[Value] = ()
        none = prims.constant([0] * (1 + len(self._varying)), INT64)
        *self.results, self._extents = prims.while_loop(
            site.condition, [*self._initial, none], self._measuring_trip
        )

    def _sizes(self, carried: Sequence[Value]) -> list[dims.Dim]:
        return [carried[index].shape[axis] for index, axis in self._varying]

    def _trip(self, carried: Sequence[Value]) -> list[Value]:
        return self._site.plain().inline(self._body, self._site.arguments(carried))

    def _measuring_trip(self, *values: Value) -> list[Value]:
        """The last value holds the number of trips, and the largest of each varying size."""
        *carried, extents = values
        one_more = extents + prims.constant([1] + [0] * len(self._varying), INT64)
        largest = prims.maximum(one_more, prims.from_sizes([0, *self._sizes(carried)]))
        return [*self._trip(carried), largest]

    def record(self) -> dims.Dim:
        """Returns the number of trips."""
        trips, *largest = prims.to_sizes(self._extents, "trips", counts=True)
        room = [list(value.shape) for value in self._initial]
        for (index, axis), size in zip(self._varying, largest, strict=True):
            room[index][axis] = size

        def write(time: Value, *values: Value) -> list[Value]:
            carried, columns = values[: len(room)], values[len(room) :]
            rows = [
                prims.pad(x, [(0, most - size) for most, size in zip(shape, x.shape, strict=True)])
                for x, shape in zip(carried, room, strict=True)
            ]
            rows.append(prims.from_sizes(self._sizes(carried)))
            written = map(
                functools.partial(prims.scatter, "set"), columns, rows, itertools.repeat(time)
            )
            return [*self._trip(carried)[1:], *written]

        blank = [
            *(
                prims.full((trips, *s), 0, x.dtype)
                for s, x in zip(room, self._initial, strict=True)
            ),
            prims.full((trips, len(largest)), 0, INT64),
        ]
        self._columns = prims.repeat(trips, [*self._initial, *blank], write)[len(room) :]
        return trips

    def read(self, time: Value) -> list[Value]:
        *carried, row = (prims.gather(column, time) for column in self._columns)
        sizes = prims.to_sizes(row, counts=True) if self._varying else ()
        for (index, axis), size in zip(self._varying, sizes, strict=True):
            carried[index] = prims.narrow(carried[index], axis, 0, size)
        return carried


def _loop_backward(site: _Site, tape: _Tape, cotangents: Sequence[Tangent]) -> list[Tangent]:
    count, (body,), trips = site.count, site.control.regions, tape.record()
    flags = [*site.active, *site.wanted[count:]]

    def trip(step: Value, *values: Value) -> list[Value]:
        current, arguments = _spread(flags, values), site.arguments(tape.read(trips - 1 - step))
        _, pullback = linearize(body, arguments, flags, site.forward.sizes)
        earlier = pullback([None, *current[:count]], [None] * count + current[count:])
        return _only(flags, earlier, arguments)

    captures = site.operands[count:]
    last = _only(flags, [*cotangents, *[None] * len(captures)], [*tape.results, *captures])
    return _spread(flags, prims.repeat(trips, last, trip))


def require_no_random(control: Primitive) -> None:
    """A draw depends on the trips of the loops around it, so another loop cannot repeat it."""
    for node in (node for region in control.regions for node in region.walk()):
        if streams([node]):
            raise OperandError(
                f"reverse mode cannot repeat the random numbers that {node.origin or 'a node'} "
                "draws inside it. Use outboard.jvp, or draw them outside."
            )


@push_regions.register
def _control(
    control: prims.Control,
    forward: Forward,
    node: Node,
    operands: Sequence[Value],
    tangents: Sequence[Tangent],
) -> Duals:
    site = _Site(forward, control, operands[0], operands[1:], tangents[1:])
    is_loop, count = isinstance(control, prims.While), site.count
    if not forward.for_reverse:
        values = (_loop_forward if is_loop else _branch_forward)(site)
        return forward.leave(node, values[:count]), _spread(site.active, values[count:])
    if is_loop:
        results = forward.leave(node, (tape := _Tape(site)).results)
    else:
        results = list(site.plain().visit(node, list(operands)))

    def transposed(cotangents: Sequence[Tangent]) -> list[Tangent]:
        if is_loop:
            require_no_random(control)
            return [None, *_loop_backward(site, tape, cotangents)]
        return [None, *_branch_backward(site, cotangents)]

    stand_ins = tangents_by_transpose(Push(operands, tangents, results, True), transposed)
    return results, [t if flag else None for t, flag in zip(stand_ins, site.active, strict=True)]
