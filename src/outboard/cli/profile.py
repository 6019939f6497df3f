"""`outboard profile`: the time in each fused kernel, under its Paddle operators' names."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from outboard.cli import options, outputs, terminal
from outboard.cli.timing import runs_that_fit, time_run
from outboard.cli.workload import prepare_any
from outboard.errors import printable
from outboard.runtime import profile as profiler
from outboard.runtime.profile import KernelTime
from outboard.system.files import replacing


@options.with_setup
def profile(
    setup: options.Setup,
    runs: options.Runs = None,
    top: Annotated[
        int, typer.Option("--top", min=0, metavar="N", help="Kernels in the table; 0 shows all.")
    ] = 15,
    trace: Annotated[
        Path | None,
        typer.Option("--trace", metavar="FILE", help="Write Chrome trace JSON, for Perfetto."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show where a model spends its time, kernel by kernel."""
    workload = prepare_any(setup)
    if trace:
        outputs.check_output(trace, outputs.JSON, ".json")
    compiled = workload.compile(setup.threads, setup.target)
    with terminal.interruptible():
        count = runs or runs_that_fit(time_run(compiled, workload.feeds))
        kernels = profiler.profile(compiled, workload.feeds, count)
    if trace:
        with replacing(trace) as file:
            file.write(json.dumps(_trace(workload.source, kernels)).encode())
    if as_json:
        settings = {"shapes": workload.shapes, "threads": compiled.threads, "runs": count}
        terminal.print_json(settings | {"kernels": list(map(_described, kernels))})
        return
    _print_kernels(kernels, top)
    print(f"\nMedians of {count} runs. Threads: {compiled.threads}.")
    if trace:
        print(f"Saved to {printable(str(trace))}. Open it at https://ui.perfetto.dev.")


def _described(kernel: KernelTime) -> dict[str, Any]:
    return {
        "kind": kernel.kind,
        "operators": kernel.operators.split(),
        "variable": kernel.variable,
        "ms": 1000 * kernel.seconds,
        "flops": kernel.flops,
        "launches": kernel.launches,
    }


def _trace(source: str, kernels: Sequence[KernelTime]) -> dict[str, Any]:
    """Each kernel's median, end to end in the order of execution."""
    track = {"pid": 1, "tid": 1}
    title = {"ph": "M", "name": "process_name", "args": {"name": source}}
    events: list[dict[str, Any]] = [track | title]
    clock = 0  # In whole nanoseconds, so that rounding cannot make neighbours overlap.
    for kernel in kernels:
        length = round(kernel.seconds * 1e9)
        span = {"ph": "X", "ts": clock / 1000, "dur": length / 1000}
        label = {"name": kernel.operators or kernel.kind, "cat": kernel.kind}
        events.append(track | span | label | {"args": _described(kernel)})
        clock += length + 1
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _print_kernels(kernels: Sequence[KernelTime], top: int) -> None:
    total = sum(kernel.seconds for kernel in kernels)

    def figures(group: Sequence[KernelTime]) -> list[str]:
        seconds, flops = sum(k.seconds for k in group), sum(k.flops for k in group)
        rate = f"{flops / seconds / 1e9:.1f}" if flops and seconds else "-"
        return [f"{1000 * seconds:.3f}", f"{100 * seconds / (total or 1):.1f}", rate]

    def name(kernel: KernelTime) -> str:
        repeats = f" (×{kernel.launches})" if kernel.launches > 1 else ""
        return kernel.operators + repeats

    ranked = sorted(kernels, key=lambda kernel: -kernel.seconds)
    shown = ranked[: top or None]
    rows = [[*figures([kernel]), kernel.kind, name(kernel), kernel.variable] for kernel in shown]
    if rest := ranked[len(shown) :]:
        rows.append([*figures(rest), "", f"{len(rest)} more (see --top)", ""])
    rows.append([*figures(kernels), "", "total", ""])
    numeric = ["ms", "%", "GFLOP/s"]
    terminal.print_table([*numeric, "Kernel", "Operators", "Result"], rows, numeric=numeric)
