"""`outboard inspect` on a saved model. It runs none of the file's code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from outboard import pipeline
from outboard.cli import terminal
from outboard.cli.feeds import parse_shapes
from outboard.errors import InputError
from outboard.passes.specialization import specialize
from outboard.program import graph_of
from outboard.runtime.feeds import TensorSpec
from outboard.runtime.saved import SavedFile
from outboard.runtime.threads import check_threads
from outboard.store.rebuilding import read_program
from outboard.system.files import as_path


def described(spec: TensorSpec) -> dict[str, Any]:
    return {"name": spec.name, "dtype": str(spec.dtype), "shape": list(spec.shape)}


def inspect_saved(
    model: str,
    shapes: Sequence[str],
    stage: str | None,
    target: str,
    threads: int | None,
    as_json: bool,
) -> None:
    program = read_program(file := SavedFile.open(as_path(model, "a saved model")))
    program = specialize(program, parse_shapes(program.inputs, shapes))
    if stage == "operators":
        raise InputError(f"{file.label} holds no operators any more. Try --stage primitives.")
    if stage:
        settings = pipeline.target_for(program, target), check_threads(threads)
        listing = pipeline.listing(stage, graph_of(program), *settings)
        return (
            terminal.print_json({"stage": stage, "graph": listing}) if as_json else print(listing)
        )
    weights = program.weights.values()
    report: dict[str, Any] = {
        "source": file.label,
        "format": "outboard",
        "release": file.release,
        "targets": file.targets,
        "inputs": list(map(described, program.inputs)),
        "outputs": list(map(described, program.outputs)),
        "parameters": sum(array.size for array in weights),
        "parameter_bytes": sum(array.nbytes for array in weights),
    }
    size = terminal.format_bytes(report["parameter_bytes"])
    facts = [
        ("Model", file.label),
        ("Format", f"saved by Outboard {file.release}"),
        ("Targets", ", ".join(file.targets) or "none that this release runs; loading compiles it"),
        *(("Input", str(spec)) for spec in program.inputs),
        *(("Output", str(spec)) for spec in program.outputs),
        ("Parameters", f"{report['parameters']:,} ({size})"),
    ]
    return terminal.print_json(report) if as_json else terminal.print_table(["", ""], facts)
