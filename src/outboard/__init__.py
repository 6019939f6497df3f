"""Outboard compiles PaddlePaddle models to fast native code, with no Paddle installed.

The names in `__all__` are public. Every submodule but `ops` is private.
"""

import importlib
from typing import TYPE_CHECKING

from outboard._version import __version__
from outboard.api import compile, interpret, load, to_relax
from outboard.errors import OutboardError
from outboard.ir import Value as Tensor
from outboard.program import Program, TensorSpec
from outboard.runtime.model import Model

if TYPE_CHECKING:
    from outboard import ops
    from outboard.lowering import trace

__all__ = [
    "Model",
    "OutboardError",
    "Program",
    "Tensor",
    "TensorSpec",
    "__version__",
    "compile",
    "interpret",
    "load",
    "ops",
    "to_relax",
    "trace",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The operators take longer to import than a cached model takes to start.
        if name == "ops":
            return importlib.import_module("outboard.ops")
        if name == "trace":
            return importlib.import_module("outboard.lowering").trace
        raise AttributeError(f"module 'outboard' has no attribute {name!r}")
