"""The frame: the array of 64-bit words that Python and a model's machine code share in a run.

Words that threads contend for have a cache line each.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

LINE = 8  # Words.
MOST_THREADS = 256
MOST_DETAILS = 14

# Python writes these before a run. ARGUMENTS is the address of the words after the slots.
THREADS, CONSTANTS, ARGUMENTS, ENTROPY = range(4)
# If set, the address of totals for each step: nanoseconds, multiply-adds and launches.
PROFILE, PROFILE_WORDS = 4, 3
# The address of a table that holds the entry point of each library of custom operators.
LIBRARIES = 5
# A failed run leaves the number of its message, counted from 1, and the sizes to fill in.
FAILURE = 1 * LINE
DETAILS = FAILURE + 1
# What a custom operator last returned: zero, or the address of its complaint.
COMPLAINT = 3 * LINE
# If POLL is set, loops call that address now and then. They end once it returns other than zero.
POLL, POLLED_AT, TRIPS, STOPPED = range(COMPLAINT + 1, COMPLAINT + 5)
# Workers assist while RUNNING is set.
RUNNING = 4 * LINE
# The kernel that is being run, and how many of its tasks are done.
KERNEL, SCRATCH, SCRATCH_STRIDE = 5 * LINE, 5 * LINE + 1, 5 * LINE + 2
FINISHED = 6 * LINE
# For each thread, its tasks: the end in the upper half of a word, and the next in the lower.
QUEUES = 7 * LINE
VARIABLE_PART = QUEUES + MOST_THREADS * LINE


@dataclass(frozen=True)
class Layout:
    """Where the parts are whose length depends on the model."""

    input_ranks: tuple[int, ...]
    output_ranks: tuple[int, ...]

    @property
    def inputs(self) -> int:
        """For each input, its address and then its shape."""
        return VARIABLE_PART

    @property
    def output_shapes(self) -> int:
        return self.inputs + len(self.input_ranks) + sum(self.input_ranks)

    @functools.cached_property
    def slots(self) -> int:
        """An address and a capacity for each block of memory. The first hold the outputs."""
        return self.output_shapes + sum(self.output_ranks)
