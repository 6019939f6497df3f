"""Work and memory grow in proportion to the input and the graph. They are counted, not timed."""

import cProfile
import ctypes
import pstats

import numpy as np
import pytest

import outboard
from graphs import conv, spec, weights
from outboard import ops, prims
from outboard.cpu.host import description
from outboard.runtime import abi
from outboard.runtime.profile import profile
from outboard.store.portable.decoding import decode
from outboard.store.portable.encoding import encode

RNG = np.random.default_rng(0)


def deep(x, count):
    for _ in range(count):
        x = x + ops.relu(conv(x, weights(RNG, 4, 4, 1, 1)))
    return x


def wide(x, count):
    total = prims.reduce("add", x, [1])
    return [total * (k + 0.25) for k in range(count)]


def traced(network, count):
    return outboard.trace(lambda x: network(x, count), [spec("x", 1, 4, None, None)])


def run_costs(model, height):
    """Multiply-adds, launches, and the bytes that the model keeps."""
    kernels = profile(model, {"x": np.ones((1, 4, height, 64))}, runs=1)
    variant = model._manifest.targets[model.target]
    table = np.frombuffer(model._saved.view(variant.description), np.int64)
    words = ctypes.cast(
        int(model._library._words[abi.Model.WORKSPACES]), ctypes.POINTER(ctypes.c_int64)
    )
    kept = sum(words[table[description.SLOTS] + 1 : table[description.ARGUMENTS] : 2])
    return np.array([sum(k.flops for k in kernels), sum(k.launches for k in kernels), kept])


def test_ten_times_the_input():
    model = outboard.compile(traced(deep, 3), threads=1)
    small, large = (run_costs(model, height) for height in (64, 640))
    flops, launches, kept = large / small
    assert (flops, launches) == (10, 1) and 1 < kept <= 10


@pytest.mark.parametrize("network", [deep, wide])
def test_ten_times_the_graph(network):
    def costs(count):
        with cProfile.Profile() as calls:
            graph, tensors = encode(traced(network, count))
            model = outboard.compile(decode(graph, memoryview(b"".join(tensors))), threads=1)
        return np.array([pstats.Stats(calls).total_calls, len(graph), *run_costs(model, 64)])

    outboard.compile(traced(network, 1))  # Imports the compiler.
    *work, kept = costs(20) / np.maximum(costs(2), 1)
    assert max(work) < 12 and kept < 2
