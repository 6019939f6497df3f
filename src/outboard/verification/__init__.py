"""Checks compiled results against real Paddle or the interpreter."""

from outboard.verification.agreement import Comparison
from outboard.verification.real_paddle import Paddle, find_python, has_paddle
from outboard.verification.verifier import Divergence, Verifier

__all__ = ["Comparison", "Divergence", "Paddle", "Verifier", "find_python", "has_paddle"]
