"""Times a spectrogram and a batch of inverses, in Outboard and in Paddle's predictor.

Both run on one thread, and take turns. The time is that thread's CPU time, so other work on the
machine matters little. Outboard's answers are checked against Paddle's first.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))

SHAPES = {"stft": (1, 160_000), "inverse": (256, 64, 64)}
TURNS, RUNS = 5, 9


def feed(name: str) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(SHAPES[name], "float32")


def milliseconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.thread_time()
        run()
        times.append(time.thread_time() - start)
    return statistics.median(times) * 1e3


def serve_paddle(name: str, folder: Path) -> None:
    """Exports the model, and then times it once for each line of input."""
    import paddle
    from paddle import inference

    def spectrogram(x):
        frames = paddle.signal.frame(x, 1024, 256).transpose([0, 2, 1])
        window = paddle.assign(np.hanning(1024).astype("float32"))
        return paddle.abs(paddle.fft.rfft(frames * window).transpose([0, 2, 1]))

    paddle.enable_static()
    x = paddle.static.data("x", [-1, -1] if name == "stft" else [-1, 64, 64])
    y = spectrogram(x) if name == "stft" else paddle.linalg.inv(x)
    paddle.static.save_inference_model(
        str(folder / "inference"), [x], [y], paddle.static.Executor()
    )
    config = inference.Config()
    config.set_prog_file(str(folder / "inference.json"))
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    predictor = inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(feed(name))
    predictor.run()
    result = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    np.save(folder / "expected.npy", result)
    for _ in sys.stdin:
        print(milliseconds(predictor.run), flush=True)


def race(name: str, folder: Path) -> str:
    import outboard
    from environments import paddle_python

    with subprocess.Popen(
        [paddle_python("3.3.1"), __file__, name, folder],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as paddle:

        def ask() -> float:
            print(file=paddle.stdin, flush=True)
            return float(paddle.stdout.readline())

        ask()
        model, x = outboard.compile(folder, threads=1), feed(name)
        # Some random matrices are nearly singular, so the typical error is what counts.
        assert np.median(np.abs(model(x)[0] / np.load(folder / "expected.npy") - 1)) < 1e-4
        turns = [(milliseconds(lambda: model(x)), ask()) for _ in range(TURNS)]
    own, theirs = (
        f"{statistics.median(times):.2f} ms ({min(times):.2f} to {max(times):.2f})"
        for times in zip(*turns, strict=True)
    )
    return f"{name}: Outboard {own}, Paddle {theirs}"


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_paddle(sys.argv[1], Path(sys.argv[2]))
    else:
        for workload in SHAPES:
            with tempfile.TemporaryDirectory() as scratch:
                print(race(workload, Path(scratch)))
