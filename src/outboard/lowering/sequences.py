"""Recurrent layers and sequence decoding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import INT64
from outboard.ops.dispatch import lowers
from outboard.ops.records import sequences as ops
from outboard.prims.macro_ops import Recurrence, offer

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


def _gates(x: Value, count: int) -> list[Value]:
    width = x.shape[-1] // count
    return [prims.narrow(x, -1, index * width, width) for index in range(count)]


def _cell(mode: str, driven: Value, recurrent: Value, state: Sequence[Value]) -> list[Value]:
    """The next state, given the affine maps of the input and of the last output."""
    if mode == "LSTM":
        admit, forget, candidate, show = _gates(driven + recurrent, 4)
        cell = prims.sigmoid(forget) * state[1]
        cell += prims.sigmoid(admit) * prims.apply("tanh", candidate)
        return [prims.sigmoid(show) * prims.apply("tanh", cell), cell]
    if mode == "GRU":
        reset, update, _ = map(prims.sigmoid, _gates(driven + recurrent, 3))
        candidate = prims.apply("tanh", _gates(driven, 3)[2] + reset * _gates(recurrent, 3)[2])
        return [(state[0] - candidate) * update + candidate]
    total = driven + recurrent
    return [prims.apply("tanh", total) if mode == "RNN_TANH" else prims.maximum(total, 0)]


@dataclass(frozen=True)
class _Direction:
    """One pass of one layer over the sequence."""

    mode: str
    backward: bool
    # The input's share of the gates for all times, computed in one large product.
    driven: Value
    weight: Value
    bias: Value
    lengths: Value | None

    def advance(self, trip: Value, outputs: Value, *state: Value) -> list[Value]:
        time = (self.driven.shape[0] - 1) - trip if self.backward else trip
        recurrent = state[0] @ self.weight + self.bias
        following = _cell(self.mode, prims.gather(self.driven, time), recurrent, state)
        output = following[0]
        if self.lengths:
            running = time < self.lengths
            output = prims.select(running, output, 0)
            following = [
                prims.select(running, *pair) for pair in zip(following, state, strict=True)
            ]
        return [prims.scatter("set", outputs, output, time), *following]


def _run_layer(passes: list[_Direction], states: list[list[Value]]) -> list[Sequence[Value]]:
    """The outputs and the last state of each direction. They share one loop."""
    steps, count = passes[0].driven.shape[0], len(states[0]) + 1

    def grouped(values: Sequence[Value]) -> list[Sequence[Value]]:
        return [values[start : start + count] for start in range(0, len(values), count)]

    def step(trip: Value, *values: Value) -> list[Value]:
        pairs = zip(passes, grouped(values), strict=True)
        return [value for direction, own in pairs for value in direction.advance(trip, *own)]

    outputs = prims.full((steps, *states[0][0].shape), 0, states[0][0].dtype)
    return grouped(prims.repeat(steps, [x for state in states for x in (outputs, *state)], step))


@lowers(ops.Rnn)
def rnn(op: ops.Rnn) -> tuple[Value, tuple[Value, ...]]:
    directions, x = 1 + op.is_bidirec, op.x
    total, parts = op.num_layers * directions, 2 if op.mode == "LSTM" else 1
    if (len(op.weight_list), len(op.pre_state)) != (4 * total, parts) or total < 1:
        raise OperandError(
            f"it has {len(op.weight_list)} weights and {len(op.pre_state)} states, but its mode "
            f"and layers take {4 * total} and {parts}."
        )
    prims.require_rank(x, 3, what="the sequence")
    batch, width = x.shape[1], op.weight_list[1].shape[-1]
    gates = _GATES[op.mode] * width
    initial = [prims.conform(s, (total, batch, width), "the first state") for s in op.pre_state]
    lengths = op.sequence_length and prims.conform(
        prims.cast(op.sequence_length, INT64), [batch], "the lengths"
    )
    column = lengths and prims.unsqueeze(lengths, 1)

    def affine(index: int, inputs: dims.Dim) -> tuple[Value, Value]:
        weight = prims.conform(op.weight_list[index], (gates, inputs), "a weight")
        bias = prims.conform(op.weight_list[2 * total + index], [gates], "a bias")
        return prims.transpose(weight, (1, 0)), bias

    last: list[Sequence[Value]] = []
    for first in range(0, total, directions):
        passes, states = [], []
        operands = [x, *(prims.narrow(s, 0, first, directions) for s in initial)]
        for index in range(first, first + directions):
            weight, bias = affine(2 * index, x.shape[2])
            recurrence = affine(2 * index + 1, width)
            passes.append(
                _Direction(op.mode, index > first, x @ weight + bias, *recurrence, column)
            )
            operands += [weight, bias, *recurrence]
            states.append([prims.squeeze(prims.narrow(s, 0, index, 1), [0]) for s in initial])
        finished = _run_layer(passes, states)
        operands += [lengths] if lengths else []
        x = prims.concat([own[0] for own in finished], -1)
        offer(x, Recurrence(op.mode, directions), *operands)
        for direction, own in enumerate(finished):
            for part, state in enumerate(own[1:]):
                offer(state, Recurrence(op.mode, directions, (part, direction)), *operands)
        last += [own[1:] for own in finished]
    return x, tuple(prims.stack(part, 0) for part in zip(*last, strict=True))


@lowers(ops.ViterbiDecode)
def viterbi_decode(op: ops.ViterbiDecode) -> tuple[Value, Value]:
    prims.require_rank(op.potentials, 3, what="`potentials`")
    batch, steps, tags = op.potentials.shape
    transitions = prims.conform(op.transition_params, (tags, tags), "`transition_params`")
    lengths = prims.conform(prims.cast(op.lengths, INT64), [batch], "`lengths`")
    furthest = prims.maximum(prims.reduce("maximum", lengths, [0]), 0)
    (longest,) = prims.to_sizes(furthest, "longest", counts=True)
    prims.require(steps >= longest, "a length is {}, but there are {} steps.", longest, steps)
    ends = [prims.narrow(transitions, 0, tags - row, 1) for row in (1, 2) if op.include_bos_eos_tag]
    return best_paths(op.potentials, transitions, prims.unsqueeze(lengths, 1), longest, ends)


def best_paths(
    potentials: Value, transitions: Value, lengths: Value, longest: dims.Dim, ends: Sequence[Value]
) -> tuple[Value, Value]:
    """Viterbi's scores and tags. `ends`, if any, are the rows for the start and for the end."""
    batch, _, tags = potentials.shape

    def extend(trip: Value, best: Value, origins: Value) -> list[Value]:
        running = trip + 1 < lengths
        routes = prims.unsqueeze(best, 2) + transitions
        longer = prims.reduce("maximum", routes, [1]) + prims.gather(potentials, trip + 1, axis=1)
        origin = prims.squeeze(prims.arg_extreme("maximum", routes, 1), [1])
        # A finished sequence keeps its tag, so that tracing back passes through its padding.
        origin = prims.select(running, origin, prims.iota(tags))
        return [
            prims.select(running, longer, best),
            prims.scatter("set", origins, origin, trip + 1),
        ]

    def trace_back(trip: Value, tag: Value, path: Value) -> list[Value]:
        time = (longest - 1) - trip
        earlier = prims.gather(origins, time, prims.iota(batch), tag)
        return [earlier, prims.scatter("set", path, tag, time, axis=1)]

    best = prims.squeeze(prims.narrow(potentials, 1, 0, 1), [1])
    if ends:
        best += ends[0]
    blank = prims.full((longest, batch, tags), 0, INT64)
    best, origins = prims.repeat(longest - 1, [best, blank], extend)
    if ends:
        best = prims.select(lengths > 0, best + ends[1], best)
    final = prims.squeeze(prims.arg_extreme("maximum", best, 1), [1])
    _, path = prims.repeat(longest, [final, prims.full((batch, longest), 0, INT64)], trace_back)
    return prims.reduce("maximum", best, [1]), prims.select(prims.iota(longest) < lengths, path, 0)
