"""Makes `paddle.inference` mean this package, for programs that cannot be edited."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import NoReturn

from outboard._version import __version__

# The release whose predictor is imitated. Programs compare it to choose their settings.
_PADDLE_VERSION = "3.3.1"
# What programs ask of Paddle while they choose a device.
_DEVICE_QUERIES = {
    "get_device": lambda: "cpu",
    "is_compiled_with_cuda": lambda: False,
    "is_compiled_with_custom_device": lambda device_type: False,
    "is_compiled_with_rocm": lambda: False,
    "is_compiled_with_xpu": lambda: False,
}


def get_version() -> str:
    return f"version: {_PADDLE_VERSION}\nengine: Outboard {__version__}\n"


def _module(name: str, **contents: object) -> ModuleType:
    def missing(attribute: str) -> NoReturn:
        raise AttributeError(
            f"{name}.{attribute} does not exist: Outboard stands in for paddle.inference only. "
            "To keep the rest, install Paddle and import it before outboard.inference.install()."
        )

    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(contents, __getattr__=missing)
    return module


def install() -> None:
    """From now on, `from paddle import inference` gives this package, in this process.

    If Paddle has been imported, the rest of it stays. Otherwise `import paddle` gives a small
    module that says that there is no GPU.
    """
    paddle = sys.modules.get("paddle") or _module(
        "paddle",
        __version__=_PADDLE_VERSION,
        device=_module("paddle.device", **_DEVICE_QUERIES),
        enable_static=lambda: None,
        **_DEVICE_QUERIES,
    )
    vars(paddle)["inference"] = sys.modules["paddle.inference"] = sys.modules["outboard.inference"]
