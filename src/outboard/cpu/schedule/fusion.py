"""Decides which nodes share a kernel, and so which values ever reach memory.

A group has at most one anchor: a node with loops of its own, such as a convolution. First each
anchor takes the elementwise work that follows it. Then what is left is computed where it is read,
unless that would compute it more than once.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from outboard import prims
from outboard.cpu import packed
from outboard.ir import Dim, Graph, Node, Value, dims
from outboard.ir.shapes import reshape_groups
from outboard.passes.patterns import repeats

VIEWS = (prims.Broadcast, prims.Reshape, prims.Transpose, prims.Slice)
_CHEAP = (*VIEWS, prims.Iota, prims.Sizes)
_FUSIBLE = (*_CHEAP, prims.Elementwise, prims.Gather, prims.Pad, prims.Concat)
_WITHOUT_KERNEL = (prims.Constant, prims.Guard, prims.ReadSizes, prims.Control, prims.CustomCall)
_WITHOUT_EPILOGUE = (packed.PackColumns, prims.Scatter)
_QUICK = {"add", "subtract", "multiply", "negative", "maximum", "minimum", "less", "select"}
_LONGEST_RECIPE = 8
# Keeps kernels quick to compile, and the recursion that generates them shallow.
_LARGEST_GROUP = 64
_DEEPEST_VIEW = 12
# A product with more is better shared out by columns, and each part would repeat the convolution.
_MOST_WEIGHTS_AFTER_DEPTHWISE = 400 * 400


@dataclass(eq=False)
class Group:
    root: Value
    anchor: Node | None = None
    nodes: set[Node] = field(default_factory=set)
    # The nodes on the way from the anchor to the root.
    epilogue: list[Node] = field(default_factory=list)
    # A depthwise convolution whose result this product stages, so that it never reaches memory.
    producer: Group | None = None

    @property
    def moves(self) -> list[Node]:
        return [node for node in self.epilogue if isinstance(node.primitive, VIEWS)]

    @property
    def is_inexact(self) -> bool:
        """Whether the anchor's result depends on the order of a sum."""
        inexact = packed.Packed, prims.Normalize
        return self.anchor is not None and isinstance(self.anchor.primitive, inexact)

    @property
    def ends_briefly(self) -> bool:
        """Whether the work after the anchor is a few quick steps."""
        steps = [node for node in self.epilogue if node not in self.moves]
        return len(steps) <= _LONGEST_RECIPE and all(n.primitive.name in _QUICK for n in steps)

    @property
    def multiply_adds(self) -> Dim:
        if self.anchor is None or not isinstance(self.anchor.primitive, packed.Packed):
            return 0
        return self.anchor.primitive.multiply_adds + (
            self.producer.multiply_adds if self.producer else 0
        )

    @property
    def all_nodes(self) -> set[Node]:
        """The producer's too."""
        return self.nodes | (self.producer.nodes if self.producer else set())

    @property
    def residuals(self) -> list[Value]:
        """The whole tensors that the work after the anchor reads, each where the result goes."""
        reached = [self.root]
        for value in reached:
            is_aligned = isinstance(value.primitive, prims.Elementwise | prims.Broadcast)
            if value.node in self.nodes and is_aligned and not repeats(value):
                reached += [x for x in dict.fromkeys(value.operands) if x not in reached]
        return [x for x in reached if x.node not in self.nodes and immediate(x) is None]

    def describe(self) -> tuple[str, str, str]:
        """The kind of kernel, the Paddle operators in it, and the variable that it computes."""
        origins = {node.origin for node in self.all_nodes if node.origin}
        ordered = sorted(origins, key=lambda origin: (origin.position or 0, origin.operator))
        kind = self.anchor.primitive.name if self.anchor else "map"
        operators = " ".join(dict.fromkeys(origin.operator for origin in ordered))
        return kind, operators, ordered[-1].variable if ordered else ""

    @property
    def inputs(self) -> set[Value]:
        """The values that the kernel reads from memory."""
        operands = (operand for node in self.nodes for operand in node.operands)
        own = {x for x in operands if x.node not in self.nodes and immediate(x) is None}
        return (own | self.producer.inputs) - {self.producer.root} if self.producer else own


