"""The frame: the 64-bit words that one run's driver, kernels and workers share.

Words that threads contend for have a cache line each.
"""

from __future__ import annotations

from collections.abc import Sequence

from outboard.ir import Graph, Value
from outboard.runtime.abi import MOST_THREADS

LINE = 8  # Words.
MOST_DETAILS = 14

# These are set before a run. ARGUMENTS is the address of the words after the slots.
ASSIST, MODEL, THREADS, CONSTANTS, ARGUMENTS, LIBRARIES, ENTROPY, PROFILE = range(LINE)
# A failed run leaves the number of its message, counted from 1, and the sizes to fill in.
FAILURE = 1 * LINE
DETAILS = FAILURE + 1
# What a custom operator last returned: zero, or the address of its complaint.
COMPLAINT = 3 * LINE
POLL, POLLED_AT, TRIPS, STOPPED = range(COMPLAINT + 1, COMPLAINT + 5)
# The most bytes that this run has asked of one slot.
LARGEST = STOPPED + 1
# Workers assist while RUNNING is set.
RUNNING = 4 * LINE
# The kernel that is being run, and how many of its tasks are done.
KERNEL, SCRATCH, SCRATCH_STRIDE = 5 * LINE, 5 * LINE + 1, 5 * LINE + 2
FINISHED = 6 * LINE
# A frame with its slots is a workspace. `workspaces.py` explains these.
NEXT, IS_BUSY, PEAK, SMALLER, UNUSED, RELEASED, AGE, REGRETS = range(7 * LINE, 8 * LINE)
# For each thread, its tasks: the end in the upper half of a word, and the next in the lower.
QUEUES = 8 * LINE


def _places(values: Sequence[Value], start: int, extra: int) -> list[int]:
    places = [start]
    for value in values:
        places.append(places[-1] + extra + value.rank)
    return places


class Layout:
    """Where the parts are whose length depends on the model."""

    def __init__(self, graph: Graph) -> None:
        # Each input has its address and then its shape. Each output has its shape.
        *self.inputs, end = _places(graph.inputs, QUEUES + MOST_THREADS * LINE, 1)
        # A slot has an address and a capacity. The first hold the outputs.
        *self.outputs, self.slots = _places(graph.outputs, end, 0)
