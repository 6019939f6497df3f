"""The primitives' rules over random parameters and varying sizes, and at awkward points."""

import numpy as np
import pytest

import outboard
from differences import check_derivatives, compiled
from graphs import assert_engines_agree, conv, normal, spec
from outboard import ops, prims
from outboard.program import graph_of


def check(function, shapes, rng, *, fixed=(), indices=(), order=2, run=outboard.interpret):
    """Axes 0 and those after 1 vary, except in the inputs at the `fixed` positions."""
    specs = [
        spec(
            f"x{i}", *(n if i in fixed or a == 1 else None for a, n in enumerate(shape)), dtype="f8"
        )
        for i, shape in enumerate(shapes)
    ]
    program = outboard.trace(
        lambda *tensors: ops.sin(function(*tensors, *map(prims.constant, indices))), specs
    )
    feeds = {s.name: normal(rng, *n, dtype="f8") for s, n in zip(specs, shapes, strict=True)}
    assert check_derivatives(program, feeds, rng, order, run)


def engine(seed):
    """Every few cases are compiled too, to first order."""
    return {"run": compiled, "order": 1} if seed % 11 == 5 else {}


@pytest.mark.parametrize("seed", range(48))
def test_convolutions(seed):
    rng = np.random.default_rng(seed)
    rank, groups, last = int(rng.choice([1, 2, 2, 3])), int(rng.choice([1, 1, 2, 3])), seed % 4 == 1

    def each(*choices):
        return rng.choice(choices, rank).tolist()

    inputs, outputs = rng.choice([1, 1, 2, 3], 2).tolist()
    sizes, window = each(7, 8, 9) if rank < 3 else [7] * 3, each(1, 2, 3)
    options = {
        "strides": each(1, 1, 2, 3) if seed % 3 else [1] * rank,
        "spacing": each(1, 2, 3) if seed % 3 != 1 else None,
        "padding": list(zip(each(-1, 0, 1, 3), each(-1, 0, 1, 2), strict=True)),
        "dilations": each(1, 1, 2),
    }

    def function(x, filters):
        x = prims.move_axis(x, 1, -1) if last else x
        return prims.conv(x, filters, groups=groups, channels_last=last, **options) * 0.3

    shapes = (2, inputs * groups, *sizes), (outputs * groups, inputs, *window)
    check(function, shapes, rng, fixed=[1], **engine(seed))


@pytest.mark.parametrize("seed", range(24))
def test_pooling(seed):
    rng = np.random.default_rng(seed)
    window, strides = rng.integers(1, 4, (2, 2)).tolist()
    padding = [tuple(int(rng.integers(-1, k)) for _ in "ab") for k in window]
    strides = window if seed % 3 == 0 else strides
    combiner = "add" if seed % 4 < 2 else "maximum"

    def function(x):
        return prims.pool(
            combiner, x, window, strides=strides, padding=padding, channels_last=seed % 2 == 1
        )

    check(function, [(2, 6, 7, 8)], rng, **engine(seed))


@pytest.mark.parametrize("run", [outboard.interpret, compiled])
@pytest.mark.parametrize("combiner", ["set", "add", "multiply", "maximum", "minimum"])
def test_scatters_with_repeated_indices(combiner, run):
    rng = np.random.default_rng(0)
    indices = rng.integers(0, 2, (2, 3, 2))

    def function(x, updates, rows, columns):
        return prims.scatter(combiner, x, updates, rows, columns, axis=1)

    options = {"fixed": [1], "indices": indices, "run": run, "order": 1 if run is compiled else 3}
    check(function, [(2, 3, 2, 2), (2, 3, 2, 2)], rng, **options)


@pytest.mark.parametrize("combiner", ["add", "multiply", "maximum", "minimum"])
def test_reductions_and_running_totals(combiner):
    rng = np.random.default_rng(0)
    check(lambda x: prims.reduce(combiner, x, [1, 2]), [(2, 3, 2)], rng)
    check(lambda x: prims.accumulate(combiner, x, 0), [(5, 2)], rng)


@pytest.mark.parametrize("rows", [(3, 3), (1, 3), (3, 1), (1, 1), (1, 0)])
def test_sizes_that_broadcast_only_at_run_time(rows):
    check(lambda x, y: x * y, [(rows[0], 2), (rows[1], 2)], np.random.default_rng(0), order=3)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[::-1],
        np.s_[1::3, -1],
        np.s_[..., None, 5:1:-2],
        np.s_[9:],
        np.s_[-3:-1, 1:],
        np.s_[()],
    ],
)
def test_subscripts(index):
    x = normal(rng := np.random.default_rng(0), 5, 7)
    program = outboard.trace(lambda x: x[index], [spec("x", None, None)])
    np.testing.assert_array_equal(outboard.interpret(program, {"x": x})[0], x[index], strict=True)
    check(lambda x: x[index], [x.shape], rng)


