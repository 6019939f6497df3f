"""What it means for two results to agree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from outboard.ir import Array


@dataclass(frozen=True)
class Comparison:
    agrees: bool
    summary: str
    # The largest difference between finite floats, and the most that it may be.
    error: float | None = None
    allowed: float | None = None


def compare(got: Array, expected: Array, tolerance: float) -> Comparison:
    """Finite floats may differ by `tolerance` of the largest expected. All else must be equal."""
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        types = (f"{array.dtype}{list(array.shape)}" for array in (got, expected))
        return Comparison(False, " instead of ".join(types))
    if expected.dtype.kind != "f":
        wrong = int(np.count_nonzero(got != expected))
        return Comparison(not wrong, f"{wrong} of {got.size} values differ" if wrong else "equal")
    finite = np.isfinite(got) & np.isfinite(expected)
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    if wrong := int(np.count_nonzero(~finite & ~same)):
        return Comparison(False, f"{wrong} of {got.size} values differ in NaN or infinity")
    with np.errstate(over="ignore"):
        differences = np.subtract(got[finite], expected[finite], dtype=np.float64)
    largest = float(np.abs(expected[finite]).max(initial=0))
    # JSON has no infinity.
    error, allowed = np.nan_to_num([np.abs(differences).max(initial=0), tolerance * largest])
    summary = f"off by {error:.3g}, allowed {allowed:.3g}" if error else "equal"
    return Comparison(bool(error <= allowed), summary, float(error), float(allowed))
