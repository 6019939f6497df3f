"""What a service pays beside the kernels: each call, each start, and a C program's memory.

python benchmarks/serving.py ppocr/det
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import outboard

EXAMPLE = Path(__file__).parents[1] / "examples" / "c_library" / "detect.c"
SHAPE = (1, 3, 640, 640)
STARTS = {
    "Outboard": "import outboard; outboard.load_compiled('det.outboard', threads=2)(page)",
    "ONNX Runtime": (
        "import onnxruntime as o; options = o.SessionOptions(); options.intra_op_num_threads = 2;"
        "session = o.InferenceSession('det.onnx', options);"
        "session.run(None, {session.get_inputs()[0].name: page})"
    ),
}
# A child's own figure would include what this process held when it forked.
REPORT_PEAK = r"""
#include <stdio.h>
#include <string.h>
__attribute__((destructor)) static void report(void) {
  char line[256];
  for (FILE *file = fopen("/proc/self/status", "r"); fgets(line, sizeof line, file);)
    if (!strncmp(line, "VmHWM:", 6)) fputs(line + 6, stdout);
}
"""


def call_microseconds() -> float:
    model = outboard.compile(
        outboard.trace(lambda x: x + 1, [outboard.TensorSpec("x", "f", [None])])
    )
    x = np.ones(4, "f")
    return statistics.median(timeit.repeat(lambda: model(x), number=1000, repeat=101)) * 1000


def start_seconds(model: Path, rounds: int) -> dict[str, float]:
    outboard.compile(model).save("det.outboard")
    outboard.to_onnx(outboard.load(model), "det.onnx")
    times: dict[str, list[float]] = {name: [] for name in STARTS}
    for name in list(STARTS) * rounds:
        script = (
            f"import numpy; page = numpy.zeros({SHAPE}, 'f'); {STARTS[name]}; print(flush=True)"
        )
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
            assert child.stdout and child.stdout.readline()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def c_megabytes(model: Path) -> float:
    export = [sys.executable, "-m", "outboard", "export", model, "--to=c", "--name=det", "-o."]
    subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
    Path("peak.c").write_text(REPORT_PEAK)
    subprocess.run(["cc", EXAMPLE, "peak.c", "-I.", "-L.", "-ldet", "-Wl,-rpath,."], check=True)
    np.random.default_rng(0).standard_normal(SHAPE, "f").tofile("page.f32")
    return int(subprocess.check_output(["./a.out", "page.f32"]).split()[-2]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=lambda text: Path(text).resolve(), help="a text detector")
    parser.add_argument("--rounds", type=int, default=11)
    given = parser.parse_args()
    print(f"A call on a model of one operator: {call_microseconds():.1f} µs")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, seconds in start_seconds(given.model, given.rounds).items():
            print(f"{name}, from the process's start to its first result: {seconds:.2f} s")
        print(f"The C example's peak memory: {c_megabytes(given.model):.0f} MB")


if __name__ == "__main__":
    main()
