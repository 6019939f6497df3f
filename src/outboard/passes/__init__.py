"""Rewrites of the primitive graph. Each takes a graph and returns one, and knows no target."""

from outboard.passes.affine import absorb_affine
from outboard.passes.layout import put_channels_first, put_channels_last
from outboard.passes.precision import widen_halves
from outboard.passes.simplify import simplify
from outboard.passes.sums import sum_before_widening
from outboard.passes.unused import drop_unused

__all__ = [
    "absorb_affine",
    "drop_unused",
    "put_channels_first",
    "put_channels_last",
    "simplify",
    "sum_before_widening",
    "widen_halves",
]
