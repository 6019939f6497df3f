"""Outboard compiles PaddlePaddle models to fast native code, with no Paddle installed.

The names in `__all__` are public. Every submodule but `ops`, `inference` and `integrations` is
private.
"""

import importlib
from importlib.util import find_spec
from typing import TYPE_CHECKING

from outboard._version import __version__
from outboard.errors import OutboardError
from outboard.ir import Tensor
from outboard.program import Program
from outboard.runtime.feeds import TensorSpec
from outboard.runtime.model import Model
from outboard.system.forking import holding_off_forks
from outboard.system.install import INSTALL_ADVICE, NoCompilerError

if TYPE_CHECKING:
    from outboard import inference, integrations, ops
    from outboard.api.compiling import compile, load_compiled
    from outboard.api.derivatives import grad, hessian, jacobian, jvp, vjp
    from outboard.api.interpreting import interpret
    from outboard.api.loading import load, load_custom_ops
    from outboard.api.onnx import to_onnx
    from outboard.api.paddle import to_paddle
    from outboard.api.quantizing import quantize
    from outboard.api.relax import to_relax
    from outboard.lowering import trace

__all__ = [
    "Model",
    "OutboardError",
    "Program",
    "Tensor",
    "TensorSpec",
    "__version__",
    "compile",
    "grad",
    "hessian",
    "inference",
    "integrations",
    "interpret",
    "jacobian",
    "jvp",
    "load",
    "load_compiled",
    "load_custom_ops",
    "ops",
    "quantize",
    "to_onnx",
    "to_paddle",
    "to_relax",
    "trace",
    "vjp",
]

# Imported on first use: the operators alone take longer than a saved model takes to start.
_SUBMODULES = ("inference", "integrations", "ops")
_IN_THE_RUNTIME = ("compile", "load_compiled", "inference", "integrations")
_FUNCTIONS = {
    "compile": "api.compiling",
    "grad": "api.derivatives",
    "hessian": "api.derivatives",
    "interpret": "api.interpreting",
    "jacobian": "api.derivatives",
    "jvp": "api.derivatives",
    "load": "api.loading",
    "load_compiled": "api.compiling",
    "load_custom_ops": "api.loading",
    "quantize": "api.quantizing",
    "to_onnx": "api.onnx",
    "to_paddle": "api.paddle",
    "to_relax": "api.relax",
    "trace": "lowering",
    "vjp": "api.derivatives",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    @holding_off_forks()
    def __getattr__(name: str) -> object:
        if name in _SUBMODULES or name in _FUNCTIONS:
            if name not in _IN_THE_RUNTIME and not find_spec("outboard.pipeline"):
                raise NoCompilerError(f"outboard.{name} needs the compiler. {INSTALL_ADVICE}.")
            module = importlib.import_module(f"outboard.{_FUNCTIONS.get(name, name)}")
            return module if name in _SUBMODULES else getattr(module, name)
        raise AttributeError(f"module 'outboard' has no attribute {name!r}")
