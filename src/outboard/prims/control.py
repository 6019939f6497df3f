"""Branches and loops. Their bodies are regions, which take outer values as extra inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from outboard.errors import OperandError
from outboard.ir import Builder, Dim, Graph, Primitive, Symbol, TensorType, Value, dims
from outboard.ir import current_builder as builder
from outboard.ir.types import BOOL, INT64
from outboard.prims.core import constant, emit_all, known
from outboard.prims.elementwise import cast
from outboard.prims.movement import reshape

_Outcome = TypeVar("_Outcome")
_FLAG = TensorType(BOOL, ())


@dataclass(frozen=True)
class Control(Primitive):
    """A result size that depends on the path taken is one of the `fresh` symbols."""

    pure: ClassVar[bool] = False
    types: tuple[TensorType, ...]
    fresh: tuple[Symbol, ...]

    @property
    def binds(self) -> tuple[Symbol, ...]:
        return self.fresh

    def infer(self, condition: TensorType, *operands: TensorType) -> tuple[TensorType, ...]:
        assert condition == _FLAG
        assert all(len(region.inputs) == len(operands) for region in self.regions)
        return self.types


@dataclass(frozen=True)
class If(Control):
    """Operands: the condition, then the captures, which both regions take."""

    then: Graph
    otherwise: Graph

    @property
    def regions(self) -> tuple[Graph, ...]:
        return self.then, self.otherwise


@dataclass(frozen=True)
class While(Control):
    """Operands: the first condition, the loop values, then the captures.

    The body takes loop values and captures, and returns the next condition and loop values.
    Where a result's size is fresh, the body's input has a symbol of its own, bound on each trip.
    """

    body: Graph

    @property
    def regions(self) -> tuple[Graph, ...]:
        return (self.body,)


def varying_sizes(control: Control, values: Sequence[Value]) -> list[tuple[Symbol, int, int]]:
    """(symbol, index, axis) for each size that varies, among results or a body's inputs."""
    return [
        (symbol, index, axis)
        for index, type in enumerate(control.types)
        for axis, size in enumerate(type.shape)
        if dims.as_symbol(size) in control.fresh
        and (symbol := dims.as_symbol(values[index].shape[axis]))
    ]


def _flag(condition: Value) -> Value:
    return reshape(cast(condition, BOOL), ())


def _differences(a: Sequence[Value], b: Sequence[Value], what: str) -> set[tuple[int, int]]:
    if len(a) != len(b):
        raise OperandError(f"{what} give {len(a)} and {len(b)} values.")
    for x, y in zip(a, b, strict=True):
        if (x.dtype, x.rank) != (y.dtype, y.rank):
            raise OperandError(
                f"{what} give {x.type} and {y.type}. Sizes may differ, but not dtype or rank: "
                "reshape or cast one of them and export again."
            )
    return {
        (index, axis)
        for index, (x, y) in enumerate(zip(a, b, strict=True))
        for axis in range(x.rank)
        if x.shape[axis] != y.shape[axis]
    }


def _generalized(
    values: Iterable[Value], varying: set[tuple[int, int]]
) -> tuple[tuple[TensorType, ...], tuple[Symbol, ...]]:
    fresh = {place: builder().symbol("n") for place in sorted(varying)}

    def size(index: int, axis: int, old: Dim) -> Dim:
        return fresh[index, axis].dim if (index, axis) in fresh else old

    types = (
        value.type.with_shape(size(index, axis, old) for axis, old in enumerate(value.shape))
        for index, value in enumerate(values)
    )
    return tuple(types), tuple(fresh.values())


def _needed_captures(region: Builder, outputs: Sequence[Value]) -> list[Value]:
    """Those read only by nodes that turned out to be of no use are left out."""
    graph = region.finish(outputs)
    read = {*graph.outputs, *(operand for node in graph.nodes for operand in node.operands)}
    return [outer for outer, inner in region.captures.items() if inner in read]


