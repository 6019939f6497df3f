"""Where a compiled model spends its time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from outboard.runtime.abi import Totals
from outboard.runtime.feeds import Feeds, bind_feeds
from outboard.runtime.model import Model


@dataclass(frozen=True)
class KernelTime:
    kind: str
    operators: str
    variable: str
    # For one run of the model. A kernel inside a loop is launched many times.
    seconds: float
    flops: int
    launches: int


def profile(model: Model, feeds: Feeds, runs: int) -> list[KernelTime]:
    """Each kernel's median over `runs` runs, in the order of execution."""
    steps = model._manifest.targets[model.target].steps
    totals = np.zeros((runs, len(steps), Totals.WORDS), np.int64)
    arrays = bind_feeds(model.inputs, feeds)
    model(*arrays)  # The first run also allocates.
    for run in totals:
        model._run(arrays, seed=0, profile=run.ctypes.data)
    medians = np.median(totals, axis=0).tolist()
    return [
        KernelTime(kind, operators, variable, nanoseconds / 1e9, 2 * int(work), int(launches))
        for (kind, operators, variable), (nanoseconds, work, launches) in zip(
            steps, medians, strict=True
        )
        if launches
    ]
