"""From a primitive graph to a listing of Paddle's operators: dtypes, control flow and names."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from outboard import prims
from outboard.errors import OperandError, UnsupportedError
from outboard.export.paddle import onednn
from outboard.export.paddle.blocks import Blocks, declare, read_in
from outboard.export.paddle.legalize import is_quantized, legalize
from outboard.export.paddle.operators import Site, write
from outboard.ir import Graph, Node, Primitive, TensorType, Value, dims
from outboard.ir.listing import Block, Listing, Operator, Parameter, Variable
from outboard.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from outboard.passes.patterns import holds_levels, unbroadcast
from outboard.prims.calls import require_no_calls
from outboard.prims.control import varying_sizes

# Few CPU kernels take the narrow dtypes, and oneDNN's saturate. So they travel in a wider one.
_CARRIERS = {
    **{dtype: dtype for dtype in (BOOL, INT32, INT64, FLOAT32, FLOAT64)},
    **{np.dtype(name): INT32 for name in ("int8", "uint8", "int16")},
    FLOAT16: FLOAT32,
}
# Their results are elements of their operands, and so fit the narrow dtype as they are.
_MOVES = (
    *(prims.Broadcast, prims.Reshape, prims.Transpose, prims.Slice, prims.Concat),
    *(prims.Gather, prims.Select),
)
_HIGHEST_RANK = 9
# Paddle's `unsqueeze` makes no more axes than this.
_MOST_SQUEEZED_AXES = 8
# Paddle refuses an empty parameter file, and a model without one must be opened another way.
_PLACEHOLDER = Parameter("unused", np.zeros(1, FLOAT32), Variable(FLOAT32, (1,)))


def _carried(type: TensorType) -> TensorType:
    if type.dtype not in _CARRIERS:
        raise OperandError(f"Paddle has no tensors of {type.dtype}. Use int64.")
    if type.rank > _HIGHEST_RANK:
        raise OperandError(f"Paddle's tensors have {_HIGHEST_RANK} axes at most, not {type.rank}.")
    return type.with_dtype(_CARRIERS[type.dtype])


def _divides_equal_shapes(node: Node) -> bool:
    if node.primitive != prims.Apply("divide") or node.result.dtype.kind != "f":
        return False
    x, y = _before_broadcasts(node)
    return x.shape == y.shape and x.rank < _MOST_SQUEEZED_AXES


def _before_broadcasts(node: Node) -> Sequence[Value]:
    """The operands of a function of two, without the broadcasts that Paddle does by itself."""
    function = node.primitive
    if not isinstance(function, prims.Apply) or len(node.operands) != 2 or function.name == "atan2":
        return node.operands
    x, y = map(unbroadcast, node.operands)
    for pair in ((x, y), (node.operands[0], y)):
        if prims.broadcast_shapes(*(value.shape for value in pair)) == node.result.shape:
            return pair
    return node.operands


def _port(value: Value) -> Variable:
    return Variable(value.dtype, tuple(n if isinstance(n, int) else -1 for n in value.shape))


class _Translator:
    def __init__(self, graph: Graph) -> None:
        self.blocks, self._graph = Blocks(), graph
        self._input_symbols, self._is_quantized = set(graph.input_symbols), is_quantized(graph)

    def main(self, names: Sequence[str]) -> Block:
        graph = self._graph
        inputs = [_port(value) for value in graph.inputs]

        def fill() -> list[Variable]:
            arguments = list(map(self._enter, names, graph.inputs, inputs))
            return self._leave(graph.outputs, self._region(graph, arguments))

        return self.blocks.block(inputs, fill)

    def _carry(self, x: Variable) -> Variable:
        wide = self.blocks.cast(x, _carried(TensorType(x.dtype, x.shape)).dtype)
        return wide if x.shape else self.blocks.reshape(wide, [1])

    def _enter(self, name: str, value: Value, x: Variable) -> Variable:
        try:
            x = self._carry(x)
        except OperandError as error:
            raise OperandError(f"input {name!r}: {error}") from None
        for axis, size in enumerate(value.shape):
            if symbol := dims.as_symbol(size):
                self.blocks.agree(symbol, x, axis)
        return x

    def _leave(self, values: Sequence[Value], variables: Sequence[Variable]) -> list[Variable]:
        """Paddle renames each output's variable, so each gets one of its own."""
        blocks, latest, outputs = self.blocks, dict[tuple[Variable, int], Variable](), []
        for value, x in zip(values, variables, strict=True):
            x, port = blocks.cast(x, value.dtype), _port(value)
            # A second copy of the same variable would be merged with the first.
            source = latest.get(key := (x, value.rank), x)
            if value.rank or source is not x:
                last = Operator("assign", (source,), (port,))
            else:
                last = Operator("reshape", (source, blocks.sizes([])), (port,))
            latest[key] = blocks.add(last)[0]
            outputs.append(port)
        return outputs

    def _copies(self, variables: Iterable[Variable]) -> list[Variable]:
        """Paddle overwrites or frees what enters a loop or leaves a block."""
        return [self.blocks.add(Operator("assign", (x,), (declare(x),)))[0] for x in variables]

    def _region(self, graph: Graph, arguments: Sequence[Variable]) -> list[Variable]:
        variables = dict(zip(graph.inputs, arguments, strict=True))
        for node in graph.nodes:
            try:
                results = self._node(node, [variables[x] for x in _before_broadcasts(node)])
            except prims.LocatedError:
                raise
            except OperandError as error:
                raise prims.LocatedError(node.origin, error) from None
            variables.update(zip(node.results, results, strict=True))
        return [variables[output] for output in graph.outputs]

    def _node(self, node: Node, operands: list[Variable]) -> Sequence[Variable]:
        blocks, primitive = self.blocks, node.primitive
        types = [_carried(result.type) for result in node.results]
        match primitive:
            case prims.Guard(condition):
                blocks.require(blocks.holds(condition))
                return ()
            case prims.ReadSizes(symbols):
                for place, symbol in enumerate(symbols):
                    blocks.bind(symbol, operands[0], place)
                return ()
            case prims.Control():
                return self._control(node, primitive, operands, types)
            case prims.Constant(array) if holds_levels(node.result):
                return [self._carry(blocks.parameter(primitive, "levels", array))]
            case prims.Constant(array):
                return [blocks.constant(array.astype(types[0].dtype, copy=False))]
            case prims.Weight(label, array):
                return [self._carry(blocks.parameter(primitive, label, array))]
        is_fixed = blocks.fixed.issuperset(operands[-1:])
        is_unsound = onednn.needs_float64(
            node, self._input_symbols, last_is_fixed=is_fixed, is_quantized=self._is_quantized
        )
        if _divides_equal_shapes(node) and not self._is_quantized:
            result = self._divide_exactly(operands, types[0])
        elif is_unsound and types[0].dtype == FLOAT32:
            result = self._in_float64(primitive, operands, types[0])
        else:
            result = write(primitive, Site(blocks, operands, types[0]))
        if isinstance(primitive, _MOVES):
            return [result]
        return [blocks.cast(blocks.cast(result, node.result.dtype), result.dtype)]

    def _divide_exactly(self, operands: list[Variable], type: TensorType) -> Variable:
        """Paddle gives equal shapes to MKL, whose last bit may be wrong on Intel's CPUs.

        So the numerator gains an axis. In float64, oneDNN keeps away from that step.
        """
        blocks, first = self.blocks, self.blocks.sizes([0])
        x, y = (blocks.cast(operand, FLOAT64) for operand in operands)
        deeper = Variable(FLOAT64, (1, *x.shape))
        quotient = blocks.op("divide", deeper, blocks.op("unsqueeze", deeper, x, first), y)
        return blocks.cast(blocks.op("squeeze", x, quotient, first), type.dtype)

    def _in_float64(
        self, primitive: Primitive, operands: list[Variable], type: TensorType
    ) -> Variable:
        blocks = self.blocks
        wide = [blocks.cast(x, FLOAT64) if x.dtype == FLOAT32 else x for x in operands]
        result = write(primitive, Site(blocks, wide, type.with_dtype(FLOAT64)))
        narrow = blocks.cast_exactly if isinstance(primitive, _MOVES) else blocks.cast
        return narrow(result, FLOAT32)

    def _control(
        self, node: Node, control: prims.Control, operands: list[Variable], types: list[TensorType]
    ) -> Sequence[Variable]:
        blocks, (condition, *rest) = self.blocks, operands
        is_loop = isinstance(control, prims.While)
        inputs = [declare(type) for type in types if is_loop]

        def fill(region: Graph) -> list[Variable]:
            if is_loop:
                self._bind(control, region.inputs, inputs)
            return self._copies(self._region(region, [*inputs, *rest[len(inputs) :]]))

        first = self._copies([condition, *rest[: len(inputs)]]) if is_loop else [condition]
        if not is_loop and condition in blocks.fixed:
            first = [blocks.unfoldable(condition)]
        bodies = tuple(blocks.block(inputs, functools.partial(fill, r)) for r in control.regions)
        results = tuple(map(declare, types))
        blocks.add(Operator(control.name, tuple(first), results, blocks=bodies))
        self._bind(control, node.results, results)
        return results

    def _bind(
        self, control: prims.Control, values: Sequence[Value], variables: Sequence[Variable]
    ) -> None:
        for symbol, index, axis in varying_sizes(control, values):
            self.blocks.bind_axis(symbol, variables[index], axis)


def _claim(name: str, taken: set[str]) -> str:
    """Paddle keeps inputs, outputs and parameters in one namespace."""
    text = name.encode(errors="replace").decode()
    candidates = itertools.chain([text], (f"{text}_{number}" for number in itertools.count(1)))
    taken.add(free := next(candidate for candidate in candidates if candidate not in taken))
    return free


def build_listing(graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> Listing:
    require_no_calls(graph, "an export to Paddle")
    try:
        translator = _Translator(legalize(graph))
        body = translator.main(inputs)
    except OperandError as error:
        raise UnsupportedError(f"the program cannot be written for Paddle: {error}") from None
    taken, used = {""}, read_in(body)
    ports = [tuple(_claim(name, taken) for name in side) for side in (inputs, outputs)]
    found = translator.blocks.parameters.items()
    weights_first = sorted(found, key=lambda item: not isinstance(item[0], prims.Weight))
    parameters = [p for _, p in weights_first if p.variable in used] or [_PLACEHOLDER]
    named = tuple(replace(p, name=_claim(p.name, taken)) for p in parameters)
    return Listing(body, ports[0], ports[1], named)
