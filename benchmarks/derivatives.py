"""What derivatives cost: a detector's input gradient, and a training step against peers."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import outboard
from workloads import HOME, MAIN, ROOT, environment, paddle_python

ROUNDS = 12


def gradient_cost() -> None:
    workload = MAIN[0]
    (x,), program = np.load(workload.prepare()[0]).values(), outboard.load(workload.file)
    models = [outboard.compile(program), outboard.compile(outboard.grad(program))]
    seconds: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for model, times in zip(models, seconds, strict=True):
            model(x)  # Fills the caches with this model's data.
            for _ in range(3):
                start = time.perf_counter()
                model(x)
                times.append(time.perf_counter() - start)
    forward, gradient = np.median(seconds, axis=1) * 1e3
    print(f"{workload.label}: forward {forward:.1f} ms, input gradient {gradient:.1f} ms")
    print(f"  the gradient, with its own forward pass, costs {gradient / forward:.2f}×")


def _turn(process: subprocess.Popen[str]) -> tuple[list[float], list[float]]:
    print(file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        sys.exit(f"{process.args[2]} stopped; see {HOME / 'beam.log'}")
    return json.loads(line)


def training_step() -> None:
    from bend_beam import POINTS, first_weights

    np.savez(start := HOME / "beam.npz", POINTS, *first_weights())
    pythons = {
        "outboard": sys.executable,
        "paddle": paddle_python("3.3.1"),
        "jax": environment("jax", "jax"),
    }
    script = Path(__file__).with_name("beam_engines.py")
    settings = os.environ | {"PYTHONPATH": str(ROOT / "examples"), "JAX_PLATFORMS": "cpu"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": settings}
    with ExitStack() as stack:
        log = stack.enter_context((HOME / "beam.log").open("w"))
        processes = {
            name: stack.enter_context(
                subprocess.Popen([python, script, name, start], stderr=log, **pipes)
            )
            for name, python in pythons.items()
        }
        losses = {name: _turn(process)[0][:5] for name, process in processes.items()}
        for name, own in losses.items():
            np.testing.assert_allclose(own, losses["paddle"], rtol=1e-3, err_msg=name)
        seconds = {name: [] for name in processes}
        for _ in range(ROUNDS):
            for name, process in processes.items():
                seconds[name] += _turn(process)[1]
    print("One training step of examples/bend_beam.py; the first five losses agree")
    for name, times in seconds.items():
        ratio = np.median(times) / np.median(seconds["outboard"])
        print(f"  {name:9} {np.median(times) * 1e3:7.3f} ms  {ratio:6.2f}×")


if __name__ == "__main__":
    gradient_cost()
    training_step()
