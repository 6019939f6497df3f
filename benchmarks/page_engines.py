"""One OCR tool on one engine, in a process of its own. pages.py talks to it in lines of JSON."""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from engines import peak_megabytes

# From an encoded picture to its lines of text.
Read = Callable[[bytes], list[str]]
ONNX_FILES = {
    "Det": "PP-OCRv6_det_small.onnx",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
    "Rec": "PP-OCRv6_rec_small.onnx",
}


def _rapidocr(models: Path, threads: int, settings: dict[str, object]) -> Read:
    from rapidocr import RapidOCR

    paths = {f"{stage}.model_path": str(models / name) for stage, name in ONNX_FILES.items()}
    usual = {"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": threads}
    tool = RapidOCR(params=paths | usual | settings)
    return lambda data: list(tool(data).txts or ())


def rapidocr_on_outboard(models: Path, threads: int, precision: str = "exact") -> Read:
    os.environ["OUTBOARD_PRECISION"] = precision
    import outboard

    outboard.integrations.rapidocr.install()
    return _rapidocr(models, threads, {})


def rapidocr_on_onnxruntime(models: Path, threads: int) -> Read:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return _rapidocr(models, threads, {})


def rapidocr_on_openvino(models: Path, threads: int) -> Read:
    sys.modules["openvino_telemetry"] = None  # Makes OpenVINO use its silent stand-in.
    from rapidocr import EngineType

    settings = {f"{stage}.engine_type": EngineType.OPENVINO for stage in ONNX_FILES}
    settings["EngineConfig.openvino.inference_num_threads"] = threads
    settings["EngineConfig.openvino.enable_hyper_threading"] = True
    return _rapidocr(models, threads, settings)


def rapidocrlite(models: Path, threads: int) -> Read:
    os.environ["PPOCR_BENCH_THREADS"] = str(threads)
    return _rapidocr(models, threads, {"Rec.rec_keys_path": str(models / "alphabet.txt")})


def faster_paddle(models: Path, threads: int) -> Read:
    from faster_paddle import OcrEngine

    tool = OcrEngine(model_size="small", threads=threads)
    return lambda data: [line["text"] for line in tool.ocr(data)["bounds"].values()]


def paddleocr(models: Path, threads: int, *, on_outboard: bool) -> Read:
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    if on_outboard:
        import outboard

        outboard.inference.install()
    import cv2
    import numpy as np
    from paddleocr import PaddleOCR

    tool = PaddleOCR(
        text_detection_model_name="PP-OCRv6_small_det",
        text_detection_model_dir=str(models / "PP-OCRv6_small_det"),
        text_recognition_model_name="PP-OCRv6_small_rec",
        text_recognition_model_dir=str(models / "PP-OCRv6_small_rec"),
        use_doc_orientation_classify=False,
        use_doc_unwarping=False,
        use_textline_orientation=False,
        device="cpu",
        cpu_threads=threads,
    )

    def read(data: bytes) -> list[str]:
        (page,) = tool.predict(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR))
        return list(page["rec_texts"])

    return read


ENGINES: dict[str, Callable[[Path, int], Read]] = {
    "rapidocr-outboard": rapidocr_on_outboard,
    "rapidocr-fast-outboard": functools.partial(rapidocr_on_outboard, precision="fast"),
    "rapidocr-onnxruntime": rapidocr_on_onnxruntime,
    "rapidocr-openvino": rapidocr_on_openvino,
    "rapidocrlite": rapidocrlite,
    "faster-paddle": faster_paddle,
    "paddleocr-outboard": functools.partial(paddleocr, on_outboard=True),
    "paddleocr-paddle": functools.partial(paddleocr, on_outboard=False),
}


def main() -> None:
    # Tools print, so the answers get the real standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    name, models, threads = json.loads(sys.argv[1])
    # Not every tool's own threads, or OpenCV's, follow a setting.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    read = ENGINES[name](Path(models), threads)
    for request in map(json.loads, sys.stdin):
        data = Path(*request["inputs"]).read_bytes()
        start, cpu_start = time.perf_counter(), time.process_time()
        lines = read(data)
        times = {"wall": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}
        answer = times | {"lines": lines, "megabytes": peak_megabytes()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
