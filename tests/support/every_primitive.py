"""A program that uses every word of the saved format.

Run this file to record it as a new fixture: python tests/support/every_primitive.py NAME
A name that ends in -custom records a custom operator's call, and one in -algebra the primitives of
linear algebra. Never replace a released fixture.
"""

import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

import outboard
from graphs import conv, normal, spec
from outboard import prims
from outboard.ir import Origin, current_builder, dims
from outboard.store.portable import vocabulary

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"
_COMBINERS = ("add", "multiply", "maximum", "minimum")


def _functions(x, whole):
    """`x` is in (0, 1), and `whole` is positive."""
    on_integers = ("invert", "floor_divide", "and", "or", "xor")
    for name in vocabulary.UNARY_FUNCTIONS + vocabulary.BINARY_FUNCTIONS:
        operand = whole if name in on_integers else x + 1 if name == "acosh" else x
        others = [prims.flip(operand, 0)] * (name in vocabulary.BINARY_FUNCTIONS)
        yield prims.cast(prims.apply(name, operand, *others), x.dtype)
    for name in vocabulary.DTYPES:
        yield prims.cast(prims.cast(whole, np.dtype(name)), x.dtype)
    yield from (prims.sigmoid(x), prims.gelu(x), prims.gelu(x, approximate=True))


def _layers(image, rng):
    filters = prims.weight("filters", normal(rng, 4, 1, 3, 3))
    with current_builder().originating(Origin("conv2d", "features", 7, "net.json")):
        y = conv(image, filters, stride=2, dilation=2, padding=1, groups=2, spacing=[1, 2])
    for combiner in ("add", "maximum"):
        yield prims.pool(combiner, y, [2, 1], strides=[1, 1], padding=[(1, 0), (0, 0)])
    yield prims.softmax(prims.normalize(y, [1], 1e-5) @ prims.transpose(y, [0, 1, 3, 2]), 2)
    ways = ("nearest", "origins", 1.5), ("linear", "centres", None), ("cubic", "corners", None)
    for method, alignment, scale in ways:
        size = image.shape[2] * 3 // 2
        yield prims.emit(prims.Resize(method, alignment, (2,), (size,), (scale,)), image)


def _orders(x, whole):
    places = prims.apply("modulo", whole, x.size)
    yield prims.concat([prims.reduce(name, x, [0], keep=True) for name in _COMBINERS], 0)
    yield prims.accumulate("add", prims.gather(x, prims.argsort(x, descending=True)), 0)
    yield prims.scatter("set", prims.scatter("add", x, x, places), -x, places)
    yield prims.arg_extreme("maximum", x, 0) - prims.arg_extreme("minimum", x, 0)
    yield prims.pad(prims.true_positions(x > 0.5), [(1, x.size)], 9)
    yield prims.select(x > 0.5, x, prims.uniform(x.shape, x.dtype, seed=42))
    yield prims.uniform([2], x.dtype) < 1


def _control(x):
    def step(index, grown):
        total = prims.reduce("add", grown, [0])
        return prims.cond(total > 4, lambda: [grown * 0.5], lambda: [prims.concat([grown, x], 0)])

    return prims.repeat(3, [x], step)


def _sizes(n, m):
    formulas = [n * m - 1, n // m, dims.maximum(n, m), dims.minimum(n, m), dims.broadcast(n, n * n)]
    return prims.from_sizes([*formulas, dims.choose(n >= m, n, 2)])


def program():
    def function(x, whole, image):
        return [
            prims.stack(list(_functions(x, whole)), 0),
            *_layers(image, np.random.default_rng(0)),
            *_orders(x, whole),
            *_control(x),
            _sizes(x.size, image.shape[2]),
        ]

    inputs = [spec("x", "n"), spec("whole", "n", dtype="int64"), spec("图像", 1, 2, None, 6)]
    return outboard.trace(function, inputs)


def feeds():
    rng = np.random.default_rng(1)
    x, whole = rng.uniform(0.2, 0.8, 5).astype("float32"), rng.integers(1, 100, 5)
    return {"x": x, "whole": whole, "图像": normal(rng, 1, 2, 7, 6)}


def linear_algebra():
    """A program and its feeds. Products hide the signs and the order that are free."""

    def function(x):
        definite = x @ prims.transpose(x, [1, 0])
        yield from (prims.solve(x, definite, form) for form in ("general", "upper", "lower"))
        yield from (prims.factorize(method, x) for method in ("lu", "qr", "complete_qr"))
        yield prims.factorize("cholesky", definite)
        yield prims.reduce("add", abs(prims.factorize("svd", x)), [1])
        vectors = prims.Complex.unstacked(prims.factorize("eig", prims.stack([x, definite], 0)))
        squares = vectors.squared_size()
        yield prims.reduce("add", squares / prims.reduce("add", squares, [0]), [1])
        yield prims.emit(prims.Fourier(), prims.stack([x, definite], 0))

    program = outboard.trace(lambda x: list(function(x)), [spec("x", "n", "n", dtype="float64")])
    return program, {"x": normal(np.random.default_rng(2), 3, 3, dtype="float64")}


def custom_call():
    """A program and its feeds. It is apart, since on other machines it needs a C++ compiler."""
    operators = outboard.load_custom_ops(FIXTURES.with_name("scaled.cc"))
    program = outboard.trace(lambda x: operators.scaled(x, factor=2.5), [spec("x", None)])
    return program, {"x": np.array([1, -2, 3], "float32")}


def record(name, program, feeds):
    (folder := FIXTURES / name).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        outboard.compile(program, target="x86-64").save(path := Path(scratch, "model"))
        (folder / "model.outboard.xz").write_bytes(lzma.compress(path.read_bytes()))
    np.savez(folder / "input.npz", **feeds)
    np.savez(folder / "expected.npz", *outboard.interpret(program, feeds))


if __name__ == "__main__":
    special = {"custom": custom_call, "algebra": linear_algebra}.get(sys.argv[1].split("-")[-1])
    record(sys.argv[1], *(special() if special else (program(), feeds())))