def test_the_fill_of_a_padding():
    rng = np.random.default_rng(0)
    check(lambda x, fill: prims.pad(x, [(1, 0), (2, 1)], fill), [(2, 3), ()], rng)


def derivatives(function, x, orders):
    program = outboard.trace(function, [spec("x", *np.shape(x))])
    for _ in range(orders):
        program = outboard.grad(program)
        yield outboard.interpret(program, {"x": x})[0]


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (ops.relu, [-1, 0, 1], [0, 0, 1]),
        (ops.relu6, [0, 3, 6], [0, 1, 0]),
        (abs, [-2, 0, 2], [-1, 0, 1]),
        (ops.max, [1, 3, 3], [0, 0.5, 0.5]),
        (ops.prod, [2, 0, 5], [0, 10, 0]),
        (lambda x: ops.cumprod(x, axis=0), [2, 0, 5], [1, 12, 0]),
        (lambda x: ops.p_norm(x, 2.0, 0), [0, 0], [0, 0]),
        (lambda x: ops.maximum(x[0], x[1]), [2, 2], [0.5, 0.5]),
        (lambda x: x[0] ** x[1], [0, 0], [0, 0]),
        (
            lambda x: ops.pool2d(x[None, None], [2, 2], pooling_type="max"),
            [[0, 1], [1, 1]],
            [[0, 1], [0, 0]],
        ),
    ],
)
def test_corners_ties_and_zeros(function, x, expected):
    np.testing.assert_array_equal(next(derivatives(function, x, 1)), expected)


def test_a_power_ends_in_zeros_at_zero():
    assert [d.item() for d in derivatives(lambda x: x**3, 0.0, 5)] == [0, 0, 6, 0, 0]


@pytest.mark.parametrize(
    "function",
    [
        *(ops.sigmoid, ops.softplus, ops.logsigmoid, ops.silu, ops.mish, ops.tanh, ops.elu),
        *(ops.gelu, lambda x: ops.gelu(x, approximate=True), ops.erf, ops.softsign, ops.soft_relu),
        lambda x: ops.softmax(x)[..., 0],
        lambda x: ops.log_softmax(x)[..., 0],
        lambda x: ops.logsumexp(x, [-1]),
    ],
)
def test_large_inputs_stay_finite_at_every_order(function):
    sizes = np.array([19.9, 39, 88, 90, 200, 1e4, 1e10, 1e30], np.float32)
    x = np.stack([np.concatenate([sizes, -sizes]), np.zeros(16, np.float32)], 1)
    for derivative in derivatives(function, x, 5):
        assert np.isfinite(derivative).all()
    program = outboard.trace(function, [spec("x", *x.shape)])
    for _ in range(3):
        program = outboard.jvp(program, "x")
    feeds = {s.name: x if s.name == "x" else np.ones_like(x) for s in program.inputs}
    assert np.isfinite(outboard.interpret(program, feeds)[0]).all()


def test_orders_stay_small():
    """Four jvps in one direction need five products for each layer, not sixteen."""
    rng = np.random.default_rng(0)
    weights = [normal(rng, 1, 8), normal(rng, 8, 8), normal(rng, 8, 1)]
    program = outboard.trace(
        lambda x: ops.tanh(ops.tanh(x @ weights[0]) @ weights[1]) @ weights[2], [spec("x", None, 1)]
    )
    for _ in range(4):
        slope = outboard.jvp(program)
        program = outboard.trace(lambda x, f=slope: f(x, ops.full_like(x, 1)), program.inputs)
    nodes = graph_of(program).nodes
    assert sum(isinstance(node.primitive, prims.Matmul) for node in nodes) == 2 + 5 + 1
    assert len(nodes) < 120


def test_a_network_compiles_its_gradients_with_the_packed_kernels():
    rng = np.random.default_rng(0)

    def network(x):
        def layer(x, name, *shape, **options):
            return ops.hardswish(conv(x, prims.weight(name, normal(rng, *shape) * 0.3), **options))

        x = layer(x, "first", 16, 3, 3, 3, stride=2, padding=1)
        x = layer(x, "depthwise", 16, 1, 3, 3, stride=2, padding=1, groups=16)
        x = layer(x, "dense", 16, 16, 3, 3, padding=1)
        x = ops.nearest_interp(x, scale_factor=2.0)
        return layer(x, "strided", 8, 16, 1, 1, stride=2)

    program = outboard.trace(network, [spec("x", None, 3, None, None)])
    gradient = outboard.grad(program, ["x", *program.weights])
    model = assert_engines_agree(gradient, [normal(rng, 2, 3, 13, 18)], [normal(rng, 1, 3, 4, 1)])
    kinds = {kind for kind, _, _ in model._manifest.targets[model.target].steps}
    assert {"packed_conv", "packed_matmul", "winograd_conv"} <= kinds
    assert "scatter" not in kinds
