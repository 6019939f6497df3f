"""What `compile` and `export --to c` start from: a file with the code for each wanted target."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from outboard.cli import terminal
from outboard.cli.feeds import parse_shapes
from outboard.cli.workload import lower_with_shapes
from outboard.cpu.target import find_target
from outboard.lowering import declared_inputs
from outboard.lowering.loading import read_operators
from outboard.program import check_precision, with_precision
from outboard.runtime.saved import SavedFile
from outboard.store.building import fetch_or_build
from outboard.store.rebuilding import with_every_target
from outboard.system.instruction_sets import GENERAL_NAMES


def compiled_file(
    model: str,
    shapes: Sequence[str] | None,
    custom_ops: Sequence[str] | None,
    target: str,
    precision: str,
    check_output: Callable[[], object],
) -> SavedFile:
    """`check_output` is called once the model's own files are known."""
    name, checked = find_target(target).name, check_precision(precision, "--precision")
    with terminal.progress_bar("Loading") as report:
        operators = read_operators(model, custom_ops)
        check_output()
        given = parse_shapes(declared_inputs(operators), shapes or ())
        program = with_precision(lower_with_shapes(operators, given), checked)
        file, _ = fetch_or_build(program, name, report)
        return with_every_target(file, report) if target in GENERAL_NAMES else file
