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
from typing import Any

import numpy as np

Run = Callable[[np.ndarray], np.ndarray]


def outboard_engine(folder: Path, threads: int, fixed: list[int] | None) -> Run:
    import outboard

    shapes = fixed and {outboard.load(folder).inputs[0].name: fixed}
    target = os.environ.get("RACE_TARGET", "native")
    model = outboard.compile(folder, shapes=shapes, threads=threads, target=target)
    return lambda x: model(x)[0]


def paddle_engine(folder: Path, threads: int, fixed: list[int] | None, fast: bool = True) -> Run:
    from paddle import inference

    config = inference.Config(
        str(folder / "inference.pdmodel"), str(folder / "inference.pdiparams")
    )
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(threads)
    config.switch_ir_optim(fast)
    if fast:
        config.enable_mkldnn()
        config.set_mkldnn_cache_capacity(10)  # PaddleOCR's own setting.
        config.enable_memory_optim()
    else:
        config.disable_mkldnn()
    predictor = inference.create_predictor(config)

    def run(x: np.ndarray) -> np.ndarray:
        predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run


def onnxruntime_engine(
    folder: Path, threads: int, fixed: list[int] | None, file: str = "model.onnx"
) -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(folder / file, options)
    if fixed:
        for name, size in zip(session.get_inputs()[0].shape, fixed, strict=True):
            if isinstance(name, str):
                options.add_free_dimension_override_by_name(name, size)
        session = onnxruntime.InferenceSession(folder / file, options)
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def openvino_engine(folder: Path, threads: int, fixed: list[int] | None) -> Run:
    sys.modules["openvino_telemetry"] = None  # Makes OpenVINO use its silent stand-in.
    import openvino

    core, model = openvino.Core(), folder / "model.onnx"
    if fixed:
        model = core.read_model(model)
        model.reshape(fixed)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        # Its cache does not tell instruction sets apart.
        "CACHE_DIR": str(folder / "openvino-cache" / os.environ.get("RACE_TARGET", "native")),
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True)[0]


ENGINES: dict[str, Callable[..., Run]] = {
    "outboard": outboard_engine,
    "paddle": paddle_engine,
    "onnxruntime": onnxruntime_engine,
    "exported": lambda *arguments: onnxruntime_engine(*arguments, file="outboard.onnx"),
    "openvino": openvino_engine,
    "oracle": lambda *arguments: paddle_engine(*arguments, fast=False),
}


def peak_megabytes() -> float:
    # Not getrusage, which also counts the process that this one was forked from.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def answer(run: Run, request: dict[str, Any]) -> dict[str, Any]:
    """Go through the input files until the time is up; returns the seconds for each pass."""
    inputs, seconds = [np.load(path) for path in request["inputs"]], []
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
    name, folder, threads, fixed = json.loads(sys.argv[1])
    run = ENGINES[name](Path(folder), threads, fixed)
    for line in sys.stdin:
        print(json.dumps(answer(run, json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
