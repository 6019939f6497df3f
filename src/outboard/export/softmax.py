"""Paddle's softmax in terms of the usual one, which other runtimes have and which can give 0."""

from __future__ import annotations

import math

from outboard import prims
from outboard.ir import Value
from outboard.passes.gates import Users
from outboard.prims.composites import LOGIT_RANGE


def is_only_weights(probabilities: Value, users: Users) -> bool:
    """Whether they only weigh the terms of sums, as in attention, where the floor is lost."""
    return all(
        user is not None
        and (
            is_only_weights(user.result, users)
            if isinstance(user.primitive, prims.Reshape | prims.Transpose)
            else isinstance(user.primitive, prims.Matmul)
        )
        for user in users[probabilities]
    )


def floored(usual: Value, axis: int) -> Value:
    largest = prims.reduce("maximum", usual, [axis], keep=True)
    return prims.maximum(usual, largest * math.exp(-LOGIT_RANGE))
