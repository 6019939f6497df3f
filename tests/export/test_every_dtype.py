"""Each primitive on each dtype that it takes, in each export, against the interpreter."""

import contextlib
import functools
import itertools
import tempfile

import numpy as np
import pytest

import onnx_runs
import outboard
from graphs import conv, spec
from outboard import prims
from outboard.errors import OperandError
from outboard.store.portable.vocabulary import BINARY_FUNCTIONS, UNARY_FUNCTIONS
from recordings import assert_agrees, relax_runner

DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
COMBINERS = ["add", "multiply", "maximum", "minimum"]
TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


def uses(x, y, places):
    """By name. `x` and `y` are 4 by 6."""
    bind, image = functools.partial, prims.reshape(x, (1, 2, x.shape[0], 3))
    filters = prims.reshape(y[:2, :4], (2, 2, 1, 2))
    sliding = {"window": [2, 2], "strides": [1, 1], "padding": [(1, 0), (0, 1)]}
    found = {name: bind(prims.apply, name, x) for name in UNARY_FUNCTIONS}
    found |= {name: bind(prims.apply, name, x, y) for name in BINARY_FUNCTIONS}
    found |= {f"cast {name}": bind(prims.cast, x, np.dtype(name)) for name in DTYPES}
    for name in COMBINERS:
        found[f"reduce {name}"] = bind(prims.reduce, name, x, [1])
        found[f"accumulate {name}"] = bind(prims.accumulate, name, x, 0)
        found[f"scatter {name}"] = bind(prims.scatter, name, x, y, places)
    for name in "maximum", "minimum":
        found[f"arg {name}"] = bind(prims.arg_extreme, name, x, 1)
    for name in "add", "maximum":
        found[f"pool {name}"] = bind(prims.pool, name, image, **sliding)
    for name in "nearest", "linear", "cubic":
        alignment = "origins" if name == "nearest" else "centres"
        resize = prims.Resize(name, alignment, (2, 3), (6, 5), (None, None))
        found[f"resize {name}"] = bind(prims.emit, resize, image)
    return found | {
        "equal to a number": lambda: prims.equal(x, 1),
        "equal to itself": lambda: prims.equal(x, x),
        "select": lambda: prims.select(places[:, None] > 0, x, y),
        "broadcast": lambda: prims.broadcast_to(x[:1], (2, 3, 6)),
        "transpose": lambda: prims.transpose(image, (0, 3, 1, 2)),
        "slice": lambda: x[::-1, 1::2],
        "concat": lambda: prims.concat([x, y, prims.full_like(x, 1)], 1),
        "pad": lambda: prims.pad(x, [(1, 0), (0, 2)], 1),
        "gather": lambda: prims.gather(x, places, axis=1),
        "gather pairs": lambda: prims.gather(x, places, places),
        "scatter set": lambda: prims.scatter("set", x, y[:2], places[:2]),
        "argsort": lambda: prims.argsort(x),
        "argsort down": lambda: prims.argsort(x, descending=True),
        "matmul": lambda: prims.matmul(x, prims.transpose(y, (1, 0))),
        "conv": lambda: conv(image, filters, padding=1),
        "transposed conv": lambda: conv(image, filters, padding=1, spacing=[2, 2]),
        "sigmoid": lambda: prims.sigmoid(x),
        "gelu": lambda: prims.gelu(x),
        "gelu tanh": lambda: prims.gelu(x, approximate=True),
        "softmax": lambda: prims.softmax(x, 1),
        "normalize": lambda: prims.normalize(x, [1], 1e-5),
        "uniform": lambda: prims.uniform([5], x.dtype, seed=3),
        "sizes": lambda: prims.cast(prims.from_sizes(x.shape), x.dtype),
        "branch": lambda: prims.cond(places[0] > 0, lambda: [x], lambda: [y])[0],
        "loop": lambda: prims.repeat(places[0], [x], lambda _, z: [prims.maximum(z[::-1], y)])[0],
    }


def sweep(dtype, rows, wanted=lambda name: True):
    """A program with an output for each use that `dtype` allows."""

    def function(*inputs):
        results = {}
        for name, use in uses(*inputs).items():
            with contextlib.suppress(OperandError):
                results |= {name: use()} if wanted(name) else {}
        return results

    specs = [spec(name, rows, 6, dtype=dtype) for name in "xy"]
    return outboard.trace(function, [*specs, spec("places", rows, dtype="int64")])


def feeds(dtype):
    rng = np.random.default_rng(0)
    if (kind := np.dtype(dtype).kind) == "f":
        x, y = rng.standard_normal((2, 4, 6)).astype(dtype)
    else:
        x, y = rng.integers(0 if kind == "b" else -4, 2 if kind == "b" else 9, (2, 4, 6))
        x, y = x.astype(dtype), y.astype(dtype)
    if kind in "iu":
        y[y == 0] = 3
        x[1, 2], x[3, 4], y[2, 0] = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max
    x[0, :2] = y[0, :2]
    return {"x": x, "y": y, "places": np.array([2, 0, 2, 3])}


def paddle_runner(program):
    with tempfile.TemporaryDirectory() as folder:
        outboard.to_paddle(program, folder)
        return functools.partial(outboard.interpret, outboard.load(folder))


EXPORTS = {
    "relax": relax_runner,
    "onnx": lambda program: onnx_runs.runner(outboard.to_onnx(program)),
    "paddle": paddle_runner,
}


def faults(program, runner, dtype):
    results = runner(program)(feeds(dtype)), outboard.interpret(program, feeds(dtype))
    for output, got, expected in zip(program.outputs, *results, strict=True):
        try:
            assert_agrees(got, expected, TOLERANCES.get(expected.dtype.name, 0))
        except AssertionError as error:
            yield f"{output.name}: {error}"


# TVM takes seconds over each, so it gets one dtype of each kind.
@pytest.mark.parametrize(
    ("export", "dtype"),
    [
        *itertools.product(["onnx", "paddle"], DTYPES),
        *itertools.product(["relax"], ["bool", "uint8", "int16", "float16"]),
    ],
)
def test_an_export_agrees_and_prints_nothing(export, dtype, capfd):
    # ONNX has no seeded draws.
    program = sweep(dtype, "n", lambda name: (export, name) != ("onnx", "uniform"))
    assert len(program.outputs) > 40
    assert list(faults(program, EXPORTS[export], dtype)) == []
    assert capfd.readouterr() == ("", "")
