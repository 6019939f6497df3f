"""The words of the portable graph. Saved files depend on them, so they may only be added to.

To rename or drop a primitive or a field, or to change its meaning, raise the format's version and
have the decoder translate the old word. A new primitive needs only a new entry.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from outboard import prims
from outboard.ir import Primitive, dims


class Scalar(Enum):
    """A kind of field that is neither a list nor a choice of words."""

    AXIS = "axis"  # Of the first operand.
    COUNT = "count"
    POSITIVE = "positive"
    INTEGER = "integer"
    FLAG = "flag"
    FLOAT = "float"
    OPTIONAL_FLOAT = "float or null"
    TEXT = "text"
    DTYPE = "dtype"
    SIZE = "size"
    CONDITION = "condition"
    SYMBOL = "symbol"
    TYPE = "type"
    TENSOR = "tensor"
    GRAPH = "graph"
    LIBRARY = "library"
    ATTRIBUTES = "attributes"


# A list stands for any number of its one item, and a tuple for one of its words.
Kind: TypeAlias = Scalar | list["Kind"] | tuple[str, ...]


@dataclass(frozen=True)
class Form:
    primitive: type[Primitive]
    fields: Mapping[str, Kind]


DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
)
SIZE_FUNCTIONS: Mapping[str, dims.Function] = {
    "floordiv": "floordiv",
    "max": "max",
    "min": "min",
    "choose": "choose",
    "stretch": "broadcast",
}
UNARY_FUNCTIONS = (
    *("abs", "negative", "invert", "floor", "ceil", "trunc", "rint", "sqrt", "erf"),
    *("exp", "expm1", "log", "log1p", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
BINARY_FUNCTIONS = (
    *("add", "subtract", "multiply", "divide", "floor_divide", "modulo", "power", "atan2"),
    *("maximum", "minimum", "and", "or", "xor", "equal", "less", "less_equal"),
)

_COMBINERS = ("add", "multiply", "maximum", "minimum")
_SHAPE: Kind = [Scalar.SIZE]
_CONTROL: Mapping[str, Kind] = {"types": [Scalar.TYPE], "fresh": [Scalar.SYMBOL]}
_WINDOWED: Mapping[str, Kind] = {
    "strides": [Scalar.POSITIVE],
    "padding": [[Scalar.SIZE]],
    "dilations": [Scalar.POSITIVE],
    "channels_last": Scalar.FLAG,
}

FORMS: Mapping[str, Form] = {
    "constant": Form(prims.Constant, {"array": Scalar.TENSOR}),
    "weight": Form(prims.Weight, {"label": Scalar.TEXT, "array": Scalar.TENSOR}),
    "sizes": Form(
        prims.Sizes, {"elements": _SHAPE, "shape": [Scalar.COUNT], "dtype": Scalar.DTYPE}
    ),
    "read_sizes": Form(prims.ReadSizes, {"symbols": [Scalar.SYMBOL]}),
    "guard": Form(
        prims.Guard, {"condition": Scalar.CONDITION, "message": Scalar.TEXT, "sizes": _SHAPE}
    ),
    "iota": Form(prims.Iota, {"size": Scalar.SIZE}),
    "uniform": Form(
        prims.Uniform,
        {"shape": _SHAPE, "dtype": Scalar.DTYPE, "seed": Scalar.INTEGER, "stream": Scalar.COUNT},
    ),
    "apply": Form(prims.Apply, {"function": UNARY_FUNCTIONS + BINARY_FUNCTIONS}),
    "select": Form(prims.Select, {}),
    "cast": Form(prims.Cast, {"dtype": Scalar.DTYPE}),
    "broadcast": Form(prims.Broadcast, {"shape": _SHAPE}),
    "reshape": Form(prims.Reshape, {"shape": _SHAPE}),
    "transpose": Form(prims.Transpose, {"order": [Scalar.AXIS]}),
    "slice": Form(
        prims.Slice,
        {"axis": Scalar.AXIS, "start": Scalar.SIZE, "size": Scalar.SIZE, "step": Scalar.SIZE},
    ),
    "concat": Form(prims.Concat, {"axis": Scalar.AXIS}),
    "pad": Form(prims.Pad, {"widths": [[Scalar.SIZE]]}),
    "gather": Form(prims.Gather, {"axis": Scalar.AXIS}),
    "scatter": Form(prims.Scatter, {"combiner": (*_COMBINERS, "set"), "axis": Scalar.AXIS}),
    "reduce": Form(prims.Reduce, {"combiner": _COMBINERS, "axes": [Scalar.AXIS]}),
    "accumulate": Form(prims.Accumulate, {"combiner": _COMBINERS, "axis": Scalar.AXIS}),
    "argsort": Form(prims.Argsort, {"descending": Scalar.FLAG}),
    "matmul": Form(prims.Matmul, {}),
    "conv": Form(
        prims.Conv, {**_WINDOWED, "groups": Scalar.POSITIVE, "spacing": [Scalar.POSITIVE]}
    ),
    "pool": Form(
        prims.Pool, {**_WINDOWED, "combiner": ("add", "maximum"), "window": [Scalar.POSITIVE]}
    ),
    "sigmoid": Form(prims.Sigmoid, {}),
    "gelu": Form(prims.Gelu, {"approximate": Scalar.FLAG}),
    "softmax": Form(prims.Softmax, {"axis": Scalar.AXIS}),
    "normalize": Form(prims.Normalize, {"axes": [Scalar.AXIS], "epsilon": Scalar.FLOAT}),
    "arg_extreme": Form(
        prims.ArgExtreme, {"combiner": ("maximum", "minimum"), "axis": Scalar.AXIS}
    ),
    "resize": Form(
        prims.Resize,
        {
            "method": ("nearest", "linear", "cubic"),
            "alignment": ("corners", "centres", "origins"),
            "axes": [Scalar.AXIS],
            "sizes": _SHAPE,
            "scales": [Scalar.OPTIONAL_FLOAT],
        },
    ),
    "fourier": Form(prims.Fourier, {}),
    "solve": Form(prims.Solve, {"form": ("general", "upper", "lower")}),
    "factorize": Form(
        prims.Factorize, {"method": ("lu", "cholesky", "qr", "complete_qr", "svd", "eig")}
    ),
    "custom_call": Form(
        prims.CustomCall,
        {
            "library": Scalar.LIBRARY,
            "operator": Scalar.TEXT,
            "order": Scalar.COUNT,
            "attributes": Scalar.ATTRIBUTES,
            "input_counts": [Scalar.COUNT],
            "output_counts": [Scalar.COUNT],
            "dtypes": [Scalar.DTYPE],
            "shapes": [_SHAPE],
            "fresh": [Scalar.SYMBOL],
        },
    ),
    "if": Form(prims.If, {**_CONTROL, "then": Scalar.GRAPH, "otherwise": Scalar.GRAPH}),
    "while": Form(prims.While, {**_CONTROL, "body": Scalar.GRAPH}),
}
