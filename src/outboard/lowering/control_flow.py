"""Lowers branches and loops over reassignable variables to `cond` and `while_loop`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from collections.abc import Set as AbstractSet
from weakref import WeakKeyDictionary

from outboard import prims
from outboard.errors import OperandError, UnsupportedError
from outboard.formats.operator_graph import Block, Branch, Loop
from outboard.ir import Builder, Origin, Value, current_builder
from outboard.ir.types import BOOL, FLOAT64
from outboard.lowering.carrying import Form, Held, form_of, pack, unpack
from outboard.lowering.liveness import live_before, written
from outboard.lowering.scope import Scope
from outboard.ops.dispatch import lowers
from outboard.ops.records import control_flow as ops
from outboard.prims.control import cond_reconciled

# Takes a block, and the variables that are live after it.
LowerBlock = Callable[[Scope, Block, AbstractSet[str]], None]

# Each trip that is set apart adds a copy of the body to the graph.
_MOST_TRIPS_APART = 3
# A body is lowered a few times for each time that the one around it is, which grows exponentially.
_MOST_LOWERINGS = 1000
_ADVICE = "Sizes may differ, but not dtype or rank: reshape or cast one of them and export again."


_lowerings: WeakKeyDictionary[Builder, Counter[Origin]] = WeakKeyDictionary()


class _Unsettled(Exception):
    """A trip left its variables in forms that the loop was not set up to carry."""

    def __init__(self, forms: list[Form]) -> None:
        self.forms = forms


def _count_lowering(loop: Loop) -> None:
    outermost = current_builder()
    while outermost.parent:
        outermost = outermost.parent
    counts = _lowerings.setdefault(outermost, Counter())
    counts[loop.origin] += 1
    if counts[loop.origin] > _MOST_LOWERINGS:
        # Not an OperandError, which would make the loops around it try again.
        raise UnsupportedError(
            f"{loop.origin}: this loop is inside too many others. Export a model with fewer."
        )


def _pack_all(held: Sequence[Held], forms: Sequence[Form]) -> list[Value]:
    return [part for item, form in zip(held, forms, strict=True) for part in pack(item, form)]


def _unpack_all(parts: Sequence[Value], forms: Sequence[Form]) -> list[Held]:
    remaining = iter(parts)
    return [unpack(remaining, form) for form in forms]


def _is_filler(held: Held) -> bool:
    """Paddle gives some constant to a variable that one branch leaves undefined."""
    while isinstance(held, Value) and isinstance(held.primitive, prims.Broadcast | prims.Reshape):
        held = held.operands[0]
    return isinstance(held, Value) and prims.known(held) is not None


def _joint_form(name: str, then: Held, otherwise: Held, *, then_wins: bool) -> Form:
    first, second = form_of(then), form_of(otherwise)
    if then_wins or first.fits(second) or _is_filler(otherwise):
        return first.join(second)
    if _is_filler(then):
        return second.join(first)
    raise OperandError(f"{name!r} is {first} in one branch and {second} in the other. {_ADVICE}")


def lower_branch(
    scope: Scope, step: Branch, live: AbstractSet[str], lower_block: LowerBlock
) -> None:
    def arm(block: Block) -> Callable[[Scope], None]:
        return lambda inner: lower_block(inner, block, live)

    names = [name for name in written([step]) if name in live]
    condition = scope.read_tensor(step.condition, step.origin)
    _fork(scope, condition, names, arm(step.then), arm(step.otherwise), then_wins=False)


def _fork(
    scope: Scope,
    condition: Value,
    names: list[str],
    then: Callable[[Scope], None],
    otherwise: Callable[[Scope], None],
    *,
    then_wins: bool,
) -> None:
    if (decided := prims.known(prims.cast(condition, BOOL))) is not None and decided.size == 1:
        (then if decided else otherwise)(scope)
        return
    forms: dict[str, Form] = {}

    def outcome(arm: Callable[[Scope], None]) -> dict[str, Held]:
        arm(inner := scope.nested())
        return {name: inner.held(name) for name in names}

    def reconcile(own: dict[str, Held], both: Sequence[dict[str, Held]]) -> list[Value]:
        for name in names:
            first, second = (held[name] for held in both)
            if first is second:
                scope.values[name] = first
            else:
                forms[name] = _joint_form(name, first, second, then_wins=then_wins)
        return _pack_all([own[name] for name in forms], list(forms.values()))

    parts = cond_reconciled(condition, lambda: outcome(then), lambda: outcome(otherwise), reconcile)
    scope.values.update(zip(forms, _unpack_all(parts, list(forms.values())), strict=True))


def lower_loop(
    scope: Scope, step: Loop, live: AbstractSet[str], lower_block: LowerBlock, trips_apart: int = 0
) -> None:
    """The body is traced again until the forms of the variables that it carries settle."""
    exposed = live_before(step.body)
    needed = (exposed - step.temporaries) | live
    names = [name for name in written(step.body) if name in needed]
    condition = scope.read_tensor(step.condition, step.origin)
    initial = [scope.held(name) for name in names]
    forms = list(map(form_of, initial))
    replaced: set[str] = set()

    def run_body(inner: Scope) -> None:
        _count_lowering(step)
        lower_block(inner, step.body, needed | {step.condition})

    def trip(*parts: Value) -> list[Value]:
        inner = scope.nested()
        inner.values.update(zip(names, _unpack_all(parts, forms), strict=True))
        run_body(inner)
        following = [inner.held(name) for name in names]
        wider = [form_of(held).join(form) for held, form in zip(following, forms, strict=True)]
        if wider != forms:
            raise _Unsettled(wider)
        return [inner.read_tensor(step.condition, step.origin), *_pack_all(following, forms)]

    def first_trip_then_the_rest(inner: Scope) -> None:
        run_body(inner)
        for name in step.temporaries:
            inner.values.pop(name, None)
        lower_loop(inner, step, live, lower_block, trips_apart + 1)

    while True:
        try:
            parts = prims.while_loop(condition, _pack_all(initial, forms), trip)
        except _Unsettled as unsettled:
            changes = zip(names, forms, unsettled.forms, strict=True)
            misfits = {name: (old, new) for name, old, new in changes if not old.fits(new)}
            forms = unsettled.forms
        else:
            scope.values.update(zip(names, _unpack_all(parts, forms), strict=True))
            return
        # A first value of another dtype or rank can be dropped, unless the body reads it.
        if awkward := [name for name in misfits if name in exposed or name in replaced]:
            break
        replaced.update(misfits)
    if trips_apart == _MOST_TRIPS_APART:
        old, new = misfits[awkward[0]]
        raise OperandError(f"{awkward[0]!r} is {old} on one trip and {new} on the next. {_ADVICE}")
    results = [name for name in names if name in live]
    _fork(scope, condition, results, first_trip_then_the_rest, lambda _: None, then_wins=True)


@lowers(ops.Increment)
def increment(op: ops.Increment) -> Value:
    return op.x + prims.cast(prims.constant(op.value, FLOAT64), op.x.dtype)
