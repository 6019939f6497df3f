"""The public functions: what they take and give, their errors, and calls inside `trace`."""

import numpy as np
import pytest

import outboard
from graphs import normal, spec
from handwriting import draw
from outboard import OutboardError, ops, prims
from read_digits import MODEL

RNG = np.random.default_rng(0)
W, X = normal(RNG, 3, 2), normal(RNG, 4, 3)


def run(program, *arrays):
    names = (spec.name for spec in program.inputs)
    return outboard.interpret(program, dict(zip(names, arrays, strict=True)))


def names(specs):
    return [spec.name for spec in specs]


def close(got, expected):
    np.testing.assert_allclose(got, np.asarray(expected, np.float32), 1e-5, 1e-6, strict=True)


@pytest.fixture(scope="module")
def layer():
    def function(x, count):
        y = x @ prims.weight("w", W)
        return {"y": y, "squares": y * y, "twice": count * 2}

    return outboard.trace(function, [spec("x", None, 3), spec("count", dtype="int64")])


def test_grad(layer):
    gradient = outboard.grad(layer, wrt="x")
    assert (gradient.inputs, names(gradient.outputs)) == (layer.inputs, ["x@GRAD"])
    close(run(gradient, X, 1)[0], np.ones((4, 2)) @ W.T)
    both = outboard.grad(layer, ["w", "x"], output="squares", keep_outputs=True)
    assert names(both.outputs) == ["w@GRAD", "x@GRAD", "y", "squares", "twice"]
    by_weight, by_input, y, _, twice = run(both, X, 3)
    close(by_weight, 2 * X.T @ y)
    close(by_input, 2 * y @ W.T)
    assert twice == 6


def test_weights_keep_their_names_from_order_to_order(layer):
    assert list(outboard.grad(layer, "x").weights) == ["w"]
    close(run(outboard.grad(outboard.grad(layer, "x"), "w"), X, 1)[0], np.full((3, 2), 4))
    close(run(outboard.grad(outboard.grad(layer, "x"), "x"), X, 1)[0], np.zeros((4, 3)))
    with pytest.raises(ValueError, match="read-only"):
        layer.weights["w"][0] = 0


def test_jvp_and_vjp(layer):
    forward, reverse, v = outboard.jvp(layer), outboard.vjp(layer), normal(RNG, 4, 2)
    assert names(forward.inputs) == ["x", "count", "x@TANGENT"]
    assert names(forward.outputs) == ["y@TANGENT", "squares@TANGENT"]
    assert names(outboard.jvp(forward, "x").inputs)[-1] == "x@TANGENT2"
    assert names(reverse.inputs) == ["x", "count", "y@GRAD", "squares@GRAD"]
    close(run(forward, X, 1, X[::-1])[1], 2 * (X @ W) * (X[::-1] @ W))
    close(run(reverse, X, 1, v, 0 * v)[0], v @ W.T)
    with pytest.raises(OutboardError, match="'y@GRAD' has shape"):
        run(reverse, X, 1, v[1:], v)


def test_a_cotangent_must_fit_a_size_that_depends_on_data():
    reverse = outboard.vjp(outboard.trace(lambda x: ops.masked_select(x, x > 0), [spec("x", 3)]))
    close(run(reverse, [1, -1, 2], [5, 7])[0], [5, 0, 7])
    with pytest.raises(OutboardError, match="cotangent is 3, but must be 2"):
        run(reverse, [1, -1, 2], [5, 7, 9])


