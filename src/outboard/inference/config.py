"""`Config`: which model to run, and on how many threads. Paddle's other settings change nothing."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np

from outboard.errors import InputError, UnsupportedError
from outboard.formats.locate import paired
from outboard.inference.enums import PrecisionType
from outboard.inference.precision import chosen_precision
from outboard.program import Precision
from outboard.runtime.abi import MOST_THREADS
from outboard.runtime.threads import check_threads
from outboard.system.cpus import usable_cpus
from outboard.system.files import PathLike


def _ignore(self: object, *arguments: object, **options: object) -> None:
    """Accepted, and has no effect in Outboard."""


def _never(self: object) -> bool:
    return False


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(self: object, *arguments: object, **options: object) -> NoReturn:
        raise UnsupportedError(
            f"{what} was asked for, but Outboard runs on the CPU only. Choose the CPU in the "
            "program's settings, such as use_gpu=False or device='cpu'."
        )

    return refuse


def _text(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Config takes paths, not a {type(path).__name__}.")
    return os.fspath(path)


class PassBuilder:
    """Outboard runs its own passes, so this list of Paddle's stays empty."""

    def all_passes(self) -> list[str]:
        return []

    analysis_passes = all_passes
    append_analysis_pass = append_pass = delete_pass = insert_pass = _ignore
    set_passes = turn_on_debug = _ignore


class Config:
    """Takes two files, a folder and a prefix, a folder, a saved model or a Config."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: Config | PathLike = "", params: PathLike | None = None) -> None:
        self._folder = self._graph = self._parameters = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._threads: int | None = None
        self._is_fast = False
        # Programs read these back for their logs. They start as they do in Paddle.
        self._ir_optim, self._onednn, self._new_ir, self._quiet = True, True, False, False
        if isinstance(model, Config):
            vars(self).update(vars(model))
        else:
            self.set_model(model, params)

    def set_model(self, model: PathLike, params: PathLike | None = None) -> None:
        model, self._buffers = _text(model), None
        if params is None:
            self._folder, self._graph, self._parameters = model, "", ""
        elif model and os.path.isdir(model):  # noqa: PTH112 (pathlib raises for a bad name)
            prefix = Path(model, _text(params))
            suffix = ".json" if Path(f"{prefix}.json").is_file() else ".pdmodel"
            self.set_model(f"{prefix}{suffix}", f"{prefix}.pdiparams")
        else:
            self._folder, self._graph, self._parameters = "", model, _text(params)

    def set_prog_file(self, path: PathLike) -> None:
        self._graph, self._buffers = _text(path), None

    def set_params_file(self, path: PathLike) -> None:
        self._parameters, self._buffers = _text(path), None

    def set_model_buffer(
        self, graph: bytes, graph_size: int, params: bytes, params_size: int
    ) -> None:
        """Take the contents of the two files, such as those of a model that was decrypted."""
        try:
            self._buffers = (
                bytes(memoryview(graph)[:graph_size]),
                bytes(memoryview(params)[:params_size]),
            )
        except TypeError:
            raise InputError(
                "set_model_buffer takes the graph's bytes, their count, the parameters' bytes "
                "and their count."
            ) from None

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._graph

    def params_file(self) -> str:
        return self._parameters

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        if not isinstance(count, int | np.integer):
            raise InputError(f"the thread count is {count!r}, but must be a whole number.")
        self._threads = max(1, int(count))

    def cpu_math_library_num_threads(self) -> int:
        return self._threads or check_threads(None)

    def switch_ir_optim(self, x: bool = True) -> None:
        self._ir_optim = bool(x)

    def ir_optim(self) -> bool:
        return self._ir_optim

    def enable_new_ir(self, x: bool = True) -> None:
        self._new_ir = bool(x)

    def new_ir_enabled(self) -> bool:
        return self._new_ir

    def enable_onednn(self) -> None:
        self._onednn = True

    def disable_onednn(self) -> None:
        self._onednn = False

    def onednn_enabled(self) -> bool:
        return self._onednn

    enable_mkldnn, disable_mkldnn, mkldnn_enabled = enable_onednn, disable_onednn, onednn_enabled

    def enable_onednn_bfloat16(self) -> None:
        self._is_fast = True

    def onednn_bfloat16_enabled(self) -> bool:
        return self._is_fast

    enable_mkldnn_bfloat16, mkldnn_bfloat16_enabled = (
        enable_onednn_bfloat16,
        onednn_bfloat16_enabled,
    )

    def disable_glog_info(self) -> None:
        self._quiet = True

    def glog_info_disabled(self) -> bool:
        return self._quiet

    def pass_builder(self) -> PassBuilder:
        return PassBuilder()

    def gpu_device_id(self) -> int:
        return 0

    def summary(self) -> str:
        model = "in memory" if self._buffers else self._graph or self._folder
        return f"model: {model}\nengine: Outboard, on the CPU\nthreads: {thread_count(self)}"

    enable_use_gpu = _refusal("a GPU")
    enable_tensorrt_engine = collect_shape_range_info = _refusal("TensorRT, which needs a GPU,")
    enable_xpu = enable_npu = enable_ipu = enable_custom_device = _refusal("an accelerator")
    enable_dlnne = enable_opencl = enable_xpu

    use_gpu = use_xpu = use_opencl = tensorrt_engine_enabled = _never
    tensorrt_dynamic_shape_enabled = tuned_tensorrt_dynamic_shape = _never
    shape_range_info_collected = lite_engine_enabled = onnxruntime_enabled = _never
    openvino_engine_enabled = mkldnn_int8_enabled = onednn_int8_enabled = _never
    use_feed_fetch_ops_enabled = specify_input_name = _never

    # Paddle's executor and passes.
    disable_gpu = enable_memory_optim = enable_new_executor = enable_profile = _ignore
    delete_pass = enable_custom_passes = set_optimization_level = switch_ir_debug = _ignore
    enable_save_optim_model = set_optim_cache_dir = use_optimized_model = _ignore
    switch_specify_input_names = switch_use_feed_fetch_ops = _ignore
    # Its other engines for the CPU.
    enable_cinn = enable_lite_engine = enable_openvino_engine = _ignore
    enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = _ignore
    set_mkldnn_cache_capacity = set_mkldnn_op = disable_mkldnn_fc_passes = _ignore
    set_onednn_cache_capacity = set_onednn_op = disable_onednn_fc_passes = _ignore
    # A quantised model runs as integers anyway, and Outboard chooses the layers for 16 bits.
    enable_mkldnn_int8 = enable_onednn_int8 = set_bfloat16_op = enable_low_precision_io = _ignore
    exp_disable_mixed_precision_ops = exp_enable_mixed_precision_ops = _ignore
    # Settings for a device, which count only once it is enabled.
    set_trt_dynamic_shape_info = enable_tuned_tensorrt_dynamic_shape = _ignore
    enable_tensorrt_memory_optim = exp_disable_tensorrt_ops = set_xpu_device_id = _ignore


def thread_count(config: Config) -> int:
    """PaddleOCR and PaddleX ask for ten threads on any machine, and too many are slow."""
    asked = config._threads
    return asked if asked and asked <= min(usable_cpus(), MOST_THREADS) else check_threads(None)


def precision_for(config: Config) -> Precision:
    return "fast" if config._is_fast else chosen_precision()


def model_source(config: Config) -> PathLike:
    if config._buffers:
        return paired(*config._buffers)
    if config._graph and config._parameters:
        return paired(Path(config._graph), Path(config._parameters))
    if not (path := config._graph or config._folder):
        raise InputError("the Config names no model. Give it a graph file and a parameter file.")
    return path
