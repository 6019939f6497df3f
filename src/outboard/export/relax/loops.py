"""Loops as recursive functions.

The VM has no tail calls, so one call for each trip would overflow the stack and keep every trip's
tensors alive. Here a call of depth d makes up to 2**d trips, by two calls of depth d - 1.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tvm import relax, tirx

_DEPTH = 40


def fields(builder: Any, values: Any, positions: Iterable[int]) -> list[Any]:
    return [builder.emit(relax.TupleGetItem(values, position)) for position in positions]


def _sequence(bindings: Sequence[tuple[Any, Any]], result: Any) -> Any:
    block = relax.BindingBlock([relax.VarBinding(*binding) for binding in bindings])
    return relax.SeqExpr([block], result)


def call_loop(builder: Any, trip: Any, sizes: Any, condition: Any, *operands: Any) -> Any:
    """Repeat `trip(sizes, *values, *captures)`, which returns a condition and the next values."""
    signature, count = trip.ty, len(trip.ty.ret.fields)
    outer, *inputs = (relax.Var("x", type) for type in signature.params)
    again, left = relax.Var("again", signature.ret.fields[0]), tirx.Var("depth", "int64")
    depth = relax.Var("depth", relax.ShapeType([left]))
    state, captures = [again, *inputs[: count - 1]], inputs[count - 1 :]
    parameters, returned = [depth, outer, again, *inputs], relax.TupleType([x.ty for x in state])
    # The placeholder is told from that of a like loop by its attribute.
    attributes = {"trip": trip.name_hint}
    placeholder = relax.Function.create_empty(parameters, returned, signature.purity)
    loop = builder.add_func(placeholder.with_attr(attributes), "loop")

    half, shallower = relax.Var("half", returned), relax.ShapeExpr([left - 1])
    middle = [relax.TupleGetItem(half, position) for position in range(count)]
    halves = _sequence(
        [(half, loop(shallower, outer, *state, *captures))],
        loop(shallower, outer, *middle, *captures),
    )
    trips = relax.If(tirx.EQ(left, tirx.IntImm("int64", 0)), trip(outer, *inputs), halves)
    body = relax.If(again, trips, relax.Tuple(state))
    function = relax.Function(parameters, body, returned, signature.purity)
    builder.update_func(loop, builder.normalize(function))
    return builder.emit(loop(relax.ShapeExpr([_DEPTH]), sizes, condition, *operands))
