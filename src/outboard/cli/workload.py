"""A model together with inputs for it: what every command that runs something starts from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from outboard.api.compiling import load_compiled
from outboard.cli.feeds import fill_inputs, parse_shapes, read_inputs
from outboard.cli.options import Setup
from outboard.cli.terminal import progress_bar
from outboard.errors import InputError, OperandError, OutboardError, UnsupportedError, printable
from outboard.formats.operator_graph import OperatorGraph
from outboard.ir import Array
from outboard.lowering import declared_inputs, lower_model
from outboard.lowering.loading import lower, read_operators
from outboard.pipeline import Progress
from outboard.program import Precision, Program, check_precision, with_precision
from outboard.runtime.feeds import Shapes, TensorSpec, as_shape, bind_feeds
from outboard.runtime.model import Model
from outboard.runtime.saved import SavedFile, is_named_as_saved
from outboard.store.compiled import compile_program
from outboard.store.rebuilding import read_program
from outboard.system.files import as_path, protect


@dataclass(frozen=True)
class Workload:
    operators: OperatorGraph
    program: Program
    # Checked, and of the inputs' own dtypes.
    feeds: dict[str, Array]
    precision: Precision

    @property
    def shapes(self) -> dict[str, list[int]]:
        return shapes_of(self.feeds)

    @property
    def source(self) -> str:
        return self.operators.source

    @property
    def outputs(self) -> Sequence[TensorSpec]:
        return self.program.outputs

    def compile(self, threads: int | None, target: str, progress: Progress | None = None) -> Model:
        with progress_bar("Loading") as show:

            def report(activity: str, fraction: float) -> None:
                for each in filter(None, (show, progress)):
                    each(activity, fraction)

            return compile_program(
                with_precision(self.program, self.precision), threads, target, report
            )


@dataclass(frozen=True)
class SavedWorkload:
    source: str
    model: Model
    feeds: dict[str, Array]

    @property
    def shapes(self) -> dict[str, list[int]]:
        return shapes_of(self.feeds)

    @property
    def outputs(self) -> Sequence[TensorSpec]:
        return self.model.outputs

    @property
    def program(self) -> Program:
        return read_program(SavedFile.open(as_path(self.source, "a saved model")))

    def compile(self, threads: int | None, target: str, progress: Progress | None = None) -> Model:
        """It was loaded with those settings."""
        return self.model


def shapes_of(feeds: Mapping[str, Array]) -> dict[str, list[int]]:
    return {name: list(array.shape) for name, array in feeds.items()}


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


def _feeds(specs: Sequence[TensorSpec], setup: Setup) -> dict[str, Array]:
    given = read_inputs(specs, setup.inputs or ())
    arrays = bind_feeds(specs, fill_inputs(specs, given, setup.seed))
    return {spec.name: array for spec, array in zip(specs, arrays, strict=True)}


def prepare(setup: Setup) -> Workload:
    """Sizes that the file lets vary stay varying if they can, so that one compile serves all."""
    precision = check_precision(setup.precision, "--precision")
    operators = read_operators(setup.model, setup.custom_ops)
    operators.require_supported()
    declared = declared_inputs(operators)
    specs = declared_inputs(operators, parse_shapes(declared, setup.shapes or ()))
    feeds = _feeds(specs, setup)
    if not setup.specialize:
        varying = {
            old.name: _still_varying(old, feeds[old.name].shape)
            for old, new in zip(declared, specs, strict=True)
            if old != new
        }
        try:
            return Workload(operators, lower_model(operators, varying), feeds, precision)
        except (OperandError, UnsupportedError):
            pass  # Some operator may need to know a size.
    fixed = {name: array.shape for name, array in feeds.items()}
    return Workload(operators, lower_with_shapes(operators, fixed), feeds, precision)


def prepare_any(setup: Setup) -> Workload | SavedWorkload:
    """As `prepare`, but it also takes a saved model."""
    if not is_named_as_saved(setup.model):
        return prepare(setup)
    if setup.custom_ops or setup.specialize or setup.precision != "exact":
        raise InputError(
            f"{printable(setup.model)} is compiled already. Give --custom-op, --precision and "
            "--specialize with the model that it was made from."
        )
    protect(as_path(setup.model, "a saved model"))
    target = None if setup.target == "native" else setup.target
    model = load_compiled(setup.model, threads=setup.threads, target=target)
    given = parse_shapes(model.inputs, setup.shapes or ())
    specs = [
        TensorSpec(x.name, x.dtype, as_shape(x, given[x.name])) if x.name in given else x
        for x in model.inputs
    ]
    return SavedWorkload(setup.model, model, _feeds(specs, setup))
