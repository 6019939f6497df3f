"""Derivatives of primitive graphs.

Each differentiable primitive has a `jvp` rule, and each linear one a `transpose` rule. Reverse mode
is the one after the other. Rules emit primitives, so every order follows.
"""

from outboard.autodiff import (  # noqa: F401  Importing them registers their rules.
    calls,
    composites,
    contraction,
    control,
    elementwise,
    indexing,
    matrices,
    movement,
    reduction,
)
