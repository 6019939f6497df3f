"""The training step of examples/bend_beam.py in one engine, in a process of its own.

For each line of input, it takes steps for a while and prints their losses and seconds as JSON.
"""

from __future__ import annotations

import itertools
import json
import math
import os
import sys
import time
from collections.abc import Callable

import numpy as np

LOAD, RATE, TURN_SECONDS = math.pi**4 / 2, 1e-3, 0.5

# Takes the step's number, trains, and returns the loss before it.
Step = Callable[[int], float]


def _rate(count: int) -> float:
    return RATE * math.sqrt(1 - 0.999**count) / (1 - 0.9**count)


def _deflection(tanh, x, weights):
    w0, b0, w1, b1, w2, b2 = weights
    clamp = 1 - x * x
    return clamp * clamp * (tanh(tanh(x @ w0 + b0) @ w1 + b1) @ w2 + b2)


def outboard_step(points: np.ndarray, weights: list[np.ndarray]) -> Step:
    import outboard
    from bend_beam import training_step

    model = outboard.compile(training_step(weights))
    state = [*weights, *map(np.zeros_like, 2 * weights)]

    def step(count: int) -> float:
        loss, *state[:] = model(points, _rate(count), *state)
        return float(loss)

    return step


def paddle_step(points: np.ndarray, weights: list[np.ndarray]) -> Step:
    """Eager mode has no forward mode, so the fourth derivative is four backward passes."""
    import paddle

    parameters = [paddle.create_parameter(w.shape, "float32") for w in weights]
    for parameter, weight in zip(parameters, weights, strict=True):
        parameter.set_value(weight)
    adam = paddle.optimizer.Adam(RATE, parameters=parameters)
    target = paddle.cos(math.pi * paddle.to_tensor(points))

    def step(count: int) -> float:
        x = paddle.to_tensor(points, stop_gradient=False)
        u = _deflection(paddle.tanh, x, parameters)
        for _ in range(4):
            (u,) = paddle.grad(u, x, create_graph=True)
        loss = paddle.mean(paddle.square(u / LOAD - target))
        loss.backward()
        adam.step()
        adam.clear_grad()
        return float(loss)

    return step


def jax_step(points: np.ndarray, weights: list[np.ndarray]) -> Step:
    import jax
    import jax.numpy as jnp

    def along_x(function):
        return lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1]

    def loss(weights, x):
        fourth = along_x(along_x(along_x(along_x(lambda x: _deflection(jnp.tanh, x, weights)))))
        return jnp.mean((fourth(x) / LOAD - jnp.cos(math.pi * x)) ** 2)

    @jax.jit
    def train(x, rate, weights, means, squares):
        value, slopes = jax.value_and_grad(loss)(weights, x)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, slopes)
        squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, slopes)
        moves = jax.tree.map(lambda m, s: rate * m / (jnp.sqrt(s) + 1e-8), means, squares)
        return value, jax.tree.map(jnp.subtract, weights, moves), means, squares

    x, zeros = jnp.asarray(points), list(map(np.zeros_like, weights))
    state = [weights, zeros, zeros]

    def step(count: int) -> float:
        value, *state[:] = train(x, _rate(count), *state)
        return float(value)

    return step


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")  # Engines print, so that goes to standard error.
    os.dup2(2, 1)
    engine = {"outboard": outboard_step, "paddle": paddle_step, "jax": jax_step}[sys.argv[1]]
    points, *weights = np.load(sys.argv[2]).values()
    step, counts = engine(points, weights), itertools.count(1)
    for _ in sys.stdin:
        losses, seconds = [], []
        while len(seconds) < 5 or sum(seconds[1:]) < TURN_SECONDS:
            start = time.perf_counter()
            losses.append(step(next(counts)))
            seconds.append(time.perf_counter() - start)
        print(json.dumps([losses, seconds[1:]]), file=answers, flush=True)


if __name__ == "__main__":
    main()
