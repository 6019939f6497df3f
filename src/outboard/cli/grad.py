"""`outboard grad`: one run of a model's gradient."""

from __future__ import annotations

import dataclasses
from typing import Annotated

import typer

from outboard.cli import options
from outboard.cli.run import run_workload
from outboard.cli.workload import prepare


@options.with_setup
def grad(
    setup: options.Setup,
    wrt: Annotated[
        list[str] | None,
        typer.Option(
            "--wrt",
            metavar="NAME",
            help="An input or weight. Repeat it for several. By default, every float input.",
        ),
    ] = None,
    of: Annotated[
        str | None,
        typer.Option("--of", metavar="OUTPUT", help="The output to sum. By default, the first."),
    ] = None,
    order: Annotated[
        int,
        typer.Option(
            "--order", min=1, max=16, metavar="N", help="Take the gradient of the last, N times."
        ),
    ] = 1,
    output: options.ResultFile = None,
    interpret: options.Interpret = False,
    as_json: options.Json = False,
) -> None:
    """Compute the gradient of the sum of an output, and summarise or save it."""
    from outboard.api import derivatives

    workload = prepare(setup)
    program = derivatives.grad(workload.program, wrt or None, output=0 if of is None else of)
    for _ in range(order - 1):
        program = derivatives.grad(program, wrt or None)
    run_workload(dataclasses.replace(workload, program=program), setup, output, interpret, as_json)
