"""`outboard quantize`: an int8 model from a float one and some of its inputs."""

from __future__ import annotations

import dataclasses
import statistics
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from outboard.api.onnx import export_onnx
from outboard.api.paddle import to_paddle
from outboard.cli import options, terminal
from outboard.cli.feeds import parse_shapes, read_arrays
from outboard.cli.timing import runs_that_fit, time_run
from outboard.cli.workload import lower_with_shapes
from outboard.errors import InputError, printable
from outboard.formats.writing import check_folder, written_files
from outboard.ir import Array
from outboard.lowering import declared_inputs
from outboard.lowering.loading import load, read_operators
from outboard.pipeline import Progress
from outboard.prims.calls import require_no_calls
from outboard.program import Program, graph_of
from outboard.quantization import selection
from outboard.quantization.calibration import Samples
from outboard.runtime.feeds import bind_feeds
from outboard.store.compiled import compile_program
from outboard.system.files import as_path, check_destination, refuse_source


def _read_samples(program: Program, folder: Path) -> Samples:
    label, samples = printable(str(folder)), dict[str, list[Array]]()
    try:
        # Hidden files are what macOS and editors leave beside the real ones.
        paths = [
            x for x in folder.iterdir() if x.suffix.lower() in (".npy", ".npz") and x.name[0] != "."
        ]
    except OSError as error:
        raise InputError(f"{label} cannot be read as a folder: {error.strerror}.") from None
    if not paths:
        raise InputError(
            f"{label} has no .npy or .npz files. Scale some inputs as the model expects, and "
            "write each with numpy.save, or numpy.savez for several inputs."
        )
    for path in sorted(paths):
        arrays = read_arrays(path)
        feeds = arrays if isinstance(arrays, dict) else {"": arrays}
        if len(feeds) == 1 == len(program.inputs):
            feeds = {program.inputs[0].name: feeds.popitem()[1]}
        try:
            samples[printable(str(path))] = bind_feeds(program.inputs, feeds)
        except InputError as error:
            raise InputError(f"{printable(str(path))}: {error}") from None
    return samples


def _milliseconds(
    programs: list[Program], samples: Samples, threads: int | None, progress: Progress
) -> list[float]:
    """On the first sample. The programs take turns, since a machine's speed drifts."""
    models = [compile_program(program, threads, "native", progress) for program in programs]
    feeds = dict(
        zip((x.name for x in programs[0].inputs), next(iter(samples.values())), strict=True)
    )
    count = runs_that_fit(sum(time_run(model, feeds) for model in models))
    turns = [[time_run(model, feeds) for model in models] for _ in range(count)]
    return [1000 * statistics.median(times) for times in zip(*turns, strict=True)]


def _print_report(report: dict[str, Any]) -> None:
    layers = report["layers"]
    if kept := [layer for layer in layers if not layer["is_quantized"]]:
        rows = ([x["name"], f"{x['share']:.1%}", f"{x['harm']:.2g}"] for x in kept)
        terminal.print_table(
            ["Left in float32", "Work", "Error alone"], rows, numeric=["Work", "Error alone"]
        )
        print()
    share = sum(layer["share"] for layer in layers if layer["is_quantized"])
    before, after = report["float32_ms"], report["int8_ms"]
    summary = (
        [
            "In int8",
            f"{len(layers) - len(kept)} of {len(layers)} layers, with {share:.0%} of their work",
        ],
        ["Error", f"{report['error']:.2g} on {report['samples']} samples"],
        ["Time", f"{after:.1f} ms, from {before:.1f} ms: {before / after:.2f}× on this CPU"],
        ["Saved to", report["path"]],
    )
    terminal.print_table(["", ""], summary)


def quantize(
    model: options.ModelPath,
    samples: Annotated[
        Path,
        typer.Option(
            "--samples", metavar="DIR", help="Usual inputs: a .npy or .npz file for each call."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A folder for a Paddle model, or a .onnx file."
        ),
    ],
    max_error: Annotated[
        float,
        typer.Option(
            "--max-error", metavar="X", help="The outputs' error, as a fraction of their size."
        ),
    ] = selection.DEFAULT_ERROR,
    shapes: options.Shapes = None,
    custom_ops: options.CustomOps = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Write a model with int8 layers, as far as they keep its outputs within a limit."""
    operators, path = read_operators(model, custom_ops), as_path(output, "the output")
    if is_onnx := path.suffix.lower() == ".onnx":
        check_destination(path)
    else:
        check_folder(path)
        for file in written_files(path):
            refuse_source(file)
    program = lower_with_shapes(operators, parse_shapes(declared_inputs(operators), shapes or ()))
    require_no_calls(graph_of(program), "a quantised model's file", "Use outboard.quantize")
    given = _read_samples(program, as_path(samples, "the samples"))
    with terminal.progress_bar("Loading") as progress:
        outcome = selection.quantize(
            program, given, max_error, threads, progress, wants_harms=as_json
        )
        if is_onnx:
            export_onnx(outcome.program, path, None, operators.metadata)
        else:
            to_paddle(outcome.program, path)
        written = load(path, None)
        before, after = _milliseconds([program, written], given, threads, progress)
    layers = [
        dataclasses.asdict(layer) | {"harm": min(layer.harm, sys.float_info.max)}
        for layer in outcome.layers
    ]
    report = {
        "path": str(output),
        "samples": len(given),
        "error": min(outcome.error, sys.float_info.max),
        "layers": layers,
    }
    (terminal.print_json if as_json else _print_report)(
        report | {"float32_ms": before, "int8_ms": after}
    )
