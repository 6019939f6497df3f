"""A call to a custom operator's kernel."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from outboard.custom.attributes import Attributes
from outboard.custom.declarations import Operator, grouped
from outboard.custom.library import Library
from outboard.custom.words import Words
from outboard.errors import UnsupportedError
from outboard.ir import Array, Dim, DType, Graph, Primitive, Shape, Symbol, TensorType, Value
from outboard.ir import current_builder as builder
from outboard.prims.core import emit_all
from outboard.system.executable import FREE, c_function

# In place of a size that only the kernel knows.
UNKNOWN = -1


@dataclass(frozen=True)
class CustomCall(Primitive):
    """Operands and results are the tensors of the operator's inputs and outputs, in a row.

    An input that the operator overwrites is copied first, so the graph stays pure.
    """

    pure: ClassVar[bool] = False  # A kernel may draw random numbers, or keep a count.
    library: Library
    operator: str
    order: int
    # Those of the forward call, since a higher order may take any of them.
    attributes: Attributes
    # How many tensors each input and output has. An output with none is not wanted.
    input_counts: tuple[int, ...]
    output_counts: tuple[int, ...]
    dtypes: tuple[DType, ...]
    shapes: tuple[Shape, ...]
    # A symbol for each size in `shapes` that is UNKNOWN.
    fresh: tuple[Symbol, ...] = ()

    @property
    def declaration(self) -> Operator:
        found = self.library.find(self.operator, self.order)
        assert found is not None
        return found

    @property
    def binds(self) -> tuple[Symbol, ...]:
        return self.fresh

    @property
    def varying_sizes(self) -> list[tuple[Symbol, int, int]]:
        """(symbol, result, axis) for each size that the kernel gives."""
        places = (
            (index, axis)
            for index, shape in enumerate(self.shapes)
            for axis, size in enumerate(shape)
            if size == UNKNOWN
        )
        return [(symbol, *place) for symbol, place in zip(self.fresh, places, strict=True)]

    def infer(self, *operands: TensorType) -> tuple[TensorType, ...]:
        slots = zip(self.declaration.inputs, self.input_counts, strict=True)
        assert all(slot.takes(count) for slot, count in slots)
        assert (len(operands), len(self.shapes)) == (
            sum(self.input_counts),
            sum(self.output_counts),
        )
        shapes = list(map(list, self.shapes))
        for symbol, index, axis in self.varying_sizes:
            shapes[index][axis] = symbol.dim
        pairs = zip(self.dtypes, shapes, strict=True)
        return tuple(TensorType(dtype, tuple(shape)) for dtype, shape in pairs)

    def plan(self, operands: Sequence[Value | Array]) -> Array:
        """What the library is told that is the same on every run."""
        operator, words, values = self.declaration, Words(), dict(self.attributes)
        overwritten = operator.overwritten
        words.add(operator.index)
        for index, group in enumerate(grouped(operands, self.input_counts)):
            slot, is_in_place = operator.inputs[index], index in overwritten.values()
            tensors = [(x.dtype, len(x.shape), is_in_place) for x in group]
            words.write_slot(slot.parameter_type("Tensor"), slot, tensors)
        for name, type in operator.attributes:
            words.write(type, values[name])
        # The library lists the inputs as the kernel leaves them, and then what it returns.
        starts, end, sources = [0, *itertools.accumulate(self.input_counts)], len(operands), []
        for index, (slot, count) in enumerate(
            zip(operator.outputs, self.output_counts, strict=True)
        ):
            start = starts[overwritten[index]] if index in overwritten else end
            sources += [(start + k, slot.name) for k in range(count)]
            end += 0 if index in overwritten else count if slot.is_list else 1
        words.add(len(operands), end - len(operands), len(sources))
        for (source, name), dtype, shape in zip(sources, self.dtypes, self.shapes, strict=True):
            words.add(source)
            words.write("DataType", dtype)
            words.add(len(shape), self.order > 0 and UNKNOWN not in shape)
            words.write("std::string", name)
        return words.finish()

    def result_words(self, first: int) -> tuple[list[Dim], list[int]]:
        """The words that follow the operands' `first`, and where those of each result start.

        A result has an address, a capacity, and its sizes.
        """
        groups = [[0, 0, *shape] for shape in self.shapes]
        starts = itertools.accumulate(map(len, groups), initial=first)
        return list(itertools.chain(*groups)), list(starts)[:-1]

    def evaluate(self, *operands: Array) -> list[Array]:
        arrays = [np.require(x, requirements=["C_CONTIGUOUS", "ALIGNED"]) for x in operands]
        given = [word for x in arrays for word in (x.ctypes.data, *x.shape)]
        room, starts = self.result_words(len(given))
        words, results = np.array(given + room, np.int64), []
        try:
            self.library.loaded().run(self.plan(arrays), words)
            for start, dtype, shape in zip(starts, self.dtypes, self.shapes, strict=True):
                results.append(result := np.empty(words[start + 2 :][: len(shape)], dtype))
                ctypes.memmove(result.ctypes.data, int(words[start]), result.nbytes)
        finally:
            for address in words[starts].tolist():
                c_function(FREE, 1)(address)
        return results


def emit_call(call: CustomCall, operands: Sequence[Value]) -> tuple[Value, ...]:
    """Add `call` to the open graph, with new symbols for the sizes that its kernel gives."""
    count = sum(shape.count(UNKNOWN) for shape in call.shapes)
    fresh = tuple(builder().symbol(f"{call.operator}.size") for _ in range(count))
    return emit_all(replace(call, fresh=fresh), *operands)


def custom_call(
    library: Library,
    operator: Operator,
    attributes: Attributes,
    inputs: Sequence[Sequence[Value]],
    outputs: Sequence[Sequence[TensorType]],
) -> list[list[Value]]:
    """The tensors of each output."""
    input_counts, output_counts = (tuple(map(len, groups)) for groups in (inputs, outputs))
    types = list(itertools.chain(*outputs))
    call = CustomCall(
        library,
        operator.name,
        operator.order,
        attributes,
        input_counts,
        output_counts,
        tuple(type.dtype for type in types),
        tuple(type.shape for type in types),
    )
    return grouped(emit_call(call, list(itertools.chain(*inputs))), output_counts)


def require_no_calls(graph: Graph, format: str, advice: str = "Use outboard.compile") -> None:
    """For an export to a format that cannot hold them."""
    for node in graph.walk():
        if isinstance(node.primitive, CustomCall):
            raise UnsupportedError(
                f"{node.origin}: {format} cannot hold {node.primitive.declaration}. {advice}, "
                "or write the operator with built-in ones."
            )