def test_jacobians_and_hessians(layer):
    expected = np.einsum("ac,db->abcd", np.eye(4), W)
    close(outboard.compile(outboard.jacobian(layer, "x"))(X, 1)[0], expected)
    hessian = outboard.hessian(layer, "w", output="squares")
    close(run(hessian, X, 1)[0], np.einsum("ac,bd->abcd", 2 * X.T @ X, np.eye(2)))
    tall = outboard.trace(lambda x: ops.sin(x[:, None] * W[:2]), [spec("x", 2)])
    slopes = np.cos(X[0, :2, None] * W[:2]) * W[:2]
    close(run(outboard.jacobian(tall), X[0, :2])[0], np.einsum("ab,ac->abc", slopes, np.eye(2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: outboard.grad(p, "count"), r"input count: int64\[\] is not floating-point"),
        (lambda p: outboard.jvp(p, "v"), "no input or floating-point weight 'v'.*weights are w"),
        (lambda p: outboard.vjp(p, 0), "`wrt` is 0, but must name"),
        (lambda p: outboard.grad(p, []), "must name"),
        (lambda p: outboard.grad(p, ["x", "x"]), "a name twice"),
        (lambda p: outboard.grad(p, output="twice"), "output twice.* is not floating-point"),
        (lambda p: outboard.grad(p, output=3), "there is no output 3"),
        (lambda p: outboard.jacobian(p, ["x", "w"]), "must be one name"),
        (lambda p: outboard.grad("model.json"), "takes a Program"),
        (lambda p: p(X, 1), "only inside `outboard.trace`"),
    ],
)
def test_refusals(layer, call, message):
    with pytest.raises(OutboardError, match=message):
        call(layer)


def test_programs_are_called_inside_a_trace(layer):
    def function(x, w):
        own, _, _ = layer(x[1:], 0)
        return own, layer(x, 0, weights={"w": w})[0], outboard.grad(layer)(X, 0)

    program = outboard.trace(function, [spec("x", "rows", 3), spec("w", 3, 2)])
    own, replaced, slopes = run(program, X, 2 * W)
    close(own, X[1:] @ W)
    close(replaced, 2 * X @ W)
    close(slopes, np.ones((4, 2)) @ W.T)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p, x: p(x), "1 inputs were given"),
        (lambda p, x: p(x[:, 1:], 0), r"takes x: float32\[x.0, 3\], but is given float32\[rows, 2"),
        (lambda p, x: p(x, 0.5), "do not convert safely"),
        (lambda p, x: p(x, 0, weights={"v": x}), "there is no weight 'v'"),
        (lambda p, x: x if x[0, 0] > 0 else -x, "has no value while it is traced"),
        (lambda p, x: x[x], "cannot index a tensor"),
        (lambda p, x: x[0, 0, 0], "no index for a tensor of rank 2"),
        (lambda p, x: x[:, 3], "positions 3 to 3"),
    ],
)
def test_bad_calls(layer, function, message):
    with pytest.raises(OutboardError, match=message):
        outboard.trace(lambda x: function(layer, x), [spec("x", "rows", 3)])


def test_two_weights_of_one_name_are_not_confused():
    program = outboard.trace(
        lambda x: x * prims.weight("w", W) * prims.weight("w", -W), [spec("x")]
    )
    with pytest.raises(OutboardError, match="2 different weights are named 'w'"):
        outboard.grad(program, "w")


def test_each_call_draws_anew():
    noise = outboard.trace(lambda: ops.uniform([4]), [])
    first, second = run(outboard.trace(lambda: [noise(), noise()], []))
    assert not np.isin(first, second).any()


def test_the_command(cli, tmp_path):
    np.save(tmp_path / "x.npy", picture := draw("12", RNG)[None, None])
    weight = next(iter(outboard.load(MODEL).weights))
    options = "-i", tmp_path / "x.npy", "--interpret", "-o", tmp_path / "slopes.npz"
    assert "picture@GRAD" in cli("grad", MODEL, "--wrt", "picture", "--wrt", weight, *options)
    expected = run(outboard.grad(outboard.load(MODEL), ["picture", weight]), picture)
    for got, wanted in zip(np.load(tmp_path / "slopes.npz").values(), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    cli("grad", MODEL, "--order", 2, *options)
    (expected,) = run(outboard.grad(outboard.grad(outboard.load(MODEL))), picture)
    np.testing.assert_array_equal(np.load(tmp_path / "slopes.npz")["picture@GRAD"], expected)
    assert "The inputs are picture" in cli("grad", MODEL, "--wrt", "x", *options, status=1)
