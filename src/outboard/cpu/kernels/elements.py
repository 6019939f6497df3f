"""Generates the code for one element, or one vector, of any value in a fused group."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.kernel import Failure, KernelCode
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.transcendental import gelu, sigmoid
from outboard.cpu.emit.vectors import (
    Vec,
    fenced,
    join,
    number,
    opaque,
    select,
)
from outboard.cpu.group import Group, immediate, operand_index
from outboard.cpu.kernels import functions, levels
from outboard.cpu.lanes import lane_in, lanes
from outboard.cpu.packed import Lookup, RoundToByte
from outboard.ir import Dim, Node, Shape, Value, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel, reshape_index
from outboard.ir.types import FLOAT32, INT32
from outboard.passes.patterns import unbroadcast
from outboard.prims.indexing import OUT_OF_RANGE

# A long epilogue takes about this many vectors at once.
CHAINS, _RUN_CHAINS = 6, 4

# The buffers that an algorithm asked for, by name.
Scratch = Mapping[str, Memory]


class Elements:
    def __init__(self, code: KernelCode, group: Group) -> None:
        self.code, self.group = code, group
        self._anchor_result: Vec | None = None

    def _root_index(self, index: Shape) -> Shape:
        for node in self.group.epilogue_views:
            if isinstance(node.primitive, prims.Transpose):
                index = tuple(index[axis] for axis in node.primitive.order)
            else:
                index = reshape_index(index, node.operands[0].shape, node.result.shape)
        return index

    def prefetch_result(self, index: Shape, count: int) -> None:
        """A store to memory that is not in the cache waits for it to be read, as a load does."""
        root = self.group.root
        if root not in self.code.local:
            offset = ravel(self._root_index(index), self.code.shape(root.shape))
            for value in (root, *self.group.residuals):
                self.code.memory(value).prefetch(offset, count)

    def finish_run(
        self, results: list[Vec], place: Callable[[Dim], Shape], real: Dim | None = None
    ) -> None:
        """`finish` for the first `real` results. For a long epilogue it is a loop, to save code."""
        code, width, real = self.code, results[0].lanes, len(results) if real is None else real
        if self.group.has_short_epilogue:
            with ExitStack() as branches:
                for at, result in enumerate(results):
                    branches.enter_context(code.when(at < real))
                    self.finish(place(at), result)
            return
        spilled = Memory.on_stack(code, len(results) * width, results[0].dtype)
        for at, result in enumerate(results):
            spilled[at * width + lanes(width)] = result
        self.finish_spilled(spilled, width, place, real)

    def finish_spilled(
        self, spilled: Memory, width: int, place: Callable[[Dim], Shape], count: Dim
    ) -> None:
        """`finish` for `count` vectors in memory. The last may be repeated, to fill a step."""
        code, together = self.code, 1 if self.group.has_short_epilogue else _RUN_CHAINS
        with code.loop(dims.ceildiv(count, together)) as step:
            first = step * together
            rest = (code.name(dims.minimum(first + k, count - 1)) for k in range(1, together))
            self.finish_all(
                [(place(at), spilled[at * width + lanes(width)]) for at in (first, *rest)]
            )

    def finish(self, index: Shape, result: Vec) -> None:
        """Given the anchor's result at `index`, compute and store the group's."""
        index, self._anchor_result = self._root_index(index), result
        self.store(index, self.read(self.group.root, index))
        self._anchor_result = None

    def finish_all(self, results: Sequence[tuple[Shape, Vec]]) -> None:
        """`finish` for several. A long epilogue takes them as one wide vector.

        LLVM splits that into chains whose steps alternate. One long chain after another would
        leave the CPU waiting for each step's result.
        """
        code, width = self.code, results[0][1].lanes
        is_regular = width.bit_count() == 1 and all(x.lanes == width for _, x in results)
        if self.group.has_short_epilogue or not is_regular:
            for index, result in results:
                self.finish(index, result)
            return

        def joined(parts: list[Vec]) -> Vec:
            # LLVM 22 mixes up the parts of a vector of 24, so they are made a power of two.
            spare = (1 << (len(parts) - 1).bit_length()) - len(parts)
            return code.let(join([x.widened(width) for x in parts + parts[-1:] * spare]))

        @cache
        def wide(value: Value, indices: tuple[Shape, ...]) -> Vec:
            if value.node is self.group.anchor:
                return joined([result for _, result in results])
            if value.dtype == FLOAT32 and repr(immediate(unbroadcast(value))) == "0.0":
                # Against a zero that it can see, LLVM compares and masks a wide vector.
                return code.let(opaque(number(0, INT32)).bits_as(FLOAT32))
            if not value.node or value.node not in self.group.epilogue:
                parts = [self.read(value, index) for index in indices]
                is_uniform = all(part.lanes == 1 and part is parts[0] for part in parts)
                return parts[0] if is_uniform else joined(parts)
            inner = tuple(operand_index(value.node, index) for index in indices)
            return code.let(self._apply(value.node, [wide(x, inner) for x in value.operands]))

        indices = tuple(self._root_index(index) for index, _ in results)
        finished = wide(self.group.root, indices)
        for place, index in enumerate(indices):
            self.store(index, finished.pick(range(place * width, (place + 1) * width)))

    def store(self, index: Shape, value: Vec) -> None:
        self.code.memory(self.group.root)[ravel(index, self.code.shape(self.group.root.shape))] = (
            value
        )

    def read(self, value: Value, index: Shape) -> Vec:
        if (fill := immediate(value)) is not None:
            return number(fill, value.dtype)
        if value.node is None or not self.group.computes(value):
            return self.code.memory(value)[ravel(index, self.code.shape(value.shape))]
        if value.node is self.group.anchor:
            assert self._anchor_result is not None
            return self._anchor_result
        key = (value, index, self._anchor_result if value.node in self.group.epilogue else None)
        if key not in self.code.remembered:
            self.code.remembered[key] = self.code.let(self._compute(value.node, index))
        return self.code.remembered[key]

    def _compute(self, node: Node, index: Shape) -> Vec:
        if (inner := operand_index(node, index)) is None:
            return self._look_up(node, index)
        return self._apply(node, [self.read(operand, inner) for operand in node.operands])

    def _apply(self, node: Node, operands: list[Vec]) -> Vec:
        match node.primitive:
            case RoundToByte() as rounding:
                return levels.round_to_byte(rounding, operands[0])
            case Lookup() as lookup:
                return levels.look_up(self.code, lookup, operands[0])
            case prims.Sigmoid():
                return sigmoid(self.code, operands[0])
            case prims.Gelu():
                return gelu(self.code, operands[0])
            case prims.Apply(function):
                result = functions.apply(self.code, node, function, operands)
                # LLVM would fuse a product with a sum, and round once where Paddle rounds twice.
                is_exact = result.dtype.kind == "f" and not self.group.is_inexact
                return fenced(result) if function == "multiply" and is_exact else result
            case prims.Cast(dtype):
                return functions.convert(operands[0], dtype)
            case prims.Select():
                return select(*operands)
        return operands[0]

    def _look_up(self, node: Node, index: Shape) -> Vec:
        code, lane = self.code, lane_in(*index)
        match node.primitive:
            case prims.Iota() if lane:
                return join([code.integer(lane.fix(index[0], k)) for k in range(lane.width)])
            case prims.Sizes() if lane:
                return self._lane_by_lane(node, index)
            case prims.Iota():
                return code.integer(index[0])
            case prims.Sizes(elements, shape, dtype):
                offset, result = code.integer(ravel(index, shape)), number(0)
                for place, element in enumerate(elements):
                    # The driver works out each formula, so more kernels share their code.
                    size = element if isinstance(element, int) else code.passed(element)
                    result = select(offset.equals(place), code.integer(size), result)
                return result.cast(dtype)
            case prims.Gather(axis):
                table, *indices = node.operands
                own = index[axis : axis + indices[0].rank]
                if lane_in(*own):
                    return self._lane_by_lane(node, index)
                return self.read(table, self.indexed(node, axis, indices, index))
            case prims.Pad(widths):
                return self._padded(node, widths, index)
        raise AssertionError(f"{node.primitive.name} cannot be fused")

    def indexed(self, node: Node, axis: int, indices: list[Value], index: Shape) -> Shape:
        """The place in a gather's or scatter's table. The kernel fails if there is none."""
        end, places = axis + indices[0].rank, list[Dim]()
        for positions, size in zip(indices, node.operands[0].shape[axis:], strict=False):
            position = self.read(positions, index[axis:end])
            place = self.code.name(position, UNBOUNDED)
            outside = (position < 0) | (position >= self.code.integer(size))
            self.code.fail_if(outside, Failure(node.origin, OUT_OF_RANGE), place, size)
            places.append(self.code.name(position))
        return (*index[:axis], *places, *index[end:])

    def _padded(self, node: Node, widths: tuple[tuple[Dim, Dim], ...], index: Shape) -> Vec:
        source, fill = node.operands
        inner = tuple(at - before for at, (before, _) in zip(index, widths, strict=True))
        limits = [
            limit
            for at, size, pair in zip(inner, source.shape, widths, strict=True)
            if pair != (0, 0)
            for limit in (at, size - 1 - at)
        ]
        lane = lane_in(*index)
        ragged = lane_in(*limits)
        if ragged:  # A padded axis runs along the vector: its two ends decide.
            if any(ragged.stride(limit) is None for limit in limits):
                return self._lane_by_lane(node, index)
            limits = [ragged.fix(limit, k) for limit in limits for k in (0, ragged.width - 1)]
        result = Register(self.code, self.read(fill, ()).widened(lane.width if lane else 1))
        for inside in self.code.either(dims.all_of(*(limit >= 0 for limit in limits))):
            if inside or ragged:
                result.set(self.read(source, inner) if inside else self._lane_by_lane(node, index))
        return result.get()

    def _lane_by_lane(self, node: Node, index: Shape) -> Vec:
        lane = lane_in(*index)
        assert lane is not None
        gathered = Memory.on_stack(self.code, lane.width, node.result.dtype)
        with self.code.loop(lane.width) as k:
            gathered[k] = self.read(node.result, tuple(lane.fix(at, k) for at in index))
        return gathered[lanes(lane.width)]
