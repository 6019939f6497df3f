"""Signals reach Python while a compiled loop runs."""

import signal
import threading

import numpy as np
import pytest

import outboard
from outboard import prims


@pytest.fixture(scope="module")
def count_to():
    def function(limit):
        start = prims.constant(0, np.int64)
        return prims.while_loop(start < limit, [start], lambda n: [n + 1 < limit, n + 1])

    return outboard.compile(outboard.trace(function, [outboard.TensorSpec("limit", "int64", [])]))


def test_a_handler_that_raises_stops_a_loop_and_others_do_not(count_to):
    calls = []

    def handle(number, frame):
        calls.append(count_to(100)[0])
        if len(calls) == 2:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.default_int_handler(number, frame)

    previous = signal.signal(signal.SIGVTALRM, handle)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
        with pytest.raises(KeyboardInterrupt):
            count_to(2**62)
        assert signal.getsignal(signal.SIGVTALRM) is handle
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert (calls, count_to(1000)) == ([100, 100], [1000])


def test_loops_run_in_other_threads(count_to):
    results = []
    thread = threading.Thread(target=lambda: results.extend(count_to(10**6)))
    thread.start()
    thread.join()
    assert results == [10**6]
