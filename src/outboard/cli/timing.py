"""Repeated runs of a compiled model."""

from __future__ import annotations

import time

from outboard.runtime.feeds import Feeds
from outboard.runtime.model import Model

_BUDGET_SECONDS = 2
_FEWEST_RUNS, _MOST_RUNS = 5, 1000


def time_run(model: Model, feeds: Feeds) -> float:
    start = time.perf_counter()
    model.run(feeds)
    return time.perf_counter() - start


def runs_that_fit(seconds_each: float) -> int:
    return min(max(int(_BUDGET_SECONDS / max(seconds_each, 1e-9)), _FEWEST_RUNS), _MOST_RUNS)
