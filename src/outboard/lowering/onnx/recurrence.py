"""The loop that RNN, GRU and LSTM share, and the cell of each."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Shape, Value
from outboard.ir.types import INT64
from outboard.ops.onnx import products as ops

_Activation = Callable[[Value], Value]
_ACTIVATIONS: dict[str, _Activation] = {
    "Sigmoid": prims.sigmoid,
    "Tanh": functools.partial(prims.apply, "tanh"),
    "Relu": lambda x: prims.maximum(x, 0),
}
# For each operator: its number of gates, and its usual activations.
_CELLS: dict[type[ops.Recurrent], tuple[int, tuple[str, ...]]] = {
    ops.RNN: (1, ("Tanh",)),
    ops.GRU: (3, ("Sigmoid", "Tanh")),
    ops.LSTM: (4, ("Sigmoid", "Tanh", "Tanh")),
}


def _split(x: Value, count: int) -> list[Value]:
    width = x.shape[-1] // count
    return [prims.narrow(x, -1, index * width, width) for index in range(count)]


@dataclass(frozen=True)
class _Direction:
    op: ops.Recurrent
    backward: bool
    activations: Sequence[_Activation]
    # The input's share of the gates for all times, computed in one large product.
    driven: Value
    weight: Value
    bias: Value
    peepholes: Value | None
    lengths: Value | None

    def _cell(self, driven: Value, h: Value, *rest: Value) -> list[Value]:
        recurrent, gate = h @ self.weight + self.bias, self.activations[0]
        if isinstance(self.op, ops.RNN):
            return [gate(driven + recurrent)]
        if isinstance(self.op, ops.GRU):
            update, reset, _ = map(gate, _split(driven + recurrent, 3))
            if self.op.linear_before_reset:
                recalled = reset * _split(recurrent, 3)[2]
            else:
                recalled = (reset * h) @ _split(self.weight, 3)[2] + _split(self.bias, 3)[2]
            candidate = self.activations[1](_split(driven, 3)[2] + recalled)
            return [(h - candidate) * update + candidate]
        (c,), (admit, show, forget, candidate) = rest, _split(driven + recurrent, 4)
        if peepholes := self.peepholes and _split(self.peepholes, 3):
            admit, forget = admit + peepholes[0] * c, forget + peepholes[2] * c
        c = gate(forget) * c + gate(admit) * self.activations[1](candidate)
        return [gate(show + peepholes[1] * c if peepholes else show) * self.activations[2](c), c]

    def advance(self, trip: Value, outputs: Value, *state: Value) -> list[Value]:
        time = (self.driven.shape[0] - 1) - trip if self.backward else trip
        following = self._cell(prims.gather(self.driven, time), *state)
        output = following[0]
        if self.lengths:
            running = time < self.lengths
            output = prims.select(running, output, 0)
            following = [prims.select(running, *x) for x in zip(following, state, strict=True)]
        return [prims.scatter("set", outputs, output, time), *following]


def _activations(op: ops.Recurrent, directions: int) -> list[list[_Activation]]:
    usual = _CELLS[type(op)][1]
    names, count = op.activations or usual * directions, len(usual)
    if len(names) < count * directions or not set(names) <= _ACTIVATIONS.keys():
        raise OperandError(
            f"`activations` is {names!r:.80}, but must have {count} of Sigmoid, Tanh and Relu "
            "for each direction."
        )
    return [[_ACTIVATIONS[x] for x in names[i * count :][:count]] for i in range(directions)]


def recurrent_layer(op: ops.RNN | ops.GRU | ops.LSTM) -> tuple[Value, ...]:
    def time_first(x: Value) -> Value:
        prims.require_rank(x, 3, what="a sequence or a state")
        return prims.transpose(x, (1, 0, 2)) if op.layout else x

    def part(whole: Value | None, index: int, shape: Shape, what: str) -> Value:
        if whole is None:
            return prims.full(shape, 0, op.x.dtype)
        return prims.conform(whole, (directions, *shape), what)[index]

    x, directions = time_first(op.x), 2 if op.direction == "bidirectional" else 1
    steps, batch, features = x.shape
    width = op.recurrence.shape[-1] if op.hidden_size is None else op.hidden_size
    gates = _CELLS[type(op)][0] * width
    first = [op.initial_h, op.initial_c] if isinstance(op, ops.LSTM) else [op.initial_h]
    peepholes = op.peepholes if isinstance(op, ops.LSTM) else None
    lengths = op.lengths and prims.conform(prims.cast(op.lengths, INT64), [batch], "the lengths")
    passes, initial = [], []
    for i, activations in enumerate(_activations(op, directions)):
        weight = prims.transpose(part(op.weight, i, (gates, features), "W"), (1, 0))
        recurrence = prims.transpose(part(op.recurrence, i, (gates, width), "R"), (1, 0))
        bias, recurrent_bias = _split(part(op.bias, i, (2 * gates,), "B"), 2)
        passes.append(
            _Direction(
                op,
                backward=i == 1 or op.direction == "reverse",
                activations=activations,
                driven=x @ weight + bias,
                weight=recurrence,
                bias=recurrent_bias,
                peepholes=peepholes and part(peepholes, i, (3 * width,), "P"),
                lengths=lengths and prims.unsqueeze(lengths, 1),
            )
        )
        initial.append(prims.full((steps, batch, width), 0, x.dtype))
        initial += [part(s and time_first(s), i, (batch, width), "a first state") for s in first]
    count = 1 + len(first)

    def step(trip: Value, *values: Value) -> list[Value]:
        owned = (values[i * count :][:count] for i in range(directions))
        return [x for one, own in zip(passes, owned, strict=True) for x in one.advance(trip, *own)]

    final = prims.repeat(steps, initial, step)
    outputs, *last = (prims.stack(final[k::count], -3) for k in range(count))
    return prims.move_axis(outputs, 2, 0) if op.layout else outputs, *map(time_first, last)
