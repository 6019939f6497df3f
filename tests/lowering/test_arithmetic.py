"""What Paddle cannot record for the arithmetic operators: tails, old writers and refusals."""

import numpy as np
import pytest

import outboard
from outboard import ops
from outboard.ir import Origin
from outboard.ops.dispatch import lower
from outboard.ops.records import SCHEMAS
from outboard.ops.schema import Context
from recordings import ENGINES

TAILS = np.float32([-80, -30, -10, -1e-3, -1e-10, 1e-10, 1e-3, 10, 19])
MATRIX = np.float32([[1, 2, 3], [4, 5, 6]])


def traced(function, *arrays):
    specs = [outboard.TensorSpec(f"x{i}", x.dtype, x.shape) for i, x in enumerate(arrays)]
    return outboard.trace(function, specs)


@pytest.fixture(params=ENGINES)
def run(request):
    def run(function, *arrays):
        model = ENGINES[request.param](traced(function, *arrays))
        return model({f"x{i}": x for i, x in enumerate(arrays)})

    return run


def written_by(writer, name, **arguments):
    schema = next(schema for schema in SCHEMAS if schema.name == name)
    return lower(schema, arguments, Context(writer), Origin(name))


def test_activations_keep_their_relative_accuracy(run):
    exact = {
        ops.softplus: lambda x: np.logaddexp(0, x),
        ops.logsigmoid: lambda x: -np.logaddexp(0, -x),
        ops.mish: lambda x: x * np.tanh(np.logaddexp(0, x)),
        ops.silu: lambda x: x / (1 + np.exp(-x)),
        ops.elu: lambda x: np.where(x > 0, x, np.expm1(x)),
    }
    results = run(lambda x: [function(x) for function in exact], TAILS)
    for got, formula in zip(results, exact.values(), strict=True):
        np.testing.assert_allclose(got, formula(TAILS.astype(np.float64)), rtol=1e-5)


def test_old_writers(run):
    def function(x, i):
        return [
            written_by((2, 2), "sum", x=i),
            written_by((2, 4), "dot", x=x, y=x),
            written_by((2, 4), "floor_divide", x=i, y=2),
            written_by((3, 0), "round", x=x / 2),
        ]

    total, dot, quotient, rounded = run(function, MATRIX, np.int32([-3, 7]))
    np.testing.assert_array_equal(total, np.int32([4]), strict=True)
    assert dot.tolist() == [[14], [77]]
    assert quotient.tolist() == [-1, 3]
    assert rounded.tolist() == [[1, 1, 2], [2, 3, 3]]


def test_old_axis_drops_trailing_ones(run):
    (got,) = run(lambda x: ops.add(x, [[10.0], [20.0], [30.0]], axis=2), MATRIX[None])
    assert got.tolist() == [[[11, 22, 33], [14, 25, 36]]]


def test_einsum_agrees_with_numpy(run):
    shapes = {
        "ij,jk,kl->li": [(2, 3), (3, 4), (4, 2)],
        "iji,j": [(3, 2, 3), (2,)],
        "iii->i": [(3, 3, 3)],
        "...i,...i->...": [(2, 1, 3), (4, 3)],
        "ij,ij->i": [(2, 1), (2, 3)],
        ",Ba": [(), (2, 3)],
    }
    rng = np.random.default_rng(0)
    for equation, sizes in shapes.items():
        arrays = [rng.random(shape) for shape in sizes]
        (got,) = run(lambda *xs, equation=equation: ops.einsum(xs, equation), *arrays)
        np.testing.assert_allclose(got, np.einsum(equation, *arrays), strict=True)


def test_a_computed_axis_must_exist(run):
    with pytest.raises(outboard.OutboardError, match="axis 2 does not exist"):
        run(ops.sum, MATRIX, np.int64([2]))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_length_cannot_decide_the_rank(engine):
    specs = [outboard.TensorSpec("x", "float32", ["n"])]
    outer = ENGINES[engine](outboard.trace(lambda x: ops.legacy_matmul(x, x, True, True), specs))
    assert outer({"x": MATRIX[0]})[0].shape == (3, 3)
    with pytest.raises(outboard.OutboardError, match="would change the rank"):
        outer({"x": MATRIX[0, :1]})


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.add(x, ops.cast(x, "int32")), "mix float32 and int32"),
        (lambda x: ops.add(x, [1.0, 2.0], axis=2), "`axis` is 2"),
        (lambda x: ops.add_n([x, ops.sum(x, 0, True)]), "axis 0 of an operand is 1"),
        (lambda x: ops.bitwise_not(x), "must be integer or boolean"),
        (lambda x: ops.clip(x, 2, 1), "must not exceed"),
        (lambda x: ops.mean(x, 2), "axis 2 does not exist"),
        (lambda x: ops.prelu(x, [0.1, 0.2], mode="channel"), "number of slopes is 2"),
        (lambda x: ops.matmul(x, x), "row length is 3"),
        (lambda x: ops.einsum([x], "i"), "does not fit a tensor of rank 2"),
        (lambda x: ops.einsum([x], "ij->k"), "must name axes of the operands"),
        (lambda x: ops.einsum([x], "ij,jk"), "2 terms for 1 operands"),
        (lambda x: ops.einsum([x], "i..j"), "must be letters"),
        (lambda x: ops.quantize_linear(x, [1.0], qmax=448), "float8"),
        (lambda x: ops.quantize_linear(x, [1.0], quant_axis=0), "number of scales is 1"),
        (lambda x: ops.fake_quantize_abs_max(x, 99), "bit length is 99"),
    ],
)
def test_refusal(function, message):
    with pytest.raises(outboard.OutboardError, match=message):
        traced(function, MATRIX)
