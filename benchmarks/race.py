"""Race Outboard against Paddle Inference, ONNX Runtime and OpenVINO. Linux only.

The first run installs the peers and makes the models. Use an otherwise idle machine.
"""

from __future__ import annotations

import argparse
import compileall
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from unittest import mock

import report
from contest import race, start_up
from machine import describe_machine, holding_to_avx2
from workloads import CLASSIFIERS, MAIN, ROOT, VARIED, Workload, own_workload

ENGINES = tuple(report.NAMES)
SECTIONS = ("dynamic", "fixed", "varied", "own", "one-thread", "avx2", "start-up", "compile")
_COMPILES = 5
_COMPILE = """
import sys, time
start = time.perf_counter()
import outboard
folder, compiler, *sizes = sys.argv[1:]
if compiler == "outboard":
    outboard.compile(folder)
else:
    import onnx, tvm
    from tvm.relax.frontend.onnx import from_onnx
    module = from_onnx(onnx.load(folder + "/model.onnx"), {"x": list(map(int, sizes))})
    module = tvm.relax.transform.DecomposeOpsForInference()(module)
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    with target:
        tvm.compile(tvm.relax.get_pipeline()(module), target)
print(time.perf_counter() - start)
"""


def cold_compile(workload: Workload, compiler: str) -> float:
    workload.prepare()
    with tempfile.TemporaryDirectory() as cache:
        command = [
            sys.executable,
            "-c",
            _COMPILE,
            workload.folder,
            compiler,
            *map(str, workload.shapes[0]),
        ]
        return float(subprocess.check_output(command, env=os.environ | {"OUTBOARD_CACHE": cache}))


def cold_compiles(workloads: Sequence[Workload]) -> list[dict[Workload, float]]:
    """Outboard's medians and stock TVM's. They take turns, since the machine's speed drifts."""
    trials: dict[str, dict[Workload, list[float]]] = {"outboard": {}, "tvm": {}}
    for workload, _, compiler in itertools.product(workloads, range(_COMPILES), trials):
        if compiler == "outboard" or workload in CLASSIFIERS:
            trials[compiler].setdefault(workload, []).append(cold_compile(workload, compiler))
    return [{w: statistics.median(times) for w, times in own.items()} for own in trials.values()]


def sections(options: argparse.Namespace) -> Iterator[str]:
    def chosen(workloads: Sequence[Workload]) -> list[Workload]:
        return [w for w in workloads if not options.model or w.model in options.model]

    threads, wanted = options.threads, options.section or SECTIONS
    yield describe_machine(threads)
    for section, title, workloads, count, fixed in (
        ("dynamic", "One compile for every size", MAIN, threads, False),
        ("fixed", "Shapes fixed for every engine", MAIN, threads, True),
        ("varied", "Streams of mixed sizes, and odd sizes", VARIED, threads, False),
        ("own", "Other models", options.own, threads, False),
        ("one-thread", "One thread", MAIN, 1, False),
    ):
        if section in wanted and chosen(workloads):
            results = {w: race(w, ENGINES, count, fixed, options.rounds) for w in chosen(workloads)}
            yield report.latency_table(title, results)
            if section == "dynamic" and options.write:
                report.draw_chart(results, ROOT / "docs" / "performance.svg")
    if "avx2" in wanted and chosen(MAIN) and (environment := holding_to_avx2()):
        with mock.patch.dict(os.environ, environment):
            held = {w: race(w, ENGINES, threads, False, options.rounds) for w in chosen(MAIN)}
        yield report.latency_table("Held to AVX2, with one compile for every size", held)
    if "start-up" in wanted:
        starts = {w: {e: start_up(w, e, threads) for e in ENGINES} for w in chosen(MAIN[:2])}
        yield report.start_up_table(starts)
    if "compile" in wanted:
        yield report.compile_table(*cold_compiles(chosen(MAIN)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS, help="default: all")
    parser.add_argument("--model", action="append", choices=[w.model for w in MAIN])
    parser.add_argument(
        "--own",
        action="append",
        type=own_workload,
        default=[],
        metavar="TITLE=FOLDER=1x3x224x224",
        help="also race a legacy model of your own",
    )
    parser.add_argument("--avx2", action="store_true", help="hold every section to AVX2")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=6, help="turns for each engine")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if options.write and (options.section or options.model):
        parser.error("--write needs the whole race, so that all figures come from one run")
    if options.avx2:
        os.environ.update(holding_to_avx2())
    # pip compiled the peers' Python to bytecode. It leaves an editable install as source.
    compileall.compile_dir(ROOT / "src", quiet=1)
    parts = []
    for part in sections(options):
        print(part, end="\n\n", flush=True)
        parts.append(part)
    if options.write:
        report.update_page(ROOT / "docs" / "performance.md", "\n\n".join(parts))


if __name__ == "__main__":
    main()
