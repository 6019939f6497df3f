"""Where Paddle Inference goes wrong under its default settings, which turn oneDNN on."""

from __future__ import annotations

from collections.abc import Set

from outboard import prims
from outboard.export.convolution import TransposedConv
from outboard.ir import Dim, Node, Symbol, dims

# These are fused with the operator before or after them, whatever the dtypes and broadcasts. The
# fused kernel may not exist, or may leave a step out.
JOINS_OPERAND = {"abs", "sqrt", "tanh", "sigmoid", "gelu"}
JOINS_READER = {"matmul", "transpose", "conv2d", "conv3d", "conv2d_transpose"}
MOST_AXES = 6
_CRASH_IF_EMPTY = prims.Broadcast, prims.Reshape, prims.Transpose, prims.Slice, prims.Concat


def _may_be_empty(size: Dim) -> bool:
    return not dims.proven(size > 0)


def needs_float64(
    node: Node, input_symbols: Set[Symbol], *, last_is_fixed: bool, is_quantized: bool
) -> bool:
    """Whether a node's float32 kernel is unsound. oneDNN has none for float64.

    `last_is_fixed` says that the last operand is the same on every run.
    """
    values = *node.operands, *node.results
    match node.primitive:
        case prims.Uniform() | prims.Cast():  # They are not oneDNN's, and depend on the dtype.
            return False
        case _ if any(value.rank > MOST_AXES for value in values):
            return True
        case prims.Conv() | TransposedConv() if not last_is_fixed:
            return True  # The first run's filter is kept for all runs.
        case _ if is_quantized and all(
            dims.symbols(x.size) <= input_symbols and x.size != 0 for x in values
        ):
            return False
        case prims.Apply("exp"):  # NaN gives infinity.
            return True
        case prims.Apply("sqrt"):  # Without oneDNN, infinity gives NaN.
            return True
        case prims.Reduce():  # NaN is passed over, and a long sum loses digits.
            return True
        case prims.Matmul():  # A sum of no terms is left unset.
            return _may_be_empty(node.operands[0].shape[-1])
        case prims.Windowed():
            # An empty batch is an error. That is left to the caller, unless data decides the size.
            batch = node.result.shape[0]
            return batch == 0 or not dims.symbols(batch) <= input_symbols
    is_fragile = isinstance(node.primitive, _CRASH_IF_EMPTY)
    return is_fragile and any(_may_be_empty(value.size) for value in values)
