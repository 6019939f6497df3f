"""Evaluates a primitive graph with NumPy alone."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Array, Graph, Node, Primitive, TensorType, Value, dims
from outboard.prims.control import varying_sizes
from outboard.prims.core import OUT_OF_MEMORY, require_possible
from outboard.prims.random import split


def evaluate(graph: Graph, arguments: Sequence[Array], entropy: int = 0) -> list[Array]:
    """The outputs of `graph`. The arguments have the inputs' dtypes and fit their shapes."""
    interpreter = Interpreter(entropy)
    interpreter.bind_inputs(graph, arguments)
    with np.errstate(all="ignore"):
        return interpreter.run(graph, arguments)


def copied(graph: Graph, results: Sequence[Array]) -> list[Array]:
    """Results that own their memory. One may have been a view of an input, or a broadcast."""
    copies = []
    for output, result in zip(graph.outputs, results, strict=True):
        try:
            copies.append(result.copy())
        except MemoryError:
            raise prims.LocatedError(output.origin, OUT_OF_MEMORY) from None
    return copies


@functools.lru_cache(maxsize=32)
def _parts(composite: prims.Composite, *types: TensorType) -> Graph:
    """Tracing a factorisation's loops takes longer than running them on a small matrix."""
    return composite.parts(*types)


def evaluate_primitive(primitive: Primitive, operands: Sequence[Array]) -> Array:
    """The one result of a primitive whose parameters hold no symbols."""
    types = [TensorType(operand.dtype, operand.shape) for operand in operands]
    if isinstance(primitive, prims.Composite):
        return evaluate(_parts(primitive, *types), operands)[0]
    result = primitive.infer(*types)
    assert isinstance(result, TensorType)
    require_possible(result)
    with np.errstate(all="ignore"):
        return np.asarray(primitive.evaluate(*operands), result.dtype)


class Interpreter:
    def __init__(self, entropy: int = 0) -> None:
        self.sizes = dims.Substitution()
        self._entropy = entropy

    def bind_inputs(self, graph: Graph, arguments: Sequence[Array]) -> None:
        for value, array in zip(graph.inputs, arguments, strict=True):
            for size, actual in zip(value.shape, array.shape, strict=True):
                if symbol := dims.as_symbol(size):
                    self.sizes.bind(symbol, actual)

    def run(self, graph: Graph, arguments: Sequence[Array]) -> list[Array]:
        arrays = dict(zip(graph.inputs, arguments, strict=True))
        last_user = {operand: node for node in graph.nodes for operand in node.operands}
        for node in graph.nodes:
            try:
                results = self.step(node, [arrays[operand] for operand in node.operands])
            except prims.LocatedError:
                raise
            except OperandError as error:
                raise prims.LocatedError(node.origin, error) from None
            except MemoryError:
                raise prims.LocatedError(node.origin, OUT_OF_MEMORY) from None
            arrays.update(zip(node.results, results, strict=True))
            for operand in set(node.operands).difference(graph.outputs):
                if last_user[operand] is node:
                    del arrays[operand]
        return [arrays[output] for output in graph.outputs]

    def step(self, node: Node, operands: list[Array]) -> Sequence[Array]:
        primitive = node.primitive.map_dims(self.sizes)
        match primitive:
            case prims.Guard():
                return primitive.evaluate()
            case prims.ReadSizes(symbols):
                for symbol, size in zip(symbols, operands[0].tolist(), strict=True):
                    self.sizes.bind(symbol, size)
                return ()
            case prims.Uniform():
                require_possible(primitive.infer())
                return [primitive.evaluate(entropy=self._entropy)]
            case prims.CustomCall():
                made = primitive.evaluate(*operands)
                for symbol, index, axis in primitive.varying_sizes:
                    self.sizes.bind(symbol, made[index].shape[axis])
                return made
            case prims.If():
                results = self.run(
                    primitive.then if operands[0] else primitive.otherwise, operands[1:]
                )
            case prims.While():
                results = self._loop(primitive, operands)
            case _:
                return [evaluate_primitive(primitive, operands)]
        self._bind(primitive, node.results, results)
        return results

    def _loop(self, loop: prims.While, operands: list[Array]) -> list[Array]:
        count = len(loop.types)
        again, current, captures = operands[0], operands[1 : count + 1], operands[count + 1 :]
        outer, trips = self._entropy, itertools.count()
        while again:
            self._entropy = split(outer, next(trips))
            self._bind(loop, loop.body.inputs, current)
            again, *current = self.run(loop.body, current + captures)
        self._entropy = outer
        return current

    def _bind(
        self, control: prims.Control, values: Sequence[Value], arrays: Sequence[Array]
    ) -> None:
        for symbol, index, axis in varying_sizes(control, values):
            self.sizes.bind(symbol, arrays[index].shape[axis])
