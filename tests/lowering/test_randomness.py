"""Draws without a seed of their own. The recorded `draws` cases hold Paddle's seeded ones."""

import functools

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import ops, prims
from recordings import assert_agrees, unpack

X = {"x": np.ones(3, "float32")}
ENGINES = {
    "interpret": lambda program: functools.partial(outboard.interpret, program),
    "compile": lambda program: outboard.compile(program).run,
}


def traced(function):
    return outboard.trace(function, [spec("x", None)])


def noise(x):
    return ops.uniform(ops.shape(x), "float64")


@functools.cache
def everywhere():
    """Equal draws: side by side, in nested and successive loops, in branches, and in two calls."""

    def more(_, drawn):
        return [prims.concat([drawn, ops.uniform([2], "float64")], 0)]

    looped = traced(lambda x: prims.repeat(x.size, [noise(x)], more))

    def function(x):
        nested = prims.repeat(2, [noise(x)], lambda i, y: more(i, *prims.repeat(x.size, [y], more)))
        chosen = prims.cond(ops.sum(x) > 0, lambda: [noise(x)], lambda: [noise(x) + 2])
        return [noise(x), noise(x), *nested, *chosen, looped(x), looped(x), noise(x)]

    return traced(function)


@pytest.mark.parametrize("engine", ENGINES)
def test_no_two_draws_trips_calls_or_runs_agree(engine):
    run = ENGINES[engine](everywhere())
    numbers = np.concatenate([x for seed in (None, None, 0, 1) for x in run(X, seed=seed)])
    assert len(set(numbers)) == len(numbers) == 4 * 49


@pytest.mark.parametrize("seed", [0, 7, np.int64(2**63 - 1)])
def test_a_seed_gives_the_same_numbers_in_each_engine_on_each_run(seed, tmp_path):
    program = everywhere()
    (model := outboard.compile(program)).save(tmp_path / "saved")
    expected = np.concatenate(outboard.interpret(program, X, seed=seed))
    for run in (model.run, model.run, outboard.load_compiled(tmp_path / "saved").run):
        np.testing.assert_array_equal(np.concatenate(run(X, seed=seed)), expected)


def test_other_distributions_follow_the_seed():
    def function(x):
        shape = [ops.shape(x)[0], 400]
        coins = ops.bernoulli(ops.full(shape, 0.3))
        return [ops.gaussian(shape, 1, 2), coins, ops.randint(0, 9, shape), ops.randperm(9)]

    program = traced(function)
    first, compiled = outboard.interpret(program, X, seed=1), outboard.compile(program)
    for got, expected in zip(compiled.run(X, seed=1), first, strict=True):
        assert_agrees(got, expected)
    assert all((a != b).any() for a, b in zip(compiled.run(X, seed=2), first, strict=True))
    moments = first[0].mean(), first[0].std(), first[1].mean(), first[2].mean()
    assert moments == pytest.approx((1, 2, 0.3, 4), rel=0.15)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_form_of_shape_gives_paddles_numbers(engine, tmp_path):
    def function(x):
        shapes = (
            [3, 700],
            ops.shape(ops.tile(x[:, None], [1, 700])),
            [ops.sum(ops.cast(x, "int64")), 700],
        )
        return [ops.uniform(shape, "float32", -0.3, 2.1, seed=1) for shape in shapes]

    expected = np.load(unpack("draws.attribute.pir", tmp_path) / "expected_0.npz")["out1"]
    for got in ENGINES[engine](traced(function))(X, seed=5):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_derivative_sees_the_draws_of_its_program(engine):
    def function(x):
        unused = noise(x)
        (y,) = prims.cond(ops.sum(x) > 0, lambda: [x * ops.uniform([3])], lambda: [x])
        return [y * ops.uniform(ops.shape(x)), unused]

    program = traced(function)
    value, _ = outboard.interpret(program, X, seed=3)
    np.testing.assert_array_equal(ENGINES[engine](outboard.grad(program))(X, seed=3)[0], value)


def test_forward_mode_sees_the_draws_of_each_trip():
    program = traced(lambda x: prims.repeat(x.size, [x], lambda _, y: [y * ops.uniform([1])]))
    derived = outboard.jvp(program)
    *_, slope = outboard.interpret(derived, {x.name: X["x"] for x in derived.inputs}, seed=3)
    np.testing.assert_array_equal(slope, outboard.interpret(program, X, seed=3)[0])


def test_fixing_sizes_leaves_the_draws_as_they_are():
    def function(x):
        (y,) = prims.cond(prims.from_sizes(x.size) > 5, lambda: [noise(x)], lambda: [noise(x) * 2])
        return [y, noise(x)]

    program = traced(function)
    fixed = outboard.compile(program, shapes={"x": (3,)})
    np.testing.assert_array_equal(fixed.run(X, seed=4), outboard.interpret(program, X, seed=4))


@pytest.mark.parametrize("seed", [-1, 2**63, 0.5, "1"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(outboard.OutboardError, match="seed is"):
        outboard.interpret(traced(noise), X, seed=seed)


def test_a_negative_size_names_the_operator():
    program = traced(lambda x: ops.uniform([ops.sum(ops.cast(x, "int64")) - 4]))
    with pytest.raises(outboard.OutboardError, match=r"uniform.*negative size -1"):
        outboard.interpret(program, X)
