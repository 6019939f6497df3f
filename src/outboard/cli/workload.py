"""A model together with inputs for it: what every command that runs something starts from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from outboard.cli.feeds import fill_inputs, parse_shapes, read_inputs
from outboard.cli.options import Setup
from outboard.cli.terminal import progress_bar
from outboard.errors import InputError, OperandError, OutboardError, UnsupportedError
from outboard.formats.operator_graph import OperatorGraph
from outboard.ir import Array
from outboard.lowering import declared_inputs, lower_model
from outboard.lowering.loading import lower, read_operators
from outboard.program import Program
from outboard.runtime.feeds import Shapes, TensorSpec, bind_feeds
from outboard.runtime.model import Model
from outboard.store.compiled import compile_program


@dataclass(frozen=True)
class Workload:
    operators: OperatorGraph
    program: Program
    # Checked, and of the inputs' own dtypes.
    feeds: dict[str, Array]

    @property
    def shapes(self) -> dict[str, list[int]]:
        return {name: list(array.shape) for name, array in self.feeds.items()}

    def compile(self, threads: int | None, target: str) -> Model:
        with progress_bar("Loading") as report:
            return compile_program(self.program, threads, target, report)


def _lowers_as_declared(operators: OperatorGraph) -> bool:
    try:
        lower_model(operators)
    except OutboardError:
        return False
    return True


def lower_with_shapes(operators: OperatorGraph, shapes: Shapes) -> Program:
    """As `lower`, but a complaint that only the shapes cause points back to them."""
    try:
        return lower(operators, shapes)
    except OperandError as error:
        if not shapes or not _lowers_as_declared(operators):
            raise
        declared = "; ".join(str(s) for s in declared_inputs(operators) if s.name in shapes)
        raise InputError(
            f"{error}\nThe model declares {declared}. Check the shapes given."
        ) from None


def _still_varying(spec: TensorSpec, shape: Sequence[int]) -> list[int]:
    return [-1 if isinstance(old, str) else new for old, new in zip(spec.shape, shape, strict=True)]


def prepare(setup: Setup) -> Workload:
    """Sizes that the file lets vary stay varying if they can, so that one compile serves all."""
    operators = read_operators(setup.model, setup.custom_ops)
    operators.require_supported()
    declared = declared_inputs(operators)
    specs = declared_inputs(operators, parse_shapes(declared, setup.shapes or ()))
    given = read_inputs(specs, setup.inputs or ())
    arrays = bind_feeds(specs, fill_inputs(specs, given, setup.seed))
    feeds = {spec.name: array for spec, array in zip(specs, arrays, strict=True)}
    if not setup.specialize:
        varying = {
            old.name: _still_varying(old, feeds[old.name].shape)
            for old, new in zip(declared, specs, strict=True)
            if old != new
        }
        try:
            return Workload(operators, lower_model(operators, varying), feeds)
        except (OperandError, UnsupportedError):
            pass  # Some operator may need to know a size.
    fixed = {name: array.shape for name, array in feeds.items()}
    return Workload(operators, lower_with_shapes(operators, fixed), feeds)
