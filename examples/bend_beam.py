"""Train a physics-informed network on a fourth-order equation, and draw the result.

A beam is clamped at x = -1 and x = 1, and bends by u(x) under a load:

    u'''' = LOAD * cos(pi x),    u = u' = 0 at both ends.

The exact answer is (1 + cos(pi x)) / 2. The network never sees it, only the equation.
"""

import argparse
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw

import outboard
from outboard import Tensor, TensorSpec, ops

Array = npt.NDArray[np.float32]

LOAD = math.pi**4 / 2
WIDTHS = (1, 32, 32, 1)
POINTS = np.linspace(-1, 1, 128, dtype=np.float32)[:, None]
PLACES = TensorSpec("x", "float32", ["points", 1])


def first_weights() -> list[Array]:
    """A matrix and a bias for each layer."""
    generator = np.random.default_rng(0)
    return [
        generator.normal(0, inputs**-0.5, shape).astype(np.float32)
        for inputs, outputs in itertools.pairwise(WIDTHS)
        for shape in ((inputs, outputs), (outputs,))
    ]


def specs_of(weights: Sequence[Array], stem: str) -> list[TensorSpec]:
    return [TensorSpec(f"{stem}{i}", w.dtype, w.shape) for i, w in enumerate(weights)]


def deflection(x: Tensor, *weights: Tensor) -> Tensor:
    *hidden, (matrix, bias) = zip(weights[::2], weights[1::2], strict=True)
    features = x
    for w, b in hidden:
        features = ops.tanh(features @ w + b)
    clamp = 1 - x * x  # Its square holds the ends still and level, whatever the weights are.
    return clamp * clamp * (features @ matrix + bias)


def along_x(program: outboard.Program) -> outboard.Program:
    """The derivative at each point. Forward mode suits a function of one variable."""
    slope = outboard.jvp(program, wrt="x")
    return outboard.trace(lambda x, *rest: slope(x, *rest, ops.full_like(x, 1)), program.inputs)


def training_step(weights: Sequence[Array]) -> outboard.Program:
    """One step of Adam: from the points, a rate and the state to the loss and the next state."""
    specs = specs_of(weights, "w")
    fourth = outboard.trace(deflection, [PLACES, *specs])
    for _ in range(4):
        fourth = along_x(fourth)

    def loss(x: Tensor, *weights: Tensor) -> Tensor:
        return ops.mean(ops.square(fourth(x, *weights) / LOAD - ops.cos(math.pi * x)))

    names = [spec.name for spec in specs]
    gradient = outboard.grad(outboard.trace(loss, fourth.inputs), wrt=names, keep_outputs=True)

    def step(x: Tensor, rate: Tensor, *state: Tensor) -> list[Tensor]:
        weights, means, squares = (state[i * len(specs) :][: len(specs)] for i in range(3))
        *slopes, value = gradient(x, *weights)
        new_means = [0.9 * m + 0.1 * g for m, g in zip(means, slopes, strict=True)]
        new_squares = [0.999 * s + 0.001 * g * g for s, g in zip(squares, slopes, strict=True)]
        moves = (
            rate * m / (ops.sqrt(s) + 1e-8) for m, s in zip(new_means, new_squares, strict=True)
        )
        return [
            value,
            *(w - d for w, d in zip(weights, moves, strict=True)),
            *new_means,
            *new_squares,
        ]

    moments = [*specs_of(weights, "mean"), *specs_of(weights, "square")]
    return outboard.trace(step, [PLACES, TensorSpec("rate", "float32", []), *specs, *moments])


def train(steps: int) -> list[Array]:
    weights = first_weights()
    step = outboard.compile(training_step(weights))
    state = [*weights, *(np.zeros_like(w) for w in 2 * weights)]
    for count in range(1, steps + 1):
        unbiased = math.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        loss, *state = step(POINTS, 0.01 * 0.01 ** (count / steps) * unbiased, *state)
        if count % max(steps // 5, 1) == 0:
            print(f"step {count:5}: loss {loss:.2e}", flush=True)
    return state[: len(weights)]


def draw(x: Array, exact: Array, learned: Array) -> Image.Image:
    picture = Image.new("RGB", (640, 360), "white")
    pen = ImageDraw.Draw(picture)
    across = 320 + 280 * x
    for wall in (32, 600):
        pen.rectangle((wall, 30, wall + 8, 110), "dimgray")
    pen.line(list(zip(across, 70 + 250 * exact, strict=True)), "lightsteelblue", 7, "curve")
    for place in zip(across[::5], 70 + 250 * learned[::5], strict=True):
        pen.circle(place, 3, "crimson")
    pen.text((320, 50), "exact solution", "steelblue", anchor="mm", font_size=18)
    pen.text((320, 76), "network", "crimson", anchor="mm", font_size=18)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=3000, help="steps of training")
    parser.add_argument("--output", type=Path, default="beam.png", help="the picture to write")
    arguments = parser.parse_args()

    weights = train(arguments.steps)
    network = outboard.trace(deflection, [PLACES, *specs_of(weights, "w")])
    x = np.linspace(-1, 1, 201, dtype=np.float32)  # Other points than it was trained on.
    learned = outboard.compile(network)(x[:, None], *weights)[0][:, 0]
    exact = (1 + np.cos(np.pi * x)) / 2
    draw(x, exact, learned).save(arguments.output)
    print(f"Largest error: {np.abs(learned - exact).max():.1e}. Drew {arguments.output}")


if __name__ == "__main__":
    main()
