"""Paddle 3.3 runs exports with each of its loaders, under their default settings."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import outboard
from environments import paddle_python
from graphs import conv, normal, spec
from outboard import ops, prims
from paddle_samples import SAMPLES, noisy_branch, tolerance_of, traced
from recordings import assert_agrees, check_outputs, unpack

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("paddle export")]

LOADERS = ("predictor", "jit", "static")
CASES = (
    *("flow.python_item_assignment.pir", "flow.while_nested.legacy", "field.matrix_nms_decay.pir"),
    *("detect.deformable_conv.pir", "detect.yolo_box.pir", "index.index_put.pir"),
    *("nn.bicubic.pir", "shape.squeeze.pir", "draws.attribute.pir", "draws.loop.legacy"),
)


def derivative(function, order):
    def make():
        program, feeds = function()
        for _ in range(order):
            program = outboard.grad(program, wrt="x0")
        return program, feeds

    return make


def _network(x):
    rng = np.random.default_rng(0)
    y = conv(x, prims.weight("w", normal(rng, 4, 3, 3, 3)), stride=2, padding=1)
    return ops.tanh(ops.pool2d(y, [2, 2], stride=[1, 1])) ** 2


def _weight_gradient():
    program, feeds = traced(_network, [(2, 2, 1), 3, (9, 9, 8), 7])
    return outboard.grad(program, wrt="w"), feeds


def _of(function):
    return lambda: traced(function, [(2, 2, 3), 5], dtype="float64")


# Paddle's own derivatives stop short of the first four, and its third of silu is wrong.
DERIVATIVES = {
    "silu": derivative(_of(ops.silu), 3),
    "layer_norm": derivative(_of(lambda x: ops.layer_norm(x, begin_norm_axis=1)[0] ** 3), 2),
    "log1p": derivative(_of(lambda x: ops.log1p(x * x)), 4),
    "network": derivative(lambda: traced(_network, [(2, 2, 1), 3, (9, 9, 8), 7]), 2),
    "weights": _weight_gradient,
}


class Paddle:
    """Exports programs, and then has one Paddle process run them all."""

    def __init__(self, root):
        self.root, self.feeds = root, {}

    def add(self, name, program, feeds):
        outboard.to_paddle(program, folder := self.root / name)
        sides = {"inputs": program.inputs, "outputs": program.outputs}
        names = {side: [x.name for x in specs] for side, specs in sides.items()}
        (folder / "names.json").write_text(json.dumps(names))
        for number, feed in enumerate(feeds):
            np.savez(folder / f"input_{number}.npz", *(feed[x.name] for x in program.inputs))
        self.feeds[name] = feeds

    def run(self, *loaders):
        script = Path(__file__).with_name("run_in_paddle.py")
        command = [paddle_python("3.3.1"), script, ",".join(loaders), *self.feeds]
        environment = {key: text for key, text in os.environ.items() if key != "PYTHONPATH"}
        subprocess.run(command, cwd=self.root, env=environment, check=True, capture_output=True)

    def error(self, name, loader):
        report = self.root / name / f"{loader}.txt"
        return report.read_text() if report.exists() else ""

    def results(self, name, loader):
        assert not self.error(name, loader)
        paths = (self.root / name / f"{loader}_{n}.npz" for n in range(len(self.feeds[name])))
        return [list(np.load(path).values()) for path in paths]


def check_programs(makers, loaders, folder):
    paddle, programs = Paddle(folder), {name: make() for name, make in makers.items()}
    for name, (program, feeds) in programs.items():
        paddle.add(name, program, feeds)
    paddle.run(*loaders)
    for name, (program, feeds) in programs.items():
        expected = [outboard.interpret(program, feed) for feed in feeds]
        # The Python face of Paddle Inference cannot return int16.
        has_int16 = any(x.dtype == np.int16 for x in program.outputs)
        for loader in set(loaders) - {"predictor" if has_int16 else None}:
            for results in zip(paddle.results(name, loader), expected, strict=True):
                for index, pair in enumerate(zip(*results, strict=True)):
                    try:
                        assert_agrees(*pair, tolerance_of(name))
                    except AssertionError as error:
                        raise AssertionError(f"{name}, {loader}, out{index}: {error}") from None


def test_every_sample_in_paddle_inference(tmp_path):
    check_programs(SAMPLES, ["predictor"], tmp_path)


def test_samples_in_the_other_loaders(tmp_path):
    first = {name: make for name, make in SAMPLES.items() if not name[-1].isdigit()}
    some = ("functions_float32", "combinations_int16", "convolution_0", "pooling_0", "loops_int8")
    check_programs(first | {name: SAMPLES[name] for name in some}, ["jit", "static"], tmp_path)


def test_derivatives_that_paddle_cannot_compute(tmp_path):
    check_programs(DERIVATIVES, LOADERS, tmp_path)


def test_a_quantized_model(tmp_path):
    """A value on a rounding boundary may go either way, so it is judged by its mean error."""
    rng = np.random.default_rng(0)

    def network(x):
        y = ops.relu(conv(x, prims.weight("w", normal(rng, 32, 32, 2, 2) / 9), padding=1))
        y = prims.normalize(prims.move_axis(y, 1, -1), [-1], 1e-5)
        return prims.softmax(y @ normal(rng, 32, 16), -1)

    feeds = [{"x": normal(rng, batch, 32, 6, 5)} for batch in (4, 1)]
    program = outboard.trace(network, [spec("x", None, 32, None, None)])
    quantized = outboard.quantize(program, feeds)
    (paddle := Paddle(tmp_path)).add("int8", quantized, feeds)
    paddle.run(*LOADERS)
    for loader in LOADERS:
        for (got,), feed in zip(paddle.results("int8", loader), feeds, strict=True):
            (own,), (plain,) = (outboard.interpret(each, feed) for each in (quantized, program))
            assert np.linalg.norm(got - own) < 0.1 * np.linalg.norm(plain - own)


def test_recorded_cases(tmp_path):
    paddle, cases = Paddle(tmp_path), {name: unpack(name, tmp_path / "cases") for name in CASES}
    for name, case in cases.items():
        feeds = [dict(np.load(path)) for path in sorted(case.glob("input_*.npz"))]
        paddle.add(name, outboard.load(case / "model"), feeds)
    paddle.run("predictor")
    for name, case in cases.items():
        results = iter(paddle.results(name, "predictor"))
        check_outputs(case, lambda _, results=results: next(results))


def test_known_values_fresh_draws_and_guards(tmp_path):
    paddle, ones = Paddle(tmp_path), {"x": np.ones(5, "float32")}
    paddle.add("silu", DERIVATIVES["silu"]()[0], [{"x0": np.full((1, 5), 0.5)}])
    paddle.add("branch", noisy_branch(), [ones, ones])
    pair = outboard.trace(lambda x: [x * ops.uniform([5]), x * ops.uniform([5])], [spec("x", 5)])
    paddle.add("pair", pair, [ones, ones])
    too_long = outboard.trace(lambda x: prims.narrow(x, 0, 0, 6), [spec("x", None)])
    paddle.add("guard", too_long, [ones])
    paddle.run(*LOADERS)
    for loader in LOADERS:
        np.testing.assert_allclose(paddle.results("silu", loader), -0.22085, atol=1e-5)
        (slope, value), (_, later) = paddle.results("branch", loader)
        assert (value == slope).all() and (value != later).any()
        assert len(np.unique(np.reshape(paddle.results("pair", loader), (4, 5)), axis=0)) == 4
        assert "AssertOp" in paddle.error("guard", loader)
