"""One engine on one model, in a process of its own. race.py talks to it in lines of JSON.

It runs in each engine's environment, so it needs nothing but NumPy and that engine.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Feeds = dict[str, np.ndarray]
Run = Callable[[Feeds], np.ndarray]


class Settings(NamedTuple):
    folder: str
    threads: int
    # The shape of each input, if the engine may rely on it.
    fixed: dict[str, list[int]] | None = None
    # Whether the engine may use 16-bit operands.
    is_fast: bool = False

    def file(self, name: str) -> str:
        return str(Path(self.folder, name))


def outboard_engine(settings: Settings) -> Run:
    import outboard

    model = outboard.compile(
        settings.file("inference.pdiparams"),
        shapes=settings.fixed,
        threads=settings.threads,
        target=os.environ.get("RACE_TARGET", "native"),
        precision="fast" if settings.is_fast else "exact",
    )
    return lambda feeds: model(*(feeds[x.name] for x in model.inputs))[0]


def paddle_engine(settings: Settings, is_optimised: bool = True) -> Run:
    from paddle import inference

    graphs = map(settings.file, ("inference.json", "inference.pdmodel"))
    config = inference.Config(
        next(filter(os.path.exists, graphs)), settings.file("inference.pdiparams")
    )
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(settings.threads)
    config.switch_ir_optim(is_optimised)
    if is_optimised:
        config.enable_mkldnn()
        config.set_mkldnn_cache_capacity(10)  # PaddleOCR's own setting.
        if settings.is_fast:
            config.enable_mkldnn_bfloat16()
        if not Path(settings.file("inference.json")).exists():  # PIR has no such pass.
            config.enable_memory_optim()
    else:
        config.disable_mkldnn()
    predictor = inference.create_predictor(config)

    def run(feeds: Feeds) -> np.ndarray:
        for name, x in feeds.items():
            predictor.get_input_handle(name).copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run


def onnxruntime_engine(settings: Settings, file: str = "model.onnx") -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = settings.threads, 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(settings.file(file), options)
    if settings.fixed:
        for declared in session.get_inputs():
            for name, size in zip(declared.shape, settings.fixed[declared.name], strict=True):
                if isinstance(name, str):
                    options.add_free_dimension_override_by_name(name, size)
        session = onnxruntime.InferenceSession(settings.file(file), options)
    return lambda feeds: session.run(None, feeds)[0]


def openvino_engine(settings: Settings) -> Run:
    sys.modules["openvino_telemetry"] = None  # Makes OpenVINO use its silent stand-in.
    import openvino

    core, model = openvino.Core(), settings.file("model.onnx")
    if settings.fixed:
        model = core.read_model(model)
        model.reshape(settings.fixed)
    properties = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
        "ENABLE_HYPER_THREADING": True,
        # Its cache does not tell instruction sets apart.
        "CACHE_DIR": settings.file(f"openvino-cache/{os.environ.get('RACE_TARGET', 'native')}"),
    }
    if not settings.is_fast:  # By default it takes bfloat16 where the CPU has that.
        properties["INFERENCE_PRECISION_HINT"] = "f32"
    request = core.compile_model(model, "CPU", properties).create_infer_request()
    return lambda feeds: request.infer(feeds, share_inputs=True)[0]


def mnn_engine(settings: Settings) -> Run:
    import MNN

    options = {"backend": 0, "numThread": settings.threads}
    runtime = MNN.nn.create_runtime_manager(
        (options | {"precision": "low" if settings.is_fast else "high"},)
    )
    module = MNN.nn.load_module_from_file(
        settings.file("model.mnn"),
        [],
        [],
        runtime_manager=runtime,
        shape_mutable=not settings.fixed,
    )
    names = module.get_info()["inputNames"]

    def variable(x: np.ndarray) -> Any:
        if x.dtype.kind == "i":
            return MNN.expr.const(x.astype(np.int32), x.shape, MNN.expr.NCHW, MNN.expr.int)
        return MNN.expr.const(x, x.shape, MNN.expr.NCHW)

    def run(feeds: Feeds) -> np.ndarray:
        result = module.forward([variable(feeds[name]) for name in names])[0]
        return np.array(MNN.expr.convert(result, MNN.expr.NCHW).read())

    return run


ENGINES: dict[str, Callable[[Settings], Run]] = {
    "outboard": outboard_engine,
    "float32": outboard_engine,
    "paddle": paddle_engine,
    "onnxruntime": onnxruntime_engine,
    "exported": lambda settings: onnxruntime_engine(settings, "outboard.onnx"),
    "openvino": openvino_engine,
    "mnn": mnn_engine,
    "oracle": lambda settings: paddle_engine(settings, is_optimised=False),
}


def peak_megabytes() -> float:
    # Not getrusage, which also counts the process that this one was forked from.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def answer(run: Run, request: dict[str, Any]) -> dict[str, Any]:
    """Go through the input files until the time is up; returns the seconds for each pass."""
    inputs, seconds = [dict(np.load(path)) for path in request["inputs"]], []
    while not seconds or sum(seconds) < request["seconds"]:
        start = time.perf_counter()
        for x in inputs:
            result = run(x)
        seconds.append(time.perf_counter() - start)
    if request["save"]:
        np.save(request["save"], result)
    return {"seconds": seconds, "megabytes": peak_megabytes()}


def main() -> None:
    # Engines print, so the answers get the real standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    name, *settings = json.loads(sys.argv[1])
    run = ENGINES[name](Settings(*settings))
    for line in sys.stdin:
        print(json.dumps(answer(run, json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
