"""A recurrent layer as LSTM, GRU or RNN."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from outboard import prims
from outboard.export.onnx.primitives import operator
from outboard.ir import Value, dims
from outboard.ir.types import INT32
from outboard.passes.patterns import uniform_value
from outboard.prims.macro_ops import Recurrence

# For each mode: the operator, and which of Paddle's gates it takes in turn.
_OPERATORS = {
    "LSTM": ("LSTM", (0, 3, 1, 2)),
    "GRU": ("GRU", (1, 0, 2)),
    "RNN_TANH": ("RNN", (0,)),
    "RNN_RELU": ("RNN", (0,)),
}


def recurrence(layer: Recurrence, x: Value, *operands: Value) -> Value:
    (op_type, order), count = _OPERATORS[layer.mode], 2 if layer.mode == "LSTM" else 1
    end = count + 4 * layer.directions
    states, parameters, lengths = operands[:count], operands[count:end], operands[end:]
    (steps, batch, _), width = x.shape, states[0].shape[-1]

    def packed(parts: Sequence[Value]) -> Value:
        """[directions, gates, ...], from one [..., gates] for each direction."""
        whole = prims.move_axis(prims.stack(parts, 0), -1, 1)
        return prims.concat([prims.narrow(whole, 1, gate * width, width) for gate in order], 1)

    # An empty batch aborts ONNX Runtime, as does a GRU of no steps. They get one to throw away.
    filled, trips = dims.maximum(batch, 1), dims.maximum(steps, int(op_type == "GRU"))

    def not_empty(tensor: Value, axis: int) -> Value:
        widths = [(0, filled - batch if a == axis else 0) for a in range(tensor.rank)]
        return prims.pad(tensor, widths)

    weights, biases, recurrent, recurrent_biases = (packed(parameters[i::4]) for i in range(4))
    inputs = [
        prims.pad(x, [(0, trips - steps), (0, filled - batch), (0, 0)]),
        weights,
        recurrent,
        prims.concat([biases, recurrent_biases], 1),
        not_empty(prims.cast(prims.clip(lengths[0], 0, steps), INT32), 0) if lengths else None,
        *(None if _is_zero(state) else not_empty(state, 1) for state in states),
    ]
    options = _attributes(layer, dims.static(width))
    if layer.state is None:
        type = x.type.with_shape((trips, layer.directions, filled, width))
        outputs = prims.narrow(operator(op_type, type, *inputs, **options), 2, 0, batch)
        outputs = prims.narrow(outputs, 0, 0, steps)
        return prims.reshape(
            prims.move_axis(outputs, 1, 2), (steps, batch, layer.directions * width)
        )
    part, direction = layer.state
    type = x.type.with_shape((layer.directions, filled, width))
    last = prims.narrow(operator(op_type, type, *inputs, output=1 + part, **options), 1, 0, batch)
    starts_at_zero = _is_zero(states[part]) and trips == steps
    if not starts_at_zero and (lengths or not dims.proven(steps > 0)):
        # After no steps the state is the first one. ONNX Runtime gives zeros.
        taken = prims.minimum(lengths[0], steps) if lengths else prims.from_sizes(steps)
        last = prims.select(prims.along(taken, 1, 3) > 0, last, states[part])
    return prims.squeeze(prims.narrow(last, 0, direction, 1), [0])


def _is_zero(state: Value) -> bool:
    is_part = isinstance(state.primitive, prims.Slice)
    return uniform_value(state.operands[0] if is_part else state) == 0


def _attributes(layer: Recurrence, width: int) -> dict[str, Any]:
    options: dict[str, Any] = {"hidden_size": width}
    if layer.directions == 2:
        options["direction"] = "bidirectional"
    if layer.mode == "GRU":
        options["linear_before_reset"] = 1
    if layer.mode == "RNN_RELU":
        options["activations"] = ("Relu",) * layer.directions
    return options
