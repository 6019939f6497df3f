"""The word that decides a run's random draws, in the interpreter and in machine code alike."""

from __future__ import annotations

import secrets

import numpy as np

from outboard.errors import InputError

_BITS = 63


def entropy_from(seed: int | None) -> int:
    if seed is None:
        return secrets.randbits(_BITS)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**_BITS:
        raise InputError(f"seed is {seed!r}, but must be None or an integer in [0, 2**{_BITS}).")
    return int(seed)
