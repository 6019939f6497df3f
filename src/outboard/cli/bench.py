"""`outboard bench`: a compiled model's latency and memory."""

from __future__ import annotations

import contextlib
import re
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from outboard.cli import options, terminal
from outboard.cli.timing import runs_that_fit, time_run
from outboard.cli.workload import prepare_any
from outboard.system.executable import c_function

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


@options.with_setup
def bench(
    setup: options.Setup,
    runs: options.Runs = None,
    warmup: Annotated[
        int, typer.Option("--warmup", min=0, metavar="N", help="Untimed runs after the first.")
    ] = 2,
    as_json: options.Json = False,
) -> None:
    """Measure a model's latency and peak memory."""
    workload = prepare_any(setup)
    steps, start = list[str](), time.perf_counter()
    compiled = workload.compile(setup.threads, setup.target, lambda step, _: steps.append(step))
    compile_seconds = time.perf_counter() - start
    with terminal.interruptible():
        early = [time_run(compiled, workload.feeds) for _ in range(1 + warmup)]
        count = runs or runs_that_fit(min(early))
        times = 1000 * np.array([time_run(compiled, workload.feeds) for _ in range(count)])
    percentiles = {name: float(np.percentile(times, q)) for name, q in _PERCENTILES.items()}
    report = {
        "shapes": workload.shapes,
        "target": compiled.target,
        "threads": compiled.threads,
        "cached": not steps,
        "compile_seconds": compile_seconds,
        "first_run_ms": 1000 * early[0],
        "runs": count,
        "latency_ms": percentiles | {"mean": float(times.mean())},
        "peak_memory_bytes": _peak_memory(),
    }
    (terminal.print_json if as_json else _print_report)(report)


def _peak_memory() -> int:
    """The most that this process has held in RAM, in bytes."""
    # On Linux, getrusage also counts what the parent held before exec.
    with contextlib.suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes()):
            return int(found[1]) * 1024
    if sys.platform == "win32":
        counters = np.zeros(9, np.int64)  # The second is the peak working set; -1 is this process.
        c_function("K32GetProcessMemoryInfo", 3)(-1, counters.ctypes.data, counters.nbytes)
        return int(counters[1])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _print_report(report: dict[str, Any]) -> None:
    cached, memory = report["cached"], terminal.format_bytes(report["peak_memory_bytes"])
    scope = "the whole process" if cached else "with the compiler; run again to leave it out"
    facts = [
        *(("Input", f"{name}: {shape}") for name, shape in report["shapes"].items()),
        ("Target", report["target"]),
        ("Threads", report["threads"]),
        ("Compile", f"{report['compile_seconds']:.1f} s{' (cached)' if cached else ''}"),
        ("First run", f"{report['first_run_ms']:.3f} ms"),
        ("Timed runs", report["runs"]),
        ("Peak memory", f"{memory} ({scope})"),
    ]
    terminal.print_table(["", ""], facts)
    print()
    latency = report["latency_ms"]
    row = ["ms", *(f"{value:.3f}" for value in latency.values())]
    terminal.print_table(["Latency", *latency], [row], numeric=list(latency))
