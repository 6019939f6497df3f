"""`outboard compile`: a model as one file, ready to deploy."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from outboard.cli import options, outputs, terminal
from outboard.cli.feeds import parse_shapes
from outboard.cli.workload import lower_with_shapes
from outboard.cpu.target import find_target
from outboard.errors import printable
from outboard.lowering import declared_inputs
from outboard.lowering.loading import read_operators
from outboard.store.compiled import compile_program


def compile(
    model: options.ModelPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Such as det.outboard.")
    ],
    shapes: options.Shapes = None,
    custom_ops: options.CustomOps = None,
    target: options.Target = "native",
    as_json: options.Json = False,
) -> None:
    """Compile a model, and save it as one file for outboard.load_compiled."""
    find_target(target)
    with terminal.progress_bar("Loading") as report:
        operators = read_operators(model, custom_ops)
        outputs.check_output(output, outputs.SAVED, ".outboard")
        given = parse_shapes(declared_inputs(operators), shapes or ())
        program = lower_with_shapes(operators, given)
        compiled = compile_program(program, None, target, report)
    compiled.save(output)
    size = output.stat().st_size
    if as_json:
        terminal.print_json({"path": str(output), "bytes": size, "target": compiled.target})
    else:
        label = printable(str(output))
        print(f"Saved to {label} ({terminal.format_bytes(size)}, for {compiled.target})")