@dataclass(frozen=True)
class Alias:
    """A reshape of a value in memory, which needs no kernel."""

    node: Node


Step = Group | Alias | Node


def immediate(value: Value) -> float | None:
    """A scalar constant that is written into the code.

    Learned scalars are not, so that layers which differ only in those can share a kernel.
    """
    if not isinstance(value.primitive, prims.Constant) or value.primitive.array.size != 1:
        return None
    number: float = value.primitive.array.item()
    return number if value.dtype.kind != "f" or float(2 * number).is_integer() else None


def _keeps_last_axis(node: Node) -> bool:
    if isinstance(node.primitive, prims.Transpose):
        return node.primitive.order[-1] == node.result.rank - 1
    shape = node.operands[0].shape
    return isinstance(node.primitive, prims.Reshape) and node.result.shape[-1:] == shape[-1:]


def _merges_axes(node: Node) -> bool:
    if not isinstance(node.primitive, prims.Reshape):
        return False
    return any(len(old) > 1 for old, _ in reshape_groups(node.operands[0].shape, node.result.shape))


class _Fuser:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._users = graph, graph.users()
        self._order = {node: position for position, node in enumerate(graph.nodes)}
        self._steps: dict[Node, Step] = {}
        self._claimed: dict[Node, Group] = {}
        # For each value: the groups that read it, whether one reads an element many times, and
        # how many views lie between it and the kernel's own work.
        self._readers: dict[Value, set[Group]] = {value: set() for value in self._users}
        self._reread: set[Value] = set()
        self._depth: dict[Value, int] = {}
        self._in_memory = set(graph.outputs)
        self._positional: set[Value] = set()
        # For a value that is a few quick steps from one tensor: that tensor, and the steps.
        self._recipes: dict[Value, tuple[Value, frozenset[Node]]] = {}

    def run(self) -> list[Step]:
        for node in self._graph.nodes:
            if not isinstance(node.primitive, _FUSIBLE + _WITHOUT_KERNEL):
                self._take_epilogue(node)
            elif self._is_positional(node):
                self._positional.add(node.result)
            elif node not in self._claimed:
                self._note_recipe(node)
        for node in reversed(self._graph.nodes):
            self._place(node)
        return [self._steps[node] for node in self._graph.nodes if node in self._steps]

    def _is_positional(self, node: Node) -> bool:
        """Whether a node is integer arithmetic on positions and sizes: cheaper than a load."""
        if not isinstance(node.primitive, (*_CHEAP, prims.Elementwise)):
            return False
        known = (x in self._positional or immediate(x) is not None for x in node.operands)
        return all(known) and (
            node.result.dtype.kind != "f" or isinstance(node.primitive, prims.Cast)
        )

    def _note_recipe(self, node: Node) -> None:
        """A derivative reads many such values. Computing them again beats storing each."""
        if not isinstance(node.primitive, prims.Elementwise) or node.primitive.name not in _QUICK:
            return
        whole = (x for x in node.operands if not repeats(x) and immediate(x) is None)
        recipes = [self._recipes.get(x, (x, frozenset())) for x in whole]
        steps = frozenset([node]).union(*(steps for _, steps in recipes))
        if len({source for source, _ in recipes}) == 1 and len(steps) <= _LONGEST_RECIPE:
            self._recipes[node.result] = recipes[0][0], steps

    def _take_epilogue(self, anchor: Node) -> None:
        """Follow elementwise users, as far as the last point where one value holds all the work."""
        chain, length = [anchor], 1
        unread = {anchor.result: list(self._users[anchor.result])}
        while len(chain) < _LARGEST_GROUP // 2 and not isinstance(
            anchor.primitive, _WITHOUT_EPILOGUE
        ):
            waiting = [user for users in unread.values() for user in users]
            nodes = [user for user in waiting if user is not None]
            if not nodes or len(nodes) < len(waiting):
                break
            node = min(nodes, key=self._order.__getitem__)
            moves = len(waiting) == 1 and _keeps_last_axis(node)
            if node in self._claimed or not (
                moves or isinstance(node.primitive, prims.Elementwise)
            ):
                break
            chain.append(node)
            rest = {x: [user for user in users if user is not node] for x, users in unread.items()}
            unread = {x: users for x, users in rest.items() if users}
            unread[node.result] = list(self._users[node.result])
            if len(unread) == 1:
                length = len(chain)
        chain = chain[:length]
        group = Group(chain[-1].result, anchor, set(chain), chain[1:])
        self._claimed.update((node, group) for node in chain)
        self._steps[chain[-1]] = group
        self._take_producer(group, anchor)

    def _take_producer(self, group: Group, anchor: Node) -> None:
        if not isinstance(anchor.primitive, packed.PackedMatmul) or anchor.operands[1].rank > 3:
            return
        x, weights = anchor.operands
        if x.node not in self._claimed or len(self._users[x]) > 1:
            return
        if (producer := self._claimed[x.node]).anchor is None or producer.moves:
            return
        is_light = dims.proven(_MOST_WEIGHTS_AFTER_DEPTHWISE - weights.size)
        if is_light and isinstance(producer.anchor.primitive, packed.DepthwiseConv):
            group.producer = producer
            del self._steps[x.node]

    def _place(self, node: Node) -> None:
        """Runs after every user of the node has been placed."""
        if isinstance(node.primitive, _WITHOUT_KERNEL):
            if not isinstance(node.primitive, prims.Constant):
                self._steps[node] = node
                self._in_memory.update(node.operands)
            return
        value, inlined = node.result, False
        if node in self._claimed:
            groups = {self._claimed[node]}
        elif inlined := self._can_inline(node):
            groups = self._readers[value]
        elif isinstance(node.primitive, prims.Reshape):
            self._steps[node] = Alias(node)
            self._in_memory.add(node.operands[0])
            return
        else:
            groups = {Group(value)}
            (self._steps[node],) = groups
        for group in groups:
            group.nodes.add(node)
        self._note_reads(node, groups, inlined)

    def _can_inline(self, node: Node) -> bool:
        value, readers = node.result, self._readers[node.result]
        if value in self._in_memory or self._depth.get(value, 0) > _DEEPEST_VIEW:
            return False
        if isinstance(node.primitive, prims.Concat):
            return self._is_staged(node)
        if isinstance(node.primitive, _CHEAP):
            return not _merges_axes(node)
        if any(len(group.nodes) >= _LARGEST_GROUP for group in readers):
            return False
        if value in self._positional:
            return True
        # Looking rows up again costs no more than loading a copy of them.
        is_lookup = isinstance(node.primitive, prims.Gather) and node.operands[1].rank == 1
        is_worthwhile = len(readers) == 1 or value in self._recipes
        return is_worthwhile and (is_lookup or value not in self._reread)

    def _is_staged(self, concat: Node) -> bool:
        """Whether a concatenation of channels can be read in place by the one product after it."""
        assert isinstance(concat.primitive, prims.Concat)
        user, *others = self._users[concat.result]
        if others or user is None or concat.primitive.axis != concat.result.rank - 1:
            return False
        product = user.primitive
        is_dense = isinstance(product, packed.PackedConv) and product.groups == 1
        return is_dense or isinstance(product, packed.PackedMatmul | packed.WinogradConv)

    def _note_reads(self, node: Node, groups: set[Group], inlined: bool) -> None:
        primitive, operands = node.primitive, node.operands
        depth = (
            self._depth.get(node.result, 0) + 1 if inlined and isinstance(primitive, VIEWS) else 0
        )
        for operand in operands:
            self._readers[operand] |= groups
            self._depth[operand] = max(self._depth.get(operand, 0), depth)
        if (inlined and node.result in self._reread) or repeats(node.result):
            self._reread.update(operands)
        match primitive:
            case prims.Gather():
                self._reread.update(
                    operands if operands[1].shape != node.result.shape else operands[:1]
                )
            case packed.DepthwiseConv() | prims.Pool():
                self._in_memory.update(operands)
            case packed.Packed():
                self._in_memory.add(operands[1])
            case prims.Scatter():
                self._in_memory.add(operands[0])


def fuse(graph: Graph) -> list[Step]:
    """The graph's work in order. A bare node is one that the driver handles itself."""
    return _Fuser(graph).run()
