"""Memory that an unusual input took goes back to the system, and a steady stream keeps its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import prims

pytestmark = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
MB = 1 << 20


def resident():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) << 10


@pytest.fixture
def call():
    """Takes how many megabytes to use on the way to a small result."""

    def function(x, index):
        return prims.gather(prims.accumulate("add", x * np.ones(MB // 4, "f"), 1), index, axis=0)[0]

    program = outboard.trace(function, [spec("x", None, 1), spec("index", dtype="int64")])
    model = outboard.compile(program, threads=1)

    def run(megabytes, index=0):
        return model(np.ones((megabytes, 1), "f"), index)

    run.model = model
    run(1)
    return run


def test_smaller_calls_release_it(call):
    start = threading.Barrier(4)
    with ThreadPoolExecutor(4) as callers:
        list(callers.map(lambda size: (start.wait(), call(size)), [30] * 4))
    before = resident()
    for _ in range(8):
        call(1)
    assert before - resident() > 25 * MB
    assert call.model.shrink_memory() == 0  # No workspace was passed over.


def test_a_request_releases_only_what_the_last_call_did_not_need(call):
    call(40)
    assert call.model.shrink_memory() == 0
    call(1)
    before = resident()
    assert call.model.shrink_memory() >= 40 * MB
    assert before - resident() > 35 * MB


def test_a_stream_of_equal_pages_soon_keeps_its_memory(call):
    released = [[(call(n), call.model.shrink_memory())[1] for n in (1, 4, 20)] for _ in range(8)]
    assert np.any(released[:4]) and not np.any(released[4:])


def test_a_refused_input_keeps_nothing(call):
    before = resident()
    with pytest.raises(outboard.OutboardError):
        call(60, index=60)
    assert resident() - before < 10 * MB
