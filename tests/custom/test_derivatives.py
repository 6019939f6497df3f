"""Derivatives through a registered backward and double backward."""

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec, ops, prims
from recordings import assert_agrees

pytestmark = pytest.mark.xdist_group("custom")

SPEC = TensorSpec("x", "float64", ["n"])
X = np.array([0.5, -1, 0.8])
DERIVATIVES = {
    "grad": outboard.grad,
    "second": lambda program: outboard.grad(outboard.grad(program)),
    "jvp": outboard.jvp,
    "vjp": outboard.vjp,
    "jacobian": outboard.jacobian,
    "hessian": outboard.hessian,
}


def network(cube, exp, x):
    y = cube(x) * ops.sin(exp(x)) + x
    return prims.repeat(2, [y], lambda _, z: [cube(ops.cos(z))])[0] * exp(-x)


@pytest.mark.parametrize("name", DERIVATIVES)
def test_they_equal_those_of_built_in_operators(name, features, edges):
    def rise(x):
        return edges.rise(x, x if name == "grad" else None, ops.cast(x, "int32"))[0]

    def run(cube, exp):
        program = DERIVATIVES[name](outboard.trace(lambda x: network(cube, exp, x), [SPEC]))
        feeds = {spec.name: X + index for index, spec in enumerate(program.inputs)}
        return outboard.interpret(program, feeds)[0]

    expected = run(lambda x: 0.5 * x * x * x, ops.exp)
    assert_agrees(run(lambda x: features.cube(x, 0.5), rise), expected, 1e-12)


def test_a_tall_jacobian_needs_only_the_backward(features):
    program = outboard.trace(lambda x: features.join([x, 2 * x], 0), [TensorSpec("x", "f8", [3])])
    expected = np.vstack([np.eye(3), 2 * np.eye(3)])
    assert_agrees(outboard.compile(outboard.jacobian(program))(X)[0], expected)


def test_a_missing_order_is_named(features):
    def traced(function):
        return outboard.trace(function, [SPEC])

    grad, joined = outboard.grad, traced(lambda x: ops.sin(features.join([x], 0)))
    with pytest.raises(
        OutboardError, match=r"toolbox has no backward.*PD_BUILD_GRAD_OP\(toolbox\)"
    ):
        grad(traced(features.toolbox))
    with pytest.raises(
        OutboardError, match=r"join has no double backward.*PD_BUILD_DOUBLE_GRAD_OP"
    ):
        grad(grad(joined))
    with pytest.raises(OutboardError, match="cube has no third derivative"):
        grad(grad(grad(traced(lambda x: features.cube(x, 1)))))
    with pytest.raises(OutboardError, match=r"forward mode .* custom operator join.*vjp"):
        outboard.jvp(joined)


def test_an_operator_off_the_path_needs_no_backward(features):
    def function(x, y):
        return [x * ops.sum(features.cube(y, 1)), features.toolbox(ops.reshape(x, [1, -1]))]

    program = outboard.grad(outboard.trace(function, [SPEC, TensorSpec("y", "f8", [3])]), "x")
    assert_agrees(outboard.interpret(program, {"x": X, "y": X})[0], np.full(3, sum(X**3)), 1e-12)


def test_a_flaw_blocks_only_the_order_that_needs_the_flawed_part(edges):
    x = np.full((1, 1, 5, 5), 7, "f4")
    specs = [TensorSpec("x", "f4", x.shape)]
    program = outboard.trace(lambda x: edges.corner(x, np.zeros(1, "f4"), 2), specs)
    slope, value = outboard.compile(outboard.grad(program, keep_outputs=True))(x)
    np.testing.assert_array_equal(value, x[..., :2, :2], strict=True)
    assert (slope.flat[0], slope.sum()) == (4, 4)
    for derive in outboard.hessian, outboard.jvp:
        with pytest.raises(OutboardError, match=r"double backward of .* corner: input 'Stray'"):
            derive(program)