def cond(
    condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> tuple[Value, ...]:
    """Run one of two functions, which may use any value of the open graph."""
    return cond_reconciled(condition, then, otherwise, lambda own, _: own)


def cond_reconciled(
    condition: Value,
    then: Callable[[], _Outcome],
    otherwise: Callable[[], _Outcome],
    reconcile: Callable[[_Outcome, Sequence[_Outcome]], Sequence[Value]],
) -> tuple[Value, ...]:
    """Like `cond`, but each branch ends with `reconcile(own outcome, all the outcomes)`."""
    condition = _flag(condition)
    if (decided := known(condition)) is not None:
        outcome = then() if decided else otherwise()
        return tuple(reconcile(outcome, [outcome]))
    regions, outcomes, results = [Builder(builder()), Builder(builder())], [], []
    for region, function in zip(regions, (then, otherwise), strict=True):
        with region.open():
            outcomes.append(function())
    for region, outcome in zip(regions, outcomes, strict=True):
        with region.open():
            results.append([region.local(value) for value in reconcile(outcome, outcomes)])
    varying = _differences(results[0], results[1], "the two branches")
    ends = list(zip(regions, results, strict=True))
    captures = list(dict.fromkeys(value for end in ends for value in _needed_captures(*end)))
    graphs = [region.finish(outputs, captures) for region, outputs in ends]
    return emit_all(If(*_generalized(results[0], varying), *graphs), condition, *captures)


def while_loop(
    condition: Value,
    initial: Sequence[Value],
    body: Callable[..., Sequence[Value]],
    changing: Iterable[tuple[int, int]] = (),
) -> tuple[Value, ...]:
    """Repeat `body(*values)`, which returns the next condition and then the next values.

    The body is traced again until it is known which sizes change from trip to trip, unless
    `changing` has each one's value and axis already. Values that it passes on untouched are not
    carried.
    """
    condition = _flag(condition)
    if (decided := known(condition)) is not None and not decided:
        return tuple(initial)
    varying = set(changing)
    while True:
        with Builder(builder()).open() as region:
            current = [region.input(type) for type in _generalized(initial, varying)[0]]
            try:
                again, *following = map(region.local, body(*current))
            except OperandError:
                # A branch for later trips may not fit a value that starts small and grows.
                if (small := _small_sizes(initial)) <= varying:
                    raise
                varying |= small
                continue
            outputs = [_flag(again), *following]
        changed = _differences(current, following, "two trips of the loop")
        if changed <= varying:
            break
        varying |= changed
    if len(moving := [i for i, x in enumerate(current) if following[i] is not x]) < len(current):
        return _carrying_only(moving, condition, initial, body)
    captures = _needed_captures(region, outputs)
    loop = While(*_generalized(initial, varying), region.finish(outputs, captures))
    return emit_all(loop, condition, *initial, *captures)


def _small_sizes(values: Sequence[Value]) -> set[tuple[int, int]]:
    return {
        (index, axis)
        for index, value in enumerate(values)
        for axis, size in enumerate(value.shape)
        if size in (0, 1)
    }


def _carrying_only(
    moving: list[int],
    condition: Value,
    initial: Sequence[Value],
    body: Callable[..., Sequence[Value]],
) -> tuple[Value, ...]:
    def complete(values: Sequence[Value]) -> tuple[Value, ...]:
        moved = dict(zip(moving, values, strict=True))
        return tuple(moved.get(index, value) for index, value in enumerate(initial))

    def trip(*values: Value) -> list[Value]:
        again, *following = body(*complete(values))
        return [again, *(following[index] for index in moving)]

    return complete(while_loop(condition, [initial[index] for index in moving], trip))


def repeat(
    count: Dim | Value, initial: Sequence[Value], body: Callable[..., Sequence[Value]]
) -> tuple[Value, ...]:
    """Apply `body(index, *values)` for each int64 scalar `index` below `count`."""

    def step(index: Value, *values: Value) -> list[Value]:
        return [index + 1 < count, index + 1, *body(index, *values)]

    start = constant(0, INT64)
    return while_loop(start < count, [start, *initial], step)[1:]


def doubling(limit: Dim, x: Value, step: Callable[[Value, Value], Value]) -> Value:
    """Apply `step(reach, x)` for each int64 `reach` of 1, 2, 4, ... below `limit`, as scans do."""

    def trip(reach: Value, x: Value) -> list[Value]:
        return [reach * 2 < limit, reach * 2, step(reach, x)]

    one = constant(1, INT64)
    return while_loop(one < limit, [one, x], trip)[1]
