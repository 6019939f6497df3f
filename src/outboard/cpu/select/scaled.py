"""Products of floats in int16, with a step for each row of inputs and each column of weights.

A sum of products is at most the product of the two vectors' lengths. So each vector is scaled by
its length, not by its largest element, and no int32 accumulator can overflow.
"""

from __future__ import annotations

import numpy as np

from outboard.ir import Array
from outboard.ir.types import FLOAT32, INT16

# Rounding lengthens a vector of the largest depth by 32 at most, which these leave room for.
INPUT_LENGTH, _WEIGHT_LENGTH = 32_720, 65_400
# Sums take this factor before their row's step, so as to overflow no sooner than the result.
HEADROOM = 2.0**-16
# The error grows with the root of the depth. Here it is a quarter of what bfloat16 may lose.
LARGEST_DEPTH = 1 << 12
# A channel whose weights are this much smaller than the others' would make denormal numbers.
_DEAD = 2.0**-100


def scale_weights(weights: Array) -> tuple[Array, Array, Array]:
    """[taps, channels, columns] as int16, with a factor for each channel and each column.

    The channels' weights are made equally large, and their inputs take the difference. So an input
    keeps as many bits as it matters to the result, however large or small it is.
    """

    def normalized(x: Array, sizes: Array) -> tuple[Array, Array]:
        sizes = np.where(sizes > _DEAD * min(sizes.max(), 1), sizes, 0)
        return np.divide(x, sizes, out=np.zeros_like(x), where=sizes > 0), sizes.ravel()

    def largest(x: Array, axes: tuple[int, ...]) -> Array:
        return np.asarray(np.maximum(x.max(axes, keepdims=True), -x.min(axes, keepdims=True)))

    weights, columns = normalized(weights, largest(weights, (0, 1)))
    weights, channels = normalized(weights, largest(weights, (0, 2)))
    # Each tap has accumulators of its own.
    lengths = np.sqrt(np.einsum("tkn,tkn->tn", weights, weights, dtype=np.float64)).max(0)
    steps = np.maximum(
        lengths / _WEIGHT_LENGTH, largest(weights, (0, 1)).ravel() / np.iinfo(INT16).max
    )
    weights, steps = normalized(weights, steps.astype(FLOAT32))
    return np.rint(weights).astype(INT16), channels, columns * (steps / HEADROOM)
