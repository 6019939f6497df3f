"""Race Outboard against Paddle Inference, ONNX Runtime, OpenVINO and MNN. Linux only.

The first run installs the peers and makes the models. Use an otherwise idle machine.
"""

from __future__ import annotations

import argparse
import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import outboard
import report
from contest import race, start_up
from machine import describe_machine, holding_to_avx2, peak_gflops
from outboard.runtime.profile import profile
from workloads import MAIN, ROOT, VARIED, Workload, int8_workloads, own_workload, zoo_workloads

ENGINES = tuple(report.NAMES)
SECTIONS = ("dynamic", "one-thread", "fixed", "varied", "fast", "int8", "start-up", "compile")
_FOR_FAST = ("ppocrv6_small_det", "ppocrv6_small_rec", "resnet50", "encoder")
_FOR_COMPILE = ("det", "rec", "cls", "resnet50", "ppocrv6_small_rec", "rtdetr_r18")
_COMPILES = 3


def cold_compile(workload: Workload) -> tuple[float, float]:
    """The medians of its seconds and its CPU seconds."""

    def clocks() -> np.ndarray:
        return np.array(
            [time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
        )

    workload.prepare()
    script, trials = "import sys, outboard; outboard.compile(sys.argv[1])", []
    for _ in range(_COMPILES):
        with tempfile.TemporaryDirectory() as cache:
            start, environment = clocks(), os.environ | {"OUTBOARD_CACHE": cache}
            subprocess.run(
                [sys.executable, "-c", script, workload.file], env=environment, check=True
            )
            trials.append(clocks() - start)
    return tuple(np.median(trials, 0))


def operations(workload: Workload) -> int:
    """In one pass, with each convolution counted as if it were summed directly."""
    model = outboard.compile(workload.file)
    return sum(
        k.flops for path in workload.prepare() for k in profile(model, dict(np.load(path)), 1)
    )


def measure(section: str, options: argparse.Namespace) -> str | None:
    def chosen(workloads: Sequence[Workload]) -> list[Workload]:
        return [w for w in workloads if not options.model or w.model in options.model]

    newer = zoo_workloads(options.zoo) if options.zoo else []
    threads, rounds = 1 if section == "one-thread" else options.threads, options.rounds
    if section == "compile":
        workloads = chosen([w for w in (*MAIN, *newer) if w.model in _FOR_COMPILE])
        return report.compile_table({w: cold_compile(w) for w in workloads})
    if section == "start-up":
        starts = {w: {e: start_up(w, e, threads) for e in ENGINES} for w in chosen(MAIN[:2])}
        return report.start_up_table(starts)
    if section in ("fast", "int8"):
        quantized = (
            int8_workloads(options.int8, options.zoo) if options.int8 and options.zoo else []
        )
        is_fast, engines = section == "fast", (*ENGINES, "float32")
        workloads = chosen(
            [w for w in (*newer, *MAIN) if w.model in _FOR_FAST] if is_fast else quantized
        )
        narrow = {w: race(w, engines, threads, False, rounds, is_fast) for w in workloads}
        return report.narrow_table(narrow) if narrow else None
    lists = [VARIED] if section == "varied" else [MAIN, newer, options.own]
    groups = [
        {w: race(w, ENGINES, threads, section == "fixed", rounds) for w in chosen(each)}
        for each in lists
    ]
    results, peak = (
        {w: scores for group in groups for w, scores in group.items()},
        peak_gflops(threads),
    )
    if section == "dynamic" and options.write:
        report.draw_chart(results, describe_machine(threads), ROOT / "docs" / "performance.svg")
    table = report.latency_table(groups, {w: operations(w) / peak / 1e9 for w in results})
    return f"The measured peak is {peak:.0f} GFLOP/s.\n\n{table}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS, help="default: all")
    parser.add_argument(
        "--model", action="append", metavar="NAME", help="such as det; default: all"
    )
    parser.add_argument("--zoo", type=Path, metavar="FOLDER", help="the cases of the newer models")
    parser.add_argument("--int8", type=Path, metavar="FOLDER", help="cases quantised from --zoo's")
    parser.add_argument(
        "--own",
        action="append",
        type=own_workload,
        default=[],
        metavar="TITLE=FOLDER=1x3x224x224",
        help="also race a model of your own",
    )
    parser.add_argument("--avx2", action="store_true", help="hide AVX-512 from every engine")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=6, help="turns for each engine")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if options.write and options.model:
        parser.error("--write needs every model, so that a table's figures come from one run")
    if options.avx2:
        os.environ.update(holding_to_avx2())
    # pip compiled the peers' Python to bytecode. It leaves an editable install as source.
    compileall.compile_dir(ROOT / "src", quiet=1)
    for section in options.section or SECTIONS:
        if table := measure(section, options):
            figures = (
                f"{describe_machine(1 if section == 'one-thread' else options.threads)}\n{table}"
            )
            figures = figures.replace(".\n|", ".\n\n|")
            print(f"## {section}\n\n{figures}\n", flush=True)
            if options.write:
                report.update_page(ROOT / "docs" / "performance.md", section, figures)


if __name__ == "__main__":
    main()
