"""Which kernels count denormal numbers as zero.

Weight decay leaves the dead channels of a trained layer with weights near 1e-40, on which x86 is
up to a hundred times slower. Paddle's predictor flushes them too. All other kernels are exact.
"""

from __future__ import annotations

import numpy as np

from outboard import prims
from outboard.cpu.packed import Packed
from outboard.cpu.schedule.fusion import Group
from outboard.ir import Array
from outboard.ir.types import FLOAT32

# The product of a smaller weight and an ordinary input may be denormal.
_TINY = 2.0**-100
# Beside a weight this large, what is flushed lies far below the layer's rounding error.
_ORDINARY = 2.0**-40
_CHUNK = 1 << 16


def _has_dead_weights(weights: Array) -> bool:
    flat, is_tiny, is_ordinary = weights.ravel("K"), False, False
    for start in range(0, flat.size, _CHUNK):
        sizes = np.abs(flat[start : start + _CHUNK])
        is_tiny = is_tiny or bool(sizes[sizes < _TINY].any())
        is_ordinary = is_ordinary or bool(sizes.max() > _ORDINARY)
    return is_tiny and is_ordinary


def flushes_denormals(group: Group) -> bool:
    products = (node for node in group.all_nodes if isinstance(node.primitive, Packed))
    weights = (prims.known(node.operands[1]) for node in products)
    return any(w is not None and w.dtype == FLOAT32 and _has_dead_weights(w) for w in weights)
