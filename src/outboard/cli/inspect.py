"""`outboard inspect`: what a model holds, or its graph at any stage."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from outboard import pipeline, prims
from outboard.cli import options, terminal
from outboard.cli.feeds import parse_shapes
from outboard.cli.inspect_saved import described, inspect_saved
from outboard.cli.workload import lower_with_shapes
from outboard.errors import OperandError, UnsupportedError, printable
from outboard.formats.operator_graph import Loop, OperatorGraph, Port, walk
from outboard.ir import Dim, Graph, dims
from outboard.lowering import declared_inputs
from outboard.lowering.loading import read_operators
from outboard.program import Precision, check_precision, graph_of, with_precision
from outboard.runtime.feeds import Shapes, TensorSpec
from outboard.runtime.saved import is_named_as_saved
from outboard.runtime.threads import check_threads

_STAGES = ("operators", *pipeline.STAGES)
_LONGEST_FORMULA = 200


def inspect(
    model: options.ModelPath,
    shapes: options.Shapes = None,
    custom_ops: options.CustomOps = None,
    stage: Annotated[
        str | None,
        typer.Option(
            "--stage", metavar="STAGE", help=f"Print a stage instead: {', '.join(_STAGES)}."
        ),
    ] = None,
    target: options.Target = "native",
    precision: options.Precision = "exact",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show a model's inputs, outputs, operators and cost."""
    if stage not in (None, *_STAGES):
        raise typer.BadParameter(f"choose from {', '.join(_STAGES)}.", param_hint="--stage")
    if is_named_as_saved(model):
        return inspect_saved(model, shapes or (), stage, target, threads, as_json)
    operators = read_operators(model, custom_ops)
    sizes = parse_shapes(declared_inputs(operators), shapes) if shapes else {}
    if stage:
        listing = _listing(
            operators, sizes, stage, target, check_precision(precision, "--precision"), threads
        )
        if as_json:
            terminal.print_json({"stage": stage, "graph": listing})
        else:
            print(listing)
    elif as_json:
        terminal.print_json(_report(operators, sizes))
    else:
        _print_report(_report(operators, sizes), operators.advice())
    return None


def _listing(
    operators: OperatorGraph,
    shapes: Shapes,
    stage: str,
    target: str,
    precision: Precision,
    threads: int | None,
) -> str:
    if stage == "operators":
        return str(operators)
    program = with_precision(lower_with_shapes(operators, shapes), precision)
    return pipeline.listing(
        stage, graph_of(program), pipeline.target_for(program, target), check_threads(threads)
    )


def _multiply_adds(graph: Graph) -> Dim:
    """A loop counts for one trip, and a branch for its costlier arm."""
    total: Dim = 0
    for node in graph.nodes:
        match node.primitive:
            case prims.Conv() | prims.Matmul() as product:
                total += product.multiply_adds(*(operand.type for operand in node.operands))
            case prims.If(then=then, otherwise=otherwise):
                total += dims.maximum(_multiply_adds(then), _multiply_adds(otherwise))
            case other:
                total += sum(map(_multiply_adds, other.regions))
    return total


def _has_loop(graph: Graph) -> bool:
    primitives = [node.primitive for node in graph.nodes]
    return any(isinstance(p, prims.While) or any(map(_has_loop, p.regions)) for p in primitives)


def _declared(operators: OperatorGraph, port: Port) -> dict[str, Any]:
    declared = operators.declarations.get(port.variable)
    if declared is None or declared.dtype is None:
        return {"name": port.name, "dtype": None, "shape": None}
    return described(TensorSpec(port.name, declared.dtype, [max(n, -1) for n in declared.shape]))


def _report(operators: OperatorGraph, shapes: Shapes) -> dict[str, Any]:
    weights = dict(operators.parameters.values()).values()
    report: dict[str, Any] = {
        "source": operators.source,
        "format": operators.format,
        "paddle_version": None if operators.is_onnx else ".".join(map(str, operators.writer)),
        "opset": operators.opset or None,
        "metadata": dict(operators.metadata),
        "inputs": [_declared(operators, port) for port in operators.inputs],
        "outputs": [_declared(operators, port) for port in operators.outputs],
        "operators": dict(operators.operator_counts().most_common()),
        "unsupported": dict(operators.unsupported()),
        "parameters": sum(array.size for array in weights),
        "parameter_bytes": sum(array.nbytes for array in weights),
        "flops": None,
        "flops_formula": None,
        "has_loops": any(isinstance(step, Loop) for step in walk(operators.steps)),
        "error": None,
    }
    try:
        if shapes:
            report["inputs"] = list(map(described, declared_inputs(operators, shapes)))
        program = lower_with_shapes(operators, shapes)
    except (OperandError, UnsupportedError) as error:
        return report | {"error": str(error)}
    flops = 2 * _multiply_adds(graph_of(program))
    return report | {
        "outputs": list(map(described, program.outputs)),
        "flops" if isinstance(flops, int) else "flops_formula": _plain(flops),
        "has_loops": _has_loop(graph_of(program)),
    }


def _plain(dim: Dim) -> int | str:
    return dim if isinstance(dim, int) else str(dim)


def _cost(report: dict[str, Any]) -> str:
    formula = report["flops_formula"]
    if report["error"]:
        return "unknown"
    if formula and (len(formula) > _LONGEST_FORMULA or "…" in formula):
        return "depends on sizes that vary; give --shape"
    cost = formula or terminal.format_count(report["flops"])
    return f"{cost}, counting each loop once" if report["has_loops"] else cost


def _type(tensor: dict[str, Any]) -> str:
    if tensor["dtype"] is None:
        return "unknown"
    return f"{tensor['dtype']}{terminal.format_shape(tensor['shape'])}"


def _print_report(report: dict[str, Any], advice: str) -> None:
    counts = report["operators"]
    size = terminal.format_bytes(report["parameter_bytes"])
    version = (
        f"opset {report['opset']}" if report["opset"] else f"from Paddle {report['paddle_version']}"
    )
    facts = [
        ("Model", report["source"]),
        ("Format", f"{report['format']}, {version}"),
        *(("Metadata", f"{key}: {text!r:.60}") for key, text in report["metadata"].items()),
        *(("Input", f"{x['name']}: {_type(x)}") for x in report["inputs"]),
        *(("Output", f"{x['name']}: {_type(x)}") for x in report["outputs"]),
        ("Parameters", f"{report['parameters']:,} ({size})"),
        ("FLOPs", _cost(report)),
        ("Operators", f"{sum(counts.values()):,}"),
    ]
    terminal.print_table(["", ""], facts)
    print()
    terminal.print_table(["Operator", "Count"], counts.items(), numeric=["Count"])
    if unsupported := report["unsupported"]:
        print()
        terminal.print_table(["Unsupported", "Count"], unsupported.items(), numeric=["Count"])
        print(f"\nOutboard cannot run these operators. {advice}")
    elif report["error"]:
        print("\nOutboard cannot run this model:", *map(printable, report["error"].split("\n")))
