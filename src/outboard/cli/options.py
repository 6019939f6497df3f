"""The arguments and options that several commands share."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from outboard.cpu.target import TARGETS
from outboard.runtime.abi import MOST_THREADS

ModelPath = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A Paddle model's folder, graph file, prefix or archive; or a .onnx file.",
    ),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option(
        "--shape",
        "-s",
        metavar="[NAME=]SIZES",
        help="An input's shape, such as x=1,3,640,640. Repeat it for each input.",
    ),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="[NAME=]FILE",
        help="A .npy file for one input, or a .npz file of several. The rest are random.",
    ),
]
CustomOps = Annotated[
    list[str] | None,
    typer.Option(
        "--custom-op",
        metavar="FILE",
        help="A C++ source of the model's custom operators. Repeat it for each file.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="Seeds the random inputs.")]
Threads = Annotated[
    int | None,
    typer.Option(
        "--threads",
        min=1,
        max=MOST_THREADS,
        metavar="N",
        help="By default, OUTBOARD_THREADS or every usable CPU.",
    ),
]
Target = Annotated[
    str,
    typer.Option(
        "--target",
        metavar="CPU",
        help=f"native, {', '.join(x.level for x in TARGETS)}; windows, or such as windows-avx2.",
    ),
]
Precision = Annotated[
    str,
    typer.Option(
        "--precision",
        metavar="KIND",
        help="exact, or fast: 16-bit products where the CPU is faster at those.",
    ),
]
Specialize = Annotated[
    bool, typer.Option("--specialize", help="Compile for these inputs' shapes only.")
]
Runs = Annotated[
    int | None,
    typer.Option(
        "--runs", min=1, max=10**6, metavar="N", help="Timed runs. By default, about 2 s of them."
    ),
]
ResultFile = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Save the outputs as .npz, or one as .npy."
    ),
]
Interpret = Annotated[
    bool, typer.Option("--interpret", help="Use the NumPy interpreter: slow, but no compile.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


@dataclasses.dataclass(frozen=True)
class Setup:
    """What to run, on which inputs, and how to compile it."""

    model: ModelPath
    inputs: Inputs = None
    shapes: Shapes = None
    seed: Seed = 0
    custom_ops: CustomOps = None
    threads: Threads = None
    target: Target = "native"
    precision: Precision = "exact"
    specialize: Specialize = False


def with_setup(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `Setup` in place of the command's first parameter."""
    shared = inspect.signature(Setup, eval_str=True).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        command(Setup(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*shared.values(), *own]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
