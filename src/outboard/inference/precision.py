"""The precision of the models that other tools run, whose code has no place to give one."""

from __future__ import annotations

import os

from outboard.program import Precision, check_precision


def chosen_precision() -> Precision:
    return check_precision(os.environ.get("OUTBOARD_PRECISION") or "exact", "OUTBOARD_PRECISION")
