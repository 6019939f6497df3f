"""Estimates how models scale to more cores than this machine has. It is a model, not a measurement.

    python benchmarks/cores.py --zoo FOLDER

Each kernel's time is measured on one thread. The schedule says into how many tasks it is cut for
more, and it then takes as long as the busiest thread's tasks, and a barrier. Memory bandwidth and
work that tasks repeat are left out.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

import outboard
from outboard import pipeline
from outboard.cpu.schedule.steps import THREADS
from outboard.ir import dims
from outboard.program import graph_of
from outboard.runtime.abi import Totals
from outboard.runtime.feeds import bind_feeds
from workloads import MAIN, zoo_workloads

_BARRIER_SECONDS = 1e-6
# A kernel with less of the time than this cannot hold the others back.
_NOTABLE = 0.01
# Stands for a size that depends on data, such as a count of boxes.
_USUAL_COUNT = 32
_RUNS = 5


def print_row(title: str, path: Path, inputs: Path, cores: int, *, is_detailed: bool) -> None:
    program, model = outboard.load(path), outboard.compile(path, threads=1)
    arrays = bind_feeds(program.inputs, dict(np.load(inputs)))
    schedule = pipeline.schedule_for(graph_of(program), pipeline.target_for(program, "native"))
    totals = np.zeros((_RUNS, len(schedule.kernels), Totals.WORDS), np.int64)
    for run in totals:
        model._run(arrays, seed=0, profile=run.ctypes.data)
    seconds, launches = totals.min(0).T[[Totals.NANOSECONDS, Totals.LAUNCHES]] * [[1e-9], [1]]
    sizes = {THREADS: cores}
    for value, array in zip(schedule.body.graph.inputs, arrays, strict=True):
        sizes |= dict(zip(map(dims.as_symbol, value.shape), array.shape, strict=True))
    counts = [dims.Substitution(sizes)(kernel.task_count) for kernel in schedule.kernels]
    guessed = dims.Substitution({x: _USUAL_COUNT for count in counts for x in dims.symbols(count)})
    tasks = np.maximum([guessed(count) for count in counts], 1)
    shared = seconds * np.ceil(tasks / cores) / tasks + _BARRIER_SECONDS * launches * (tasks > 1)
    whole = seconds.sum()
    fewest = tasks[seconds >= min(_NOTABLE * whole, seconds.max())].min()
    cells = f"{whole * 1e3:.1f}", f"{seconds[tasks == 1].sum() / whole:.1%}", fewest
    print(f"| {title} | {' | '.join(map(str, cells))} | {whole / shared.sum():.1f}× |", flush=True)
    for k in np.argsort(seconds / cores - shared)[: 8 * is_detailed]:
        algorithm, lost = (
            schedule.kernels[k].algorithm,
            (shared[k] - seconds[k] / cores) / shared.sum(),
        )
        shape = list(map(dims.Substitution(sizes), algorithm.group.root.shape))
        print(f"    {lost:.1%} waits in {algorithm.name} {str(shape)[:40]}, {tasks[k]} tasks")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--zoo", type=Path, metavar="FOLDER", help="cases with model/ and input_0.npz"
    )
    parser.add_argument("--cores", type=int, default=8)
    parser.add_argument(
        "--all", action="store_true", help="also the cases that the race leaves out"
    )
    parser.add_argument("--details", action="store_true", help="list the kernels that wait most")
    options = parser.parse_args()
    workloads = [*MAIN, *(zoo_workloads(options.zoo) if options.zoo else ())]
    rows = [(w.label, w.file, w.prepare()[0]) for w in workloads]
    if options.all and options.zoo:
        cases = (
            x
            for x in sorted(options.zoo.iterdir())
            if x / "model" not in {w.source for w in workloads}
        )
        rows += [(case.name, case / "model", case / "input_0.npz") for case in cases]
    print(f"| Model | One thread, ms | Serial | Fewest tasks | On {options.cores} cores |")
    print("|---|--:|--:|--:|--:|")
    for row in rows:
        print_row(*row, options.cores, is_detailed=options.details)


if __name__ == "__main__":
    main()
