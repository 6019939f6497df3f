"""Generates the function that runs a whole model: sizes, guards, memory, control flow, launches."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from outboard import prims
from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, larger, number, select
from outboard.cpu.kernels.kernel import FRAME, THREADS, Argument, Failure, Launch
from outboard.cpu.kernels.sequential import split_entropy
from outboard.cpu.schedule.fusion import Alias, Group, Step, fuse
from outboard.cpu.schedule.slots import Slots
from outboard.cpu.select.denormals import flushes_denormals
from outboard.cpu.select.sparsity import is_worth_skipping, may_skip_zeros
from outboard.custom.library import Library
from outboard.ir import Array, Dim, Graph, Node, Origin, Shape, Value, dims
from outboard.ir.types import BOOL, FLOAT64, INT64, MOST_ELEMENTS
from outboard.prims.control import varying_sizes
from outboard.prims.core import OUT_OF_MEMORY
from outboard.prims.random import streams
from outboard.runtime import frame
from outboard.runtime.artifact import ALIGNMENT, aligned, aligned_zeros

# The sizes that vary across a branch or loop, by result and axis.
_Sizes = dict[tuple[int, int], Register]


@dataclass(eq=False)
class _Block:
    """Where a value is. It has a slot only while the region being generated may give it away."""

    address: Vec
    slot: int | None = None
    reads_left: int = 0
    is_centred: bool = False


def _reads(step: Step) -> Iterable[Value]:
    if isinstance(step, Group):
        return step.inputs
    return step.node.operands if isinstance(step, Alias) else step.operands


def _computed(step: Step) -> Iterable[Node]:
    if isinstance(step, Group):
        return step.all_nodes
    return [step.node] if isinstance(step, Alias) else ()


class Driver:
    """`kernel_for` takes a group and whether to skip zeros, and gives the launch of its kernel."""

    def __init__(self, graph: Graph, kernel_for: Callable[[Group, bool], Launch]) -> None:
        self.code, self._kernel_for = Code(1), kernel_for
        self.layout = frame.Layout(
            *(tuple(x.rank for x in s) for s in (graph.inputs, graph.outputs))
        )
        self.failures: dict[Failure, int] = {}
        self.steps: list[tuple[str, str, str]] = []
        self.is_parallel = False
        self.has_loops = False
        self.argument_count = 0
        # Each library of custom operators, and its place in the frame's table.
        self.libraries: dict[Library, int] = {}
        self.slots = Slots(len(graph.outputs))
        self._scratch = self.slots.new()
        self._base = self.code.parameters[0]
        self._words = Memory.at(self.code, self._base, INT64)
        self._arguments = Memory.at(self.code, self._words[frame.ARGUMENTS], INT64)
        self._constant_offsets: dict[prims.Constant, int] = {}
        self._constant_bytes = 0
        self._generate(graph)

    def constants(self) -> Array:
        block = aligned_zeros(self._constant_bytes)
        for constant, offset in self._constant_offsets.items():
            array = constant.array
            block[offset : offset + array.nbytes].view(array.dtype).reshape(array.shape)[...] = (
                array
            )
        return block

    def _generate(self, graph: Graph) -> None:
        code, words = self.code, self._words
        code.define(FRAME, self._base)
        code.define(THREADS, words[frame.THREADS])
        place, arguments = self.layout.inputs, []
        for value in graph.inputs:
            arguments.append(_Block(words[place]))
            for axis, size in enumerate(value.shape):
                if symbol := dims.as_symbol(size):
                    code.define(symbol, words[place + 1 + axis])
            place += 1 + value.rank
        outputs = range(len(graph.outputs))
        self._deliver(graph.outputs, self._region(graph, arguments, outputs), outputs)
        sizes = (size for value in graph.outputs for size in value.shape)
        for place, size in enumerate(sizes, self.layout.output_shapes):
            words[place] = size

    def _region(
        self, graph: Graph, arguments: Sequence[_Block], homes: Sequence[int] = ()
    ) -> list[_Block]:
        """Generate a graph's steps. `homes` are the slots in which its outputs should be made."""
        steps = fuse(graph)
        reads = Counter([*graph.outputs, *(value for step in steps for value in _reads(step))])
        blocks: dict[Value, _Block] = {}
        outputs = list(map(_unaliased, graph.outputs))
        home_of = dict(zip(outputs, homes, strict=False))

        def assign(values: Iterable[Value], assigned: Iterable[_Block]) -> None:
            for value, block in zip(values, assigned, strict=True):
                blocks[value] = block
                block.reads_left += reads[value]

        def find(value: Value) -> _Block:
            if isinstance(value.primitive, prims.Constant):
                return _Block(self._constant_address(value.primitive))
            return blocks[value]

        assign(graph.inputs, arguments)
        order = {node: place for place, node in enumerate(graph.nodes)}
        possible = {value.shape for value in graph.inputs}
        for step in steps:
            for node in sorted(_computed(step), key=order.__getitem__):
                if node.result.shape not in possible:
                    possible.add(node.result.shape)
                    self._require_possible(node.result)
            made: Sequence[Value]
            if isinstance(step, Alias):
                assign(made := step.node.results, [find(step.node.operands[0])])
            elif isinstance(step, Group):
                block = self._launch(step, find, home_of.get(step.root), step.root in outputs)
                assign(made := [step.root], [block])
            else:
                assign(made := step.results, self._node(step, [find(x) for x in step.operands]))
            used = [blocks[value] for value in _reads(step) if value in blocks]
            for block in used:
                block.reads_left -= 1
            touched = (*used, *(blocks[value] for value in made))
            for slot in sorted(
                {b.slot for b in touched if b.slot is not None and not b.reads_left}
            ):
                self.slots.release(slot)
        return [find(value) for value in graph.outputs]

    def _constant_address(self, constant: prims.Constant) -> Vec:
        if constant not in self._constant_offsets:
            self._constant_offsets[constant] = self._constant_bytes
            self._constant_bytes += aligned(constant.array.nbytes)
        return self._words[frame.CONSTANTS] + self._constant_offsets[constant]

    def _fail(self, failure: Failure, details: Shape = ()) -> None:
        self._words[frame.FAILURE] = self._number_of(failure)
        for place, detail in enumerate(details[: frame.MOST_DETAILS]):
            self._words[frame.DETAILS + place] = detail
        self.code.exit()

    def _number_of(self, failure: Failure) -> int:
        return self.failures.setdefault(failure, len(self.failures) + 1)

    def _slot_word(self, slot: int) -> int:
        return self.layout.slots + 2 * slot

    def _require_possible(self, value: Value) -> None:
        """Sizes that wrap around deceive the guards, even those of a value that is never stored."""
        if dims.is_static(value.shape):
            return

        def magnitude(term: tuple[dims.Monomial, int]) -> Vec:
            product = number(abs(term[1]), FLOAT64)
            for atom in term[0]:
                product *= self.code.integer(atom.dim).cast(FLOAT64)
            product = self.code.let(product)
            return larger(product, -product)

        estimate = number(1, FLOAT64)
        for size in value.shape:
            total = functools.reduce(operator.add, map(magnitude, dims.terms(size).items()))
            estimate *= larger(self.code.let(total), 1.0)
        with self.code.when(estimate > float(MOST_ELEMENTS)):
            self._fail(Failure(value.origin, OUT_OF_MEMORY))

    def _reserve(self, slot: int, factors: Shape, origin: Origin | None) -> Vec:
        """The address of a slot that holds at least the product of `factors`, in bytes."""
        code, estimate = self.code, number(1, FLOAT64)
        for factor in factors:  # In floating point, where a huge size cannot wrap around.
            estimate *= code.integer(factor).cast(FLOAT64)
        size = code.let(estimate)
        size = select((size >= 0) & (size < float(MOST_ELEMENTS)), size, -1).cast(INT64)
        code.call("reserve", self._base + 8 * self._slot_word(slot), size)
        address = self._words[self._slot_word(slot)]
        with code.when(address.equals(0)):
            self._fail(Failure(origin, OUT_OF_MEMORY))
        return address

    def _allocate(self, slot: int, value: Value) -> _Block:
        return _Block(self._reserve(slot, (value.dtype.itemsize, *value.shape), value.origin), slot)

    def _centred(self, block: _Block, value: Value) -> _Block:
        """Move a new block to the middle of its slot.

        Threads take their shares of a tensor in order. Centred, values of different sizes put the
        same part of a slot in the same thread's hands, so it need not move between their caches.
        """
        assert block.slot is not None
        capacity = self._words[self._slot_word(block.slot) + 1]
        spare = capacity - self.code.integer(value.size * value.dtype.itemsize)
        address = self.code.let(block.address + spare / (2 * ALIGNMENT) * ALIGNMENT)
        return _Block(address, block.slot, is_centred=True)

    def _copy(self, source: _Block, slot: int, value: Value) -> _Block:
        block = self._allocate(slot, value)
        self.code.call("memcpy", block.address, source.address, value.size * value.dtype.itemsize)
        return block

    def _launch(
        self, group: Group, find: Callable[[Value], _Block], home: int | None, escapes: bool
    ) -> _Block:
        code, root, anchor = self.code, group.root, group.anchor
        scatters = anchor is not None and isinstance(anchor.primitive, prims.Scatter)
        table = find(root.operands[0]) if scatters else None
        if table and table.slot is not None and table.reads_left == 1 and _only_read(group):
            result = table
        else:
            slot = self.slots.acquire(root) if home is None else home
            result = self._copy(table, slot, root) if table else self._allocate(slot, root)
            if not (table or escapes):
                result = self._centred(result, root)
        if root.size == 0 and not scatters:
            return result

        def address(value: Value) -> Vec:
            return (result if value is root else find(value)).address

        is_sparse: Vec | Dim = -1
        kernels = {False: self._prepare(group, False)}
        if anchor and may_skip_zeros(group):
            is_sparse = is_worth_skipping(code, anchor, address(anchor.operands[0]))
            kernels[True] = self._prepare(group, True)
        for skips_zeros in code.either(is_sparse):
            with code.when(0 if scatters else root.size - 1):
                self._run_kernel(group, kernels[skips_zeros], skips_zeros, address)
        return result

    def _prepare(self, group: Group, skips_zeros: bool) -> Launch:
        """A kernel's sizes are computed before any branch, so that later steps can use them."""
        kernel = self._kernel_for(group, skips_zeros)
        self.is_parallel |= kernel.task_count != 1
        self.argument_count = max(self.argument_count, len(kernel.arguments))
        sizes = (x for x in kernel.arguments if isinstance(x, dims.Expr))
        for size in (*sizes, kernel.task_count, kernel.scratch_bytes, group.multiply_adds):
            self.code.integer(size)
        return kernel

    def _run_kernel(
        self, group: Group, kernel: Launch, skips_zeros: bool, address: Callable[[Value], Vec]
    ) -> None:
        def resolve(argument: Argument) -> Vec | Dim:
            if isinstance(argument, Value):
                return address(argument)
            return self._number_of(argument) if isinstance(argument, Failure) else argument

        code = self.code
        for place, argument in enumerate(kernel.arguments):
            self._arguments[place] = resolve(argument)
        scratch: Vec | Dim = 0
        if kernel.scratch_bytes != 0:
            room = kernel.scratch_bytes, THREADS.dim
            scratch = self._reserve(self._scratch, room, group.root.origin)
        work = kernel.task_count, scratch, kernel.scratch_bytes
        number = 2 * kernel.number + flushes_denormals(group)
        code.call("launch", self._base, number, *work, len(self.steps), group.multiply_adds)
        kind, operators, variable = group.describe()
        kind = f"sparse_{kind.removeprefix('packed_')}" if skips_zeros else kind
        self.steps.append((kind, operators, variable))
        if any(isinstance(argument, Failure) for argument in kernel.arguments):
            with code.when(self._words[frame.FAILURE] > 0):
                code.exit()

    def _deliver(
        self, values: Sequence[Value], blocks: Sequence[_Block], slots: Sequence[int]
    ) -> None:
        """Put a region's outputs in `slots`: by exchanging memory where it is free to go."""
        owners = {block.slot: index for index, block in enumerate(blocks)}
        owners |= {block.slot: i for i, block in enumerate(blocks) if block.slot == slots[i]}
        given = [i for slot, i in owners.items() if slot is not None and not blocks[i].is_centred]
        for index, (block, value) in enumerate(zip(blocks, values, strict=True)):
            if index not in given:
                self._copy(block, slots[index], value)
        for index in given:
            if (slot := blocks[index].slot) is not None and slot != slots[index]:
                self._exchange(slot, slots[index])
                self.slots.release(slot)

    def _exchange(self, first: int, second: int) -> None:
        for part in (0, 1):
            a, b = self._slot_word(first) + part, self._slot_word(second) + part
            self._words[a], self._words[b] = self._words[b], self._words[a]

    def _in_slot(self, slot: int) -> _Block:
        return _Block(self._words[self._slot_word(slot)], slot)

    def _flag(self, block: _Block) -> Vec:
        return Memory.at(self.code, block.address, BOOL)[0]

    def _node(self, node: Node, operands: list[_Block]) -> list[_Block]:
        code, primitive = self.code, node.primitive
        match primitive:
            case prims.Guard(condition, message, sizes):
                with code.when(dims.negate(condition)):
                    self._fail(Failure(node.origin, message), sizes)
            case prims.ReadSizes(symbols):
                memory = Memory.at(code, operands[0].address, INT64)
                for place, symbol in enumerate(symbols):
                    code.define(symbol, memory[place])
            case prims.CustomCall():
                return self._call(node, primitive, operands)
            case prims.If() | prims.While():
                slots = [self.slots.acquire(result) for result in node.results]
                varying = varying_sizes(primitive, node.results)
                sizes_held = {(i, axis): Register(code, number(0)) for _, i, axis in varying}
                generate = self._branch if isinstance(primitive, prims.If) else self._loop
                generate(node, operands, slots, sizes_held)
                for symbol, index, axis in varying:
                    code.define(symbol, sizes_held[index, axis].get())
                return list(map(self._in_slot, slots))
        return []

    def _call(self, node: Node, call: prims.CustomCall, operands: list[_Block]) -> list[_Block]:
        """The operator reads its inputs where they are, and its results' memory becomes slots."""
        code, words, arguments = self.code, self._words, self._arguments
        pairs = zip(operands, node.operands, strict=True)
        given = [word for block, x in pairs for word in (block.address, *x.shape)]
        room, starts = call.result_words(len(given))
        for place, word in enumerate([*given, *room]):
            arguments[place] = word
        self.argument_count = max(self.argument_count, len(given) + len(room))
        slots = [self.slots.acquire(result) for result in node.results]
        for slot in slots:  # Freed first, so that the operator can be given the same memory.
            code.call("reserve", self._base + 8 * self._slot_word(slot), -1)
        library = self.libraries.setdefault(call.library, len(self.libraries))
        plan = self._constant_address(prims.Constant(call.plan(node.operands)))
        code.call("call_library", self._base, library, plan, len(self.steps))
        variable = node.origin.variable if node.origin else ""
        self.steps.append(("custom", call.declaration.full_name, variable))
        with code.when(words[frame.COMPLAINT] > 0):
            self._fail(Failure(node.origin, ""))
        for slot, start in zip(slots, starts, strict=True):
            for part in (0, 1):
                words[self._slot_word(slot) + part] = arguments[start + part]
        for symbol, index, axis in call.varying_sizes:
            code.define(symbol, arguments[starts[index] + 2 + axis])
        return list(map(self._in_slot, slots))

    def _note_sizes(self, held: _Sizes, values: Sequence[Value]) -> None:
        for (index, axis), register in held.items():
            register.set(self.code.integer(values[index].shape[axis]))

    def _branch(self, node: Node, operands: list[_Block], slots: list[int], held: _Sizes) -> None:
        then, otherwise = node.primitive.regions
        for taken in self.code.either(self._flag(operands[0])):
            region = then if taken else otherwise
            lent = [_Block(block.address) for block in operands[1:]]
            self._deliver(region.outputs, self._region(region, lent), slots)
            self._note_sizes(held, region.outputs)

    def _loop(self, node: Node, operands: list[_Block], slots: list[int], held: _Sizes) -> None:
        code, loop, count = self.code, node.primitive, len(slots)
        assert isinstance(loop, prims.While)
        initial = node.operands[1 : count + 1]
        for block, slot, value in zip(operands[1:], slots, initial, strict=False):
            self._copy(block, slot, value)
        self._note_sizes(held, initial)
        again = Register(code, self._flag(operands[0]))
        # The next values wait here, as they may be the present ones in another order.
        waiting = [self.slots.acquire(result) for result in node.results]
        entropy, trip = self._words[frame.ENTROPY], Register(code, number(0))
        self.has_loops = True
        with code.repeat_while(again.live):
            code.call("poll_python", self._base)
            with code.when(self._words[frame.STOPPED] > 0):
                code.exit()
            if streams(loop.body.walk()):
                self._words[frame.ENTROPY] = split_entropy(entropy, trip.get())
                trip.set(trip.get() + 1)
            for symbol, index, axis in varying_sizes(loop, loop.body.inputs):
                code.define(symbol, held[index, axis].get())
            lent = (_Block(block.address) for block in operands[count + 1 :])
            flag, *following = self._region(loop.body, [*map(self._in_slot, slots), *lent])
            again.set(self._flag(flag))
            self._deliver(loop.body.outputs[1:], following, waiting)
            self._note_sizes(held, loop.body.outputs[1:])
            for slot, other in zip(slots, waiting, strict=True):
                self._exchange(slot, other)
                self.slots.hold(slot)
        self._words[frame.ENTROPY] = entropy
        for slot in waiting:
            self.slots.release(slot)


def _only_read(scatter: Group) -> bool:
    """Whether a scatter's updates and indices leave its table alone, so that it can be reused."""
    table = scatter.root.operands[0]
    return sum(node.operands.count(table) for node in scatter.nodes) == 1


def _unaliased(value: Value) -> Value:
    return value.operands[0] if isinstance(value.primitive, prims.Reshape) else value


def reserve_function() -> Code:
    """(slot, bytes): makes a slot large enough. It is left empty if that fails, or for -1."""
    code = Code(2)
    slot, size = Memory.at(code, code.parameters[0], INT64), code.parameters[1]
    with code.when((size < 0) | (size >= slot[1])):
        code.call("free", slot[0])
        slot[0], slot[1] = 0, 0
        with code.when(size >= 0):
            capacity = code.let((size / ALIGNMENT + 1) * ALIGNMENT)
            slot[0] = address = code.call("aligned_alloc", ALIGNMENT, capacity, returns=INT64)
            slot[1] = select(address.equals(0), 0, capacity)
    return code
