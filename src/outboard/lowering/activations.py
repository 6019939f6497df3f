"""Activations."""

from outboard import prims
from outboard.ir import Value
from outboard.ops.dispatch import lowers
from outboard.ops.records import activations as ops


@lowers(ops.Relu)
def relu(op: ops.Relu) -> Value:
    return prims.maximum(op.x, 0)


@lowers(ops.Hardsigmoid)
def hardsigmoid(op: ops.Hardsigmoid) -> Value:
    return prims.clip(op.x * op.slope + op.offset, 0, 1)
