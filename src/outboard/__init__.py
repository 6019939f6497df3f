"""Outboard compiles PaddlePaddle models to fast native code, with no Paddle installed.

The names in `__all__` are public. Every submodule but `ops` is private.
"""

from outboard import ops
from outboard._version import __version__
from outboard.api import compile, interpret, load, to_relax
from outboard.errors import OutboardError
from outboard.ir import Value as Tensor
from outboard.lowering import trace
from outboard.program import Program, TensorSpec
from outboard.runtime.model import Model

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
