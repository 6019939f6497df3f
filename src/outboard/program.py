"""A model as users hold it: a primitive graph with named inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np
import numpy.typing as npt

from outboard.errors import InputError
from outboard.ir import Array, Dim, Graph, Value, dims
from outboard.ir.builder import is_building
from outboard.ir.printer import format_graph
from outboard.ir.tensor import unwrap, wrap
from outboard.runtime.feeds import TensorSpec, check_count, convert_feed

Argument = Value | npt.ArrayLike

# With "fast", products may take 16-bit operands.
Precision: TypeAlias = Literal["exact", "fast"]

_LONGEST_FORMULA = 60


class Program:
    """What `load` and `trace` return. `str(program)` lists its primitives."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]

    def __init__(
        self,
        graph: Graph,
        inputs: Sequence[str],
        outputs: Sequence[str],
        precision: Precision = "exact",
    ) -> None:
        self._graph, self._precision = graph, precision
        self.inputs = tuple(describe_ports(inputs, graph.inputs))
        self.outputs = tuple(describe_ports(outputs, graph.outputs))

    @property
    def weights(self) -> dict[str, Array]:
        """The floating-point weights by name. The arrays are read-only."""
        from outboard.prims.inlining import weights_of

        return {w.label: np.broadcast_to(w.array, w.array.shape) for w in weights_of(self._graph)}

    def __call__(self, *tensors: Argument, weights: Mapping[str, Argument] | None = None) -> Any:
        """Use this program inside `trace`. `weights` replaces some of its own, by name.

        The result is a tensor if there is one output, and otherwise a tuple.
        """
        from outboard.prims.inlining import call

        if not is_building():
            raise InputError(
                "a Program can be called only inside `outboard.trace`. To run it, use "
                "outboard.compile(program) or outboard.interpret(program, feeds)."
            )
        check_count(self.inputs, tensors)
        known, replaced = self.weights if weights else {}, {}
        for name, given in (weights or {}).items():
            if name not in known:
                raise InputError(f"there is no weight {name!r}. `program.weights` lists them.")
            replaced[name] = _as_tensor(
                TensorSpec(name, known[name].dtype, known[name].shape), given
            )
        outputs = call(self._graph, list(map(_as_tensor, self.inputs, tensors)), replaced)
        return wrap(outputs[0] if len(outputs) == 1 else tuple(outputs))

    def __str__(self) -> str:
        return format_graph(self._graph)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<Program ({inputs}) -> ({outputs})>"


def describe_ports(names: Sequence[str], values: Sequence[Value]) -> list[TensorSpec]:
    """A size whose formula is too long to read is named after the first axis that has it."""
    labels: dict[Dim, str] = {}

    def label(name: str, axis: int, size: Dim) -> int | str:
        if isinstance(size, int):
            return size
        # Sizes of one name must be equal, and a formula that is cut short could be shared.
        formula = str(size)
        is_whole = dims.as_symbol(size) or (len(formula) <= _LONGEST_FORMULA and "…" not in formula)
        return labels.setdefault(size, formula if is_whole else f"{name}:{axis}")

    return [
        TensorSpec(name, x.dtype, [label(name, axis, size) for axis, size in enumerate(x.shape)])
        for name, x in zip(names, values, strict=True)
    ]


def _as_tensor(spec: TensorSpec, given: Argument) -> Value:
    from outboard.prims import constant

    tensor: Value = (
        unwrap(given) if isinstance(given, Value) else constant(convert_feed(spec, given).copy())
    )
    sizes = zip(tensor.shape, spec.shape, strict=False)
    differs = any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in sizes)
    if differs or (tensor.dtype, tensor.rank) != (spec.dtype, len(spec.shape)):
        raise InputError(f"the program takes {spec}, but is given {tensor.type}.")
    return tensor


def require_program(program: object, function: str) -> None:
    if not isinstance(program, Program):
        raise InputError(f"`{function}` takes a Program. Call outboard.load on the path first.")


def graph_of(program: Program) -> Graph:
    return program._graph


def precision_of(program: Program) -> Precision:
    """What it is to be compiled with. A saved file keeps it, for rebuilds."""
    return program._precision


def check_precision(precision: object, what: str = "precision") -> Precision:
    for known in get_args(Precision):
        if isinstance(precision, str) and precision == known:
            return cast(Precision, known)
    raise InputError(f"{what} is {precision!r}, but must be 'exact' or 'fast'.")


def with_graph(program: Program, graph: Graph) -> Program:
    inputs, outputs = ([spec.name for spec in side] for side in (program.inputs, program.outputs))
    return Program(graph, inputs, outputs, program._precision)


def with_precision(program: Program, precision: Precision) -> Program:
    copy = with_graph(program, program._graph)
    copy._precision = precision
    return copy
