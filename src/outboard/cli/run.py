"""`outboard run`: one run of a model, with its outputs summarised or saved."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from outboard.api import interpreting
from outboard.cli import options, terminal
from outboard.cli.workload import SavedWorkload, Workload, prepare_any
from outboard.errors import InputError, printable
from outboard.ir import Array
from outboard.system.files import check_destination, replacing

_STATISTICS = ("min", "mean", "max")


@options.with_setup
def run(
    setup: options.Setup,
    output: options.ResultFile = None,
    interpret: options.Interpret = False,
    as_json: options.Json = False,
) -> None:
    """Run a model once, and summarise or save its outputs."""
    run_workload(prepare_any(setup), setup, output, interpret, as_json)


def run_workload(
    workload: Workload | SavedWorkload,
    setup: options.Setup,
    output: Path | None,
    interpret: bool,
    as_json: bool,
) -> None:
    names = [spec.name for spec in workload.outputs]
    if output:
        _check_output(output, len(names))
    if interpret:
        results = interpreting.interpret(workload.program, workload.feeds)
    else:
        compiled = workload.compile(setup.threads, setup.target)
        with terminal.interruptible():
            results = compiled.run(workload.feeds)
    if output:
        _save(output, names, results)
    summaries = list(map(_summary, names, results))
    if as_json:
        terminal.print_json({"outputs": summaries})
        return
    _print_summaries(summaries)
    if output:
        print(f"\nSaved to {printable(str(output))}")


def _check_output(path: Path, count: int) -> None:
    check_destination(path)
    label = printable(str(path))
    if path.suffix.lower() not in (".npy", ".npz"):
        raise InputError(f"--output {label} must end in .npz or .npy.")
    if path.suffix.lower() == ".npy" and count > 1:
        raise InputError(f"{label} can hold one array, but the model has {count}. Use .npz.")


def _save(path: Path, names: Sequence[str], results: Sequence[Array]) -> None:
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, results[0])
            return
        # Not np.savez, which takes the names as keywords beside its own.
        with zipfile.ZipFile(file, "w") as archive:
            for name, result in zip(_member_names(names), results, strict=True):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, result)


def _member_names(names: Sequence[str]) -> list[str]:
    """A model may give one variable as several outputs."""
    members: list[str] = []
    for index, name in enumerate(map(printable, names)):
        while name in members:
            name += f".{index}"
        members.append(name)
    return members


def _summary(name: str, array: Array) -> dict[str, Any]:
    """The statistics are of the finite values."""
    finite = array[np.isfinite(array)]
    statistics = dict.fromkeys(_STATISTICS)
    if finite.size:
        finite = finite.astype(np.uint8) if array.dtype.kind == "b" else finite
        # Divided first, so that the sum cannot overflow.
        mean = np.divide(finite, finite.size, dtype=np.float64).sum()
        statistics = {"min": finite.min().item(), "mean": mean.item(), "max": finite.max().item()}
    described = {"name": name, "dtype": str(array.dtype), "shape": list(array.shape)}
    return described | statistics | {"non_finite": array.size - finite.size}


def _print_summaries(summaries: Sequence[dict[str, Any]]) -> None:
    def number(value: float | None) -> str:
        return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.5g}"

    keys = {key.capitalize(): key for key in _STATISTICS}
    if any(summary["non_finite"] for summary in summaries):
        keys["NaN or inf"] = "non_finite"
    rows = (
        [s["name"], s["dtype"] + terminal.format_shape(s["shape"])]
        + [number(s[key]) for key in keys.values()]
        for s in summaries
    )
    terminal.print_table(["Output", "Type", *keys], rows, numeric=list(keys))
