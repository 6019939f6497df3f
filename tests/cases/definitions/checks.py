"""Assertions that hold."""

from paddle.static.nn.control_flow import Assert

from blocks import N, positive
from export import Case


def checked(x):
    Assert(x.min() > 0, [x])
    return x * 2


CASES = [Case("checks.assertion", "assert", checked, positive(N), prune=False)]
