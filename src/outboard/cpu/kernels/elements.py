"""Generates the code for one element, or one vector, of any value in a fused group."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, fenced, join, number, select
from outboard.cpu.kernels import functions
from outboard.cpu.kernels.kernel import Failure, Kernel
from outboard.cpu.lanes import lane_in, lanes
from outboard.cpu.schedule.fusion import VIEWS, Group, immediate
from outboard.ir import Dim, Node, Shape, Value, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import inverse, ravel, reshape_index
from outboard.ir.types import replaced
from outboard.passes.patterns import repeats
from outboard.prims.indexing import OUT_OF_RANGE


def operand_index(node: Node, index: Shape) -> Shape | None:
    """Where a node reads its operands, if that follows from where its result is."""
    match node.primitive:
        case prims.Elementwise():
            return index
        case prims.Broadcast(shape):
            # A size that is not known to be either 1 or the result's decides at run time.
            sizes = zip(index, node.operands[0].shape, shape, strict=True)
            return tuple(
                at if old == new or not dims.can_be_one(old) else at * dims.choose(old - 2, 1, 0)
                for at, old, new in sizes
            )
        case prims.Reshape(shape):
            return reshape_index(index, shape, node.operands[0].shape)
        case prims.Transpose(order):
            return tuple(index[axis] for axis in inverse(order))
        case prims.Slice(axis, start, _, step):
            return replaced(index, axis, start + index[axis] * step)
    return None


class Elements:
    """`staged` is scratch memory that takes the group's result, from the given element on."""

    def __init__(
        self, kernel: Kernel, group: Group, staged: tuple[Memory, Dim] | None = None
    ) -> None:
        self.kernel, self.group, self._staged = kernel, group, staged
        self._anchor_result: Vec | None = None

    def is_inlined(self, value: Value) -> bool:
        return value.node in self.group.nodes

    def is_view(self, value: Value) -> bool:
        """Whether reading `value` is a plain load, with nothing to compute."""
        if not self.is_inlined(value):
            return True
        return isinstance(value.primitive, VIEWS) and self.is_view(value.operands[0])

    def main_source(self, value: Value) -> Value | None:
        """A tensor in memory whose elements become those of `value`, in the same order."""
        while self.is_inlined(value):
            whole = [operand for operand in value.operands if not repeats(operand)]
            if not whole or not isinstance(
                value.primitive, prims.Elementwise | prims.Reshape | prims.Broadcast
            ):
                return None
            value = whole[0]
        return None if immediate(value) is not None else value

    def is_contiguous(self, value: Value, index: Shape) -> bool:
        """Whether every load for this vector is of adjacent elements, or of one."""
        seen: set[tuple[Value, Shape]] = set()
        pending = [(value, index)]
        while pending:
            seen.add(current := pending.pop())
            value, index = current
            if (lane := lane_in(*index)) is None:
                continue
            if value.node is None or not self.is_inlined(value):
                if lane.stride(ravel(index, value.shape)) not in (0, 1):
                    return False
            elif (inner := operand_index(value.node, index)) is not None:
                pending += {(operand, inner) for operand in value.operands} - seen
            elif value.node is not self.group.anchor:
                return False
        return True

    def pieces(self, value: Value) -> Iterator[tuple[Shape, Value]]:
        """`value` as blocks with their origins: the parts of a fused concatenation, or itself."""
        origin: Shape = (0,) * value.rank
        if not (self.is_inlined(value) and isinstance(value.primitive, prims.Concat)):
            yield origin, value
            return
        axis = value.primitive.axis
        for part in value.operands:
            yield origin, part
            origin = replaced(origin, axis, origin[axis] + part.shape[axis])

    def _root_index(self, index: Shape) -> Shape:
        for node in self.group.moves:
            if isinstance(node.primitive, prims.Transpose):
                index = tuple(index[axis] for axis in node.primitive.order)
            else:
                index = reshape_index(index, node.operands[0].shape, node.result.shape)
        return index

    def prefetch_result(self, index: Shape, count: int) -> None:
        """A store to memory that is not in the cache waits for it to be read, as a load does."""
        root = self.group.root
        if not self._staged:
            offset = ravel(self._root_index(index), root.shape)
            for value in (root, *self.group.residuals):
                self.kernel.memory(value).prefetch(offset, count)

    def in_turn(self, results: list[Vec], real: Dim | None = None) -> Iterator[tuple[Dim, Vec]]:
        """The first `real` results, numbered. For a long epilogue it is a loop, to save code."""
        kernel, width, real = self.kernel, results[0].lanes, len(results) if real is None else real
        if self.group.ends_briefly:
            with ExitStack() as branches:
                for place, result in enumerate(results):
                    branches.enter_context(kernel.when(real - 1 - place))
                    yield place, result
            return
        spilled = Memory.on_stack(kernel, len(results) * width, results[0].dtype)
        for place, result in enumerate(results):
            spilled[place * width + lanes(width)] = result
        with kernel.loop(real) as turn:
            yield turn, spilled[turn * width + lanes(width)]

    def finish(self, index: Shape, result: Vec) -> None:
        """Given the anchor's result at `index`, compute and store the group's."""
        index, self._anchor_result = self._root_index(index), result
        self.store(index, self.read(self.group.root, index))
        self._anchor_result = None

    def store(self, index: Shape, value: Vec) -> None:
        memory, start = self._staged or (self.kernel.memory(self.group.root), 0)
        memory[ravel(index, self.group.root.shape) - start] = value

    def read(self, value: Value, index: Shape) -> Vec:
        if (fill := immediate(value)) is not None:
            return number(fill, value.dtype)
        if value.node is None or not self.is_inlined(value):
            return self.kernel.memory(value)[ravel(index, value.shape)]
        if value.node is self.group.anchor:
            assert self._anchor_result is not None
            return self._anchor_result
        key = (value, index, self._anchor_result if value.node in self.group.epilogue else None)
        if key not in self.kernel.remembered:
            self.kernel.remembered[key] = self.kernel.let(self._compute(value.node, index))
        return self.kernel.remembered[key]

    def _compute(self, node: Node, index: Shape) -> Vec:
        if (inner := operand_index(node, index)) is None:
            return self._look_up(node, index)
        operands = [self.read(operand, inner) for operand in node.operands]
        match node.primitive:
            case prims.Apply(function):
                result = functions.apply(self.kernel, node, function, operands)
                # LLVM would fuse a product with a sum, and round once where Paddle rounds twice.
                is_exact = result.dtype.kind == "f" and not self.group.is_inexact
                return fenced(result) if function == "multiply" and is_exact else result
            case prims.Cast(dtype):
                return functions.convert(operands[0], dtype)
            case prims.Select():
                return select(*operands)
        return operands[0]

    def _look_up(self, node: Node, index: Shape) -> Vec:
        kernel, lane = self.kernel, lane_in(*index)
        match node.primitive:
            case prims.Iota() if lane:
                return join([kernel.integer(lane.fix(index[0], k)) for k in range(lane.width)])
            case prims.Sizes() if lane:
                return self._lane_by_lane(node, index)
            case prims.Iota():
                return kernel.integer(index[0])
            case prims.Sizes(elements, shape, dtype):
                offset, result = kernel.integer(ravel(index, shape)), number(0)
                for place, element in enumerate(elements):
                    result = select(offset.equals(place), kernel.integer(element), result)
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
            place = self.kernel.name(position, UNBOUNDED)
            outside = (position < 0) | (position >= self.kernel.integer(size))
            self.kernel.fail_if(outside, Failure(node.origin, OUT_OF_RANGE), place, size)
            places.append(self.kernel.name(position))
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
        result = Register(self.kernel, self.read(fill, ()).widened(lane.width if lane else 1))
        for inside in self.kernel.either(dims.all_of(*limits)):
            if inside or ragged:
                result.set(self.read(source, inner) if inside else self._lane_by_lane(node, index))
        return result.get()

    def _lane_by_lane(self, node: Node, index: Shape) -> Vec:
        lane = lane_in(*index)
        assert lane is not None
        gathered = Memory.on_stack(self.kernel, lane.width, node.result.dtype)
        with self.kernel.loop(lane.width) as k:
            gathered[k] = self.read(node.result, tuple(lane.fix(at, k) for at in index))
        return gathered[lanes(lane.width)]
