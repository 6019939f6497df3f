"""How time and memory grow with the input, the graph and the number of calls.

python benchmarks/scaling.py input MODEL 1,3,320,320 1,3,1024,1024
python benchmarks/scaling.py graph 20 200
python benchmarks/scaling.py calls MODEL 1,3,320,320 --multiple 32
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import os
import statistics
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import outboard
from outboard import ops


def _megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(field + ":")[2].split()[0]) / 1000


def _alone(function: Callable[..., object], *arguments: object) -> object:
    """In a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _milliseconds(model: outboard.Model, x: np.ndarray) -> float:
    return 1000 * statistics.median(timeit.repeat(lambda: model(x), number=1, repeat=15))


def _input_costs(path: str, shape: list[int]) -> dict[str, float]:
    model, before = outboard.compile(path), _megabytes("VmRSS")
    elapsed = _milliseconds(model, np.ones(shape, model.inputs[0].dtype))
    return {"elements": math.prod(shape), "run ms": elapsed, "MB": _megabytes("VmHWM") - before}


def _residual_blocks(count: int) -> outboard.Program:
    rng = np.random.default_rng(0)

    def function(x: outboard.Tensor) -> outboard.Tensor:
        for _ in range(count):
            wide, narrow = (rng.normal(0, 0.05, (32, 32, k, k)).astype("float32") for k in (3, 1))
            x = x + ops.conv2d(ops.relu(ops.conv2d(x, wide, padding=1)), narrow)
        return x

    return outboard.trace(function, [outboard.TensorSpec("x", "float32", [None, 32, None, None])])


def _graph_costs(count: int) -> dict[str, float]:
    os.environ["OUTBOARD_CACHE_LIMIT"] = "0"
    outboard.compile(_residual_blocks(1))  # Imports the compiler.
    before, start = _megabytes("VmRSS"), time.perf_counter()
    model = outboard.compile(_residual_blocks(count))
    costs = {"compile s": time.perf_counter() - start, "compile MB": _megabytes("VmHWM") - before}
    return {"blocks": count, **costs, "run ms": _milliseconds(model, np.ones((1, 32, 64, 64), "f"))}


def _growth(path: str, largest: list[int], multiple: int, calls: int) -> str:
    model, rng = outboard.compile(path), np.random.default_rng(0)
    (spec,) = model.inputs
    x = np.ones(largest, spec.dtype)
    model(x)
    before = _megabytes("VmRSS")
    for _ in range(calls):
        cuts = (
            slice(
                None
                if n == declared or n < multiple
                else rng.integers(n // multiple) * multiple + multiple
            )
            for n, declared in zip(largest, spec.shape, strict=True)
        )
        model(x[tuple(cuts)])
    after = _megabytes("VmRSS")
    return (
        f"{before:.1f} MB at first, {after:.1f} MB after {calls} calls: {after / before - 1:+.1%}"
    )


def _compare(small: dict[str, float], large: dict[str, float]) -> None:
    for name, value in small.items():
        print(f"{name:<12}{value:12.1f}{large[name]:12.1f}{large[name] / max(value, 1e-9):8.1f}×")


def _shape(text: str) -> list[int]:
    return list(map(int, text.split(",")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    kinds = parser.add_subparsers(dest="kind", required=True)
    by_input, by_graph, by_calls = map(kinds.add_parser, ("input", "graph", "calls"))
    by_input.add_argument("model")
    by_input.add_argument("shapes", nargs=2, type=_shape)
    by_graph.add_argument("blocks", nargs=2, type=int)
    by_calls.add_argument("model")
    by_calls.add_argument("largest", type=_shape)
    by_calls.add_argument("--multiple", type=int, default=1, help="of which each size is one")
    by_calls.add_argument("--calls", type=int, default=10_000)
    given = parser.parse_args()
    if given.kind == "graph":
        _compare(*(_alone(_graph_costs, count) for count in given.blocks))
        return
    outboard.compile(given.model)  # Into the cache, so that no measure includes the compiler.
    if given.kind == "input":
        _compare(*(_alone(_input_costs, given.model, shape) for shape in given.shapes))
    else:
        print(_alone(_growth, given.model, given.largest, given.multiple, given.calls))


if __name__ == "__main__":
    main()
