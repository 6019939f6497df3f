"""A group: the nodes that share a kernel, and where they read their operands."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from outboard import prims
from outboard.cpu import packed
from outboard.cpu.lanes import lane_in
from outboard.ir import Dim, Node, Shape, Value, dims
from outboard.ir.shapes import inverse, ravel, reshape_index
from outboard.ir.types import replaced
from outboard.passes.patterns import repeats

VIEWS = (prims.Broadcast, prims.Reshape, prims.Transpose, prims.Slice)
# Each takes one instruction, and a chain of up to `SHORT_CHAIN` costs less than a trip to memory.
CHEAP_FUNCTIONS = {
    "add",
    "subtract",
    "multiply",
    "negative",
    "maximum",
    "minimum",
    "less",
    "select",
}
SHORT_CHAIN = 8


def immediate(value: Value) -> float | None:
    """A scalar constant that is written into the code.

    Learned scalars are not, so that layers which differ only in those can share a kernel.
    """
    if not isinstance(value.primitive, prims.Constant) or value.primitive.array.size != 1:
        return None
    number: float = value.primitive.array.item()
    return number if value.dtype.kind != "f" or float(2 * number).is_integer() else None


def operand_index(node: Node, index: Shape) -> Shape | None:
    """Where a node reads its operands, if that follows from where its result is."""
    match node.primitive:
        case prims.Elementwise():
            return index
        case prims.Broadcast(shape):
            # A size that is not known to be either 1 or the result's decides at run time.
            sizes = zip(index, node.operands[0].shape, shape, strict=True)
            return tuple(
                at if old == new or not dims.can_be_one(old) else at * dims.choose(old > 1, 1, 0)
                for at, old, new in sizes
            )
        case prims.Reshape(shape):
            return reshape_index(index, shape, node.operands[0].shape)
        case prims.Transpose(order):
            return tuple(index[axis] for axis in inverse(order))
        case prims.Slice(axis, start, _, step):
            return replaced(index, axis, start + index[axis] * step)
    return None


@dataclass(frozen=True, eq=False)
class Group:
    """Only `root` reaches memory. The anchor is the one node, if any, with loops of its own."""

    root: Value
    # In the order of the graph.
    nodes: tuple[Node, ...]
    anchor: Node | None = None
    # The nodes on the way from the anchor to the root.
    epilogue: tuple[Node, ...] = ()
    # A group whose root this one's anchor reads. Each task computes the part that it needs.
    producer: Group | None = None

    @cached_property
    def _members(self) -> frozenset[Node]:
        return frozenset(self.nodes)

    def computes(self, value: Value) -> bool:
        return value.node in self._members

    @property
    def all_nodes(self) -> tuple[Node, ...]:
        """The producers' too."""
        return (self.producer.all_nodes if self.producer else ()) + self.nodes

    @property
    def chain(self) -> tuple[Group, ...]:
        """This group, its producer, and so on."""
        return (self, *(self.producer.chain if self.producer else ()))

    @cached_property
    def inputs(self) -> tuple[Value, ...]:
        """The values that the kernel reads from memory."""
        nodes = self.all_nodes
        operands, own = dict.fromkeys(x for node in nodes for x in node.operands), set(nodes)
        return tuple(x for x in operands if x.node not in own and immediate(x) is None)

    @property
    def epilogue_views(self) -> list[Node]:
        return [node for node in self.epilogue if isinstance(node.primitive, VIEWS)]

    @property
    def has_short_epilogue(self) -> bool:
        names = [n.primitive.name for n in self.epilogue if not isinstance(n.primitive, VIEWS)]
        return len(names) <= SHORT_CHAIN and CHEAP_FUNCTIONS.issuperset(names)

    @property
    def is_inexact(self) -> bool:
        """Whether the anchor's result depends on the order of a sum."""
        inexact = packed.Packed, packed.Attention, prims.Normalize
        return self.anchor is not None and isinstance(self.anchor.primitive, inexact)

    @property
    def multiply_adds(self) -> Dim:
        primitives = (node.primitive for node in self.all_nodes)
        return sum(
            p.multiply_adds for p in primitives if isinstance(p, packed.Packed | packed.Attention)
        )

    @cached_property
    def residuals(self) -> list[Value]:
        """The whole tensors that the epilogue reads, each where the result goes."""
        reached = [self.root]
        for value in reached:
            is_aligned = isinstance(value.primitive, prims.Elementwise | prims.Broadcast)
            if self.computes(value) and is_aligned and not repeats(value):
                reached += [x for x in dict.fromkeys(value.operands) if x not in reached]
        return [x for x in reached if not self.computes(x) and immediate(x) is None]

    def describe(self) -> tuple[str, str]:
        """The Paddle operators in it, and the variable that it computes."""
        origins = {node.origin for node in self.all_nodes if node.origin}
        ordered = sorted(origins, key=lambda origin: (origin.position or 0, origin.operator))
        operators = " ".join(dict.fromkeys(origin.operator for origin in ordered))
        return operators, ordered[-1].variable if ordered else ""

    def is_view(self, value: Value) -> bool:
        """Whether reading `value` is a plain load, with nothing to compute."""
        if not self.computes(value):
            return True
        return isinstance(value.primitive, VIEWS) and self.is_view(value.operands[0])

    def main_source(self, value: Value) -> Value | None:
        """A tensor in memory whose elements become those of `value`, in the same order."""
        while self.computes(value):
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
            if value.node is None or not self.computes(value):
                if lane.stride(ravel(index, value.shape)) not in (0, 1):
                    return False
            elif (inner := operand_index(value.node, index)) is not None:
                pending += {(operand, inner) for operand in value.operands} - seen
            elif isinstance(gather := value.primitive, prims.Gather):
                table, *indices = value.operands
                end = gather.axis + indices[0].rank
                if lane_in(*index[gather.axis : end]):
                    return False
                pending.append((table, (*index[: gather.axis], *[0] * len(indices), *index[end:])))
            elif value.node is not self.anchor:
                return False
        return True

    def pieces(self, value: Value) -> Iterator[tuple[Shape, Value]]:
        """`value` as blocks with their origins: the parts of a fused concatenation, or itself."""
        origin: Shape = (0,) * value.rank
        if not (self.computes(value) and isinstance(value.primitive, prims.Concat)):
            yield origin, value
            return
        axis = value.primitive.axis
        for part in value.operands:
            yield origin, part
            origin = replaced(origin, axis, origin[axis] + part.shape[axis])
