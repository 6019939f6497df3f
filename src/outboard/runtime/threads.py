"""How many threads work on one call."""

from __future__ import annotations

import os
import re

import numpy as np

from outboard.errors import InputError
from outboard.runtime.abi import MOST_THREADS
from outboard.system.cpus import usable_cpus


def _count(text: str) -> int:
    return int(text) if re.fullmatch(r"\s*[0-9]{1,9}\s*", text) else 0


def _default() -> int:
    if own := os.environ.get("OUTBOARD_THREADS"):
        if not 1 <= _count(own) <= MOST_THREADS:
            raise InputError(f"OUTBOARD_THREADS is {own!r}, but must be from 1 to {MOST_THREADS}.")
        return _count(own)
    # That variable belongs to others, so a value that means nothing here is passed over.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min(_count(outermost) or usable_cpus(), MOST_THREADS)


def check_threads(threads: int | None) -> int:
    if threads is None:
        return _default()
    if not isinstance(threads, int | np.integer) or not 1 <= threads <= MOST_THREADS:
        raise InputError(f"threads is {threads!r}, but must be from 1 to {MOST_THREADS}.")
    return int(threads)
