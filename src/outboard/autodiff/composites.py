"""Rules for composites. They are written in terms of the result, which keeps them finite."""

from __future__ import annotations

import math

from outboard import prims
from outboard.autodiff.elementwise import bounded
from outboard.autodiff.reverse import transpose_of
from outboard.autodiff.rules import Pull, Push, Tangent, jvp, linear, transpose
from outboard.ir import Value
from outboard.prims.composites import GELU_CUBIC


@jvp.register
def _sigmoid(primitive: prims.Sigmoid, at: Push) -> Value:
    return at.dx * (at.result * (1 - at.result))


@jvp.register
def _gelu(primitive: prims.Gelu, at: Push) -> Value:
    x = bounded(at.x)
    if primitive.approximate:
        rate = 2 * math.sqrt(2 / math.pi)
        gate = prims.sigmoid(x * (rate + rate * GELU_CUBIC * (x * x)))
        density = gate * (1 - gate) * (rate + 3 * rate * GELU_CUBIC * (x * x))
    else:
        gate = prims.apply("erf", x * math.sqrt(0.5)) * 0.5 + 0.5
        density = prims.apply("exp", x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
    return at.dx * (gate + x * density)


@jvp.register
def _softmax(primitive: prims.Softmax, at: Push) -> Value:
    weighted = at.dx * at.result
    return weighted - at.result * prims.reduce("add", weighted, [primitive.axis], keep=True)


@jvp.register
def _normalize(primitive: prims.Normalize, at: Push) -> Value:
    def mean(x: Value) -> Value:
        return prims.mean(x, primitive.axes, keep=True)

    centred = at.x - mean(at.x)
    factor = 1 / prims.apply("sqrt", mean(centred * centred) + primitive.epsilon)
    return (at.dx - mean(at.dx) - at.result * mean(at.dx * at.result)) * factor


jvp.register(prims.Resize, linear)


@transpose.register
def _resize(primitive: prims.Resize, at: Pull) -> Tangent:
    factors = primitive.repeats(at.x.type)
    if factors is None:
        return transpose_of(primitive.decompose, at.x, at.cotangent)
    runs = [n for size, factor in zip(at.x.shape, factors, strict=True) for n in (size, factor)]
    return prims.reduce("add", prims.reshape(at.cotangent, runs), range(1, len(runs), 2))
