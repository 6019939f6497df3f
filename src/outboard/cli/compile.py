"""`outboard compile`: a model as one file, ready to deploy."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Annotated

import typer

from outboard.cli import options, outputs, terminal
from outboard.cli.saving import compiled_file
from outboard.errors import printable
from outboard.system.files import as_path, replacing
from outboard.system.instruction_sets import stand_ins


def compile(
    model: options.ModelPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Such as det.outboard.")
    ],
    shapes: options.Shapes = None,
    custom_ops: options.CustomOps = None,
    target: options.Target = "native",
    precision: options.Precision = "exact",
    as_json: options.Json = False,
) -> None:
    """Compile a model, and save it as one file for outboard.load_compiled."""
    check = functools.partial(outputs.check_output, output, outputs.SAVED, ".outboard")
    saved = compiled_file(model, shapes, custom_ops, target, precision, check)
    with replacing(as_path(output, "a saved model")) as file:
        saved.write(file)
    size = output.stat().st_size
    if as_json:
        terminal.print_json(
            {
                "path": str(output),
                "bytes": size,
                "target": next(filter(saved.targets.__contains__, stand_ins(target))),
            }
        )
    else:
        label = printable(str(output))
        print(f"Saved to {label} ({terminal.format_bytes(size)}, for {', '.join(saved.targets)})")
