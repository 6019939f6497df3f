"""`outboard verify`: whether compiled results are right, and where they first go wrong."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from outboard.cli import options, terminal
from outboard.cli.workload import prepare
from outboard.errors import InputError, OutboardError, printable
from outboard.ir import Array
from outboard.program import Program
from outboard.verification import Divergence, Paddle, Verifier, find_python, has_paddle

_BACK_END_ONLY = (
    "The interpreter checks only the back end: it shares the compiler's reading of each operator."
)
_NO_PADDLE = "This Python has no Paddle. Give one that has with --paddle-python."
_BLAME = {
    True: "differs too, so the cause is Outboard's rule for the operator, or rounding",
    False: "agrees with Paddle, so the fault is in the compiled code",
}


class Reference(enum.StrEnum):
    paddle = "paddle"
    interpreter = "interpreter"


@options.with_setup
def verify(
    setup: options.Setup,
    against: Annotated[
        Reference | None,
        typer.Option("--against", help="By default, Paddle if there is one."),
    ] = None,
    paddle_python: Annotated[
        str | None,
        typer.Option(
            "--paddle-python",
            metavar="PATH",
            help="The Python of an environment that has Paddle. By default, this one.",
        ),
    ] = None,
    tolerance: Annotated[
        float,
        typer.Option(
            "--tolerance",
            metavar="FRACTION",
            help="How far floats may differ, as a fraction of a tensor's largest value.",
        ),
    ] = 1e-4,
    as_json: options.Json = False,
) -> None:
    """Compare compiled results with Paddle's, and find where they differ."""
    if not 0 <= tolerance < math.inf:
        raise typer.BadParameter("give a number from 0 up, like 1e-4.", param_hint="--tolerance")
    if against is Reference.interpreter and paddle_python is not None:
        raise typer.BadParameter("--against interpreter uses none.", param_hint="--paddle-python")
    wants_paddle = (
        against is Reference.paddle if against else paddle_python is not None or has_paddle()
    )
    python = find_python(paddle_python) if wants_paddle else None
    workload = prepare(setup)
    if workload.operators.is_onnx:
        if against is Reference.paddle or paddle_python is not None:
            raise InputError("Paddle cannot run an ONNX model. Use --against interpreter.")
        against, python = Reference.interpreter, None

    def run_compiled(program: Program) -> Sequence[Array]:
        compiled = replace(workload, program=program).compile(setup.threads, setup.target)
        with terminal.interruptible():
            return compiled.run(workload.feeds)

    operators, feeds = workload.operators, workload.feeds
    paddle = Paddle(python, setup.model, operators, setup.custom_ops or ()) if python else None
    verifier = Verifier(operators, workload.program, feeds, run_compiled, paddle, tolerance)
    compared = zip(operators.outputs, verifier.compare_outputs(), strict=True)
    outputs = [{"name": port.name} | asdict(comparison) for port, comparison in compared]
    report: dict[str, Any] = {
        "agrees": all(output["agrees"] for output in outputs),
        "against": Reference.paddle if paddle else Reference.interpreter,
        "paddle_version": paddle.version if paddle else None,
        "tolerance": tolerance,
        "outputs": outputs,
        "divergence": None,
        "notes": [] if paddle else [_BACK_END_ONLY] if against else [_BACK_END_ONLY, _NO_PADDLE],
    }
    if not as_json:
        _print_outputs(report)  # Before the search, which may take minutes.
    if not report["agrees"]:
        _search(verifier, report)
    if as_json:
        terminal.print_json(report)
    else:
        _print_findings(report)
    raise typer.Exit(0 if report["agrees"] else 1)


def _search(verifier: Verifier, report: dict[str, Any]) -> None:
    """A failure here must not hide the difference that is already known."""
    try:
        divergence = verifier.first_divergence()
    except OutboardError as error:
        report["notes"].append(f"The search for the first operator failed: {error}")
        return
    if divergence is None:
        report["notes"].append("No operator diverges when the model is run in parts.")
        return
    report["divergence"] = _described(divergence)
    release = ".".join(map(str, verifier.model.writer))
    if divergence.interpreter_differs and not report["paddle_version"].startswith(f"{release}."):
        report["notes"].append(
            f"Outboard follows Paddle {release} for this file, and releases differ on some "
            "operators. Try that release with --paddle-python."
        )


def _described(divergence: Divergence) -> dict[str, Any]:
    return {
        "position": divergence.origin.position,
        "operator": divergence.origin.operator,
        "variable": divergence.variable,
        "summary": divergence.comparison.summary,
        "error": divergence.comparison.error,
        "allowed": divergence.comparison.allowed,
        "interpreter_differs": divergence.interpreter_differs,
        "only_when_fused": divergence.only_when_fused,
    }


def _print_outputs(report: dict[str, Any]) -> None:
    rows = (
        [output["name"], "agrees" if output["agrees"] else "DIFFERS", output["summary"]]
        for output in report["outputs"]
    )
    terminal.print_table(["Output", "Result", "Error"], rows)
    version = report["paddle_version"]
    verdict = "agrees with" if report["agrees"] else "differs from"
    reference = f"Paddle {version}" if version else "the interpreter"
    print(f"\nThe compiled model {verdict} {reference}.", flush=True)


def _print_findings(report: dict[str, Any]) -> None:
    if found := report["divergence"]:
        rows = [
            ["First to diverge", f"operator {found['position']} ({found['operator']})"],
            ["Variable", found["variable"]],
            ["Error", found["summary"]],
        ]
        if found["interpreter_differs"] is not None:
            rows.append(["Interpreter", _BLAME[found["interpreter_differs"]]])
        if found["only_when_fused"]:
            rows.append(
                ["Fusion", "it diverges only when compiled together with earlier operators"]
            )
        print()
        terminal.print_table(["", ""], rows)
    for note in report["notes"]:
        print("\n".join(map(printable, note.split("\n"))))
