"""Makes `paddle.inference` mean this package, for programs that cannot be edited."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import NoReturn

from outboard._version import __version__
from outboard.errors import UnsupportedError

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
# What PaddleOCR 2 imports for training. It only derives from these, or asks `isinstance`.
_PLACEHOLDERS = {
    "paddle": ("Tensor",),
    "paddle.io": ("BatchSampler", "DataLoader", "Dataset", "DistributedBatchSampler", "Sampler"),
    "paddle.nn": (),
    "paddle.nn.functional": (),
    "paddle.vision": (),
    "paddle.vision.transforms": ("ColorJitter", "Compose"),
}
_ADVICE = (
    "Outboard stands in for paddle.inference only. "
    "To keep the rest, install Paddle and import it before outboard.inference.install()."
)


def get_version() -> str:
    return f"version: {_PADDLE_VERSION}\nengine: Outboard {__version__}\n"


def _module(name: str, **contents: object) -> ModuleType:
    def missing(attribute: str) -> NoReturn:
        raise AttributeError(f"{name}.{attribute} does not exist: {_ADVICE}")

    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(contents, __getattr__=missing)
    parent, _, child = name.rpartition(".")
    if parent:
        vars(sys.modules[parent])[child] = module
    return module


def _placeholder(module: str, name: str) -> type:
    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise UnsupportedError(f"{module}.{name} is only a placeholder: {_ADVICE}")

    return type(name, (), {"__new__": refuse, "__module__": module})


def _try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(err_msg or f"{module_name} is needed: install it. ({error})") from error


def _small_paddle() -> ModuleType:
    for module, names in _PLACEHOLDERS.items():
        _module(module, **{name: _placeholder(module, name) for name in names})
    _module("paddle.device", **_DEVICE_QUERIES)
    _module("paddle.distributed", get_rank=lambda: 0)
    _module("paddle.utils", try_import=_try_import)
    paddle = sys.modules["paddle"]
    vars(paddle).update(_DEVICE_QUERIES, __version__=_PADDLE_VERSION, enable_static=lambda: None)
    return paddle


def install() -> None:
    """From now on, `from paddle import inference` gives this package, in this process.

    If Paddle has been imported, the rest of it stays. Otherwise `import paddle` gives a small
    module that says that there is no GPU, and has placeholders for what PaddleOCR 2 imports.
    """
    paddle = sys.modules.get("paddle") or _small_paddle()
    vars(paddle)["inference"] = sys.modules["paddle.inference"] = sys.modules["outboard.inference"]
