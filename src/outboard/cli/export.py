"""`outboard export`: a model in another system's format."""

from __future__ import annotations

import enum
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from outboard.api.onnx import to_onnx
from outboard.api.paddle import to_paddle
from outboard.api.relax import to_relax
from outboard.cli import options, outputs, terminal
from outboard.cli.feeds import parse_shapes
from outboard.cli.saving import compiled_file
from outboard.cli.workload import lower_with_shapes
from outboard.errors import InputError, printable
from outboard.export.c.linking import checked_paths, write_library
from outboard.formats.writing import written_files
from outboard.lowering import declared_inputs
from outboard.lowering.loading import read_operators
from outboard.program import Program
from outboard.system.files import as_path, refuse_source, replacing


class Format(enum.StrEnum):
    onnx = "onnx"
    relax = "relax"
    paddle = "paddle"
    c = "c"


_SUFFIXES = {
    Format.onnx: ".onnx",
    Format.relax: ".relax.json",
    Format.paddle: ".paddle",
    Format.c: "_c",
}
_MODEL_SUFFIX = re.compile(r"\.(json|pdmodel|pdiparams|zip|tgz|tar(\.\w+)?)$")


def export(
    model: options.ModelPath,
    to: Annotated[Format, typer.Option("--to", help="The format to write.")],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="The file, or for paddle and c the folder. By default, here, by the model's name.",
        ),
    ] = None,
    shapes: options.Shapes = None,
    opset: Annotated[
        int | None,
        typer.Option("--opset", metavar="N", help="For onnx. By default 17, or 18 if need be."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="For c: libNAME.so, NAME.h and NAME_run."),
    ] = None,
    target: options.Target = "native",
    precision: options.Precision = "exact",
    custom_ops: options.CustomOps = None,
    as_json: options.Json = False,
) -> None:
    """Write a model as a C library, as ONNX, as a Relax module, or for Paddle 3."""
    if opset is not None and to != Format.onnx:
        raise typer.BadParameter("it goes with --to onnx only.", param_hint="--opset")
    if to != Format.c and (name is not None or (target, precision) != ("native", "exact")):
        raise typer.BadParameter(
            "they go with --to c only.", param_hint="--name, --target and --precision"
        )
    source = Path(os.path.abspath(as_path(model, "a model")))  # noqa: PTH100 (keeps a link's name)
    default = (_MODEL_SUFFIX.sub("", source.name) or "model") + _SUFFIXES[to]
    path = as_path(default if output is None else output, "the output")
    if to == Format.c:
        name = "model" if name is None else name
        saved = compiled_file(
            model, shapes, custom_ops, target, precision, lambda: checked_paths(path, name, target)
        )
        write_library(saved, path, name)
        return _report(path, to, {"name": name}, as_json)
    operators = read_operators(model, custom_ops)
    if to == Format.paddle:
        for file in written_files(path):
            refuse_source(file)
    else:
        _check_file(path, source, to)
    program = lower_with_shapes(operators, parse_shapes(declared_inputs(operators), shapes or ()))
    return _report(path, to, _write(program, to, path, opset), as_json)


def _report(path: Path, to: Format, details: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        terminal.print_json({"path": str(path), "format": to.value, **details})
        return
    print(f"Saved to {printable(str(path))}" + "".join(f" ({k} {v})" for k, v in details.items()))


def _check_file(path: Path, source: Path, to: Format) -> None:
    suffix = _SUFFIXES[to]
    folder = source if source.is_dir() else source.parent
    is_neighbour = path.is_file() and path.resolve().is_relative_to(folder.resolve())
    if is_neighbour and not path.name.endswith(suffix):
        raise InputError(
            f"--output {printable(str(path))} may be one of the model's own files. "
            f"Choose a name that ends in {suffix}."
        )
    outputs.check_output(path, outputs.ONNX if to == Format.onnx else outputs.JSON, suffix)


def _write(program: Program, to: Format, path: Path, opset: int | None) -> dict[str, int]:
    """Returns what else there is to tell."""
    if to == Format.onnx:
        return {"opset": to_onnx(program, path, opset=opset).opset_import[0].version}
    if to == Format.paddle:
        to_paddle(program, path)
    else:
        from outboard.export.relax.saving import to_json

        with replacing(path) as file:
            file.write(to_json(to_relax(program)).encode())
    return {}
