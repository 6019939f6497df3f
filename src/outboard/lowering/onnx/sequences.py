"""Sequences of tensors, which are held as Paddle's tensor arrays are."""

import functools

from outboard import prims
from outboard.ir import Value, dims
from outboard.lowering import arrays
from outboard.lowering.onnx.lists import sizes_in
from outboard.ops.compounds import TensorArray
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import sequences as ops
from outboard.ops.records import arrays as paddle
from outboard.ops.schema import Context


def _appended(context: Context, sequence: TensorArray, x: Value) -> TensorArray:
    return arrays.array_write(paddle.ArrayWrite(context, x=x, i=sequence.length, array=sequence))


@lowers(ops.SequenceEmpty)
def empty(op: ops.SequenceEmpty) -> TensorArray:
    return arrays.unwritten()


@lowers(ops.SequenceConstruct)
def construct(op: ops.SequenceConstruct) -> TensorArray:
    append = functools.partial(_appended, op.context)
    return functools.reduce(append, op.elements, arrays.unwritten())


@lowers(ops.SequenceInsert)
def insert(op: ops.SequenceInsert) -> TensorArray:
    longer = _appended(op.context, op.sequence, op.x)
    if op.position is None:
        return longer
    (given,) = sizes_in(op.position, "position")
    (end,) = prims.to_sizes(op.sequence.length, counts=True)
    inside = dims.all_of(given + end >= 0, given <= end)
    prims.require(inside, "there is no position {} in a sequence of {}.", given, end)
    position = dims.choose(given >= 0, given, given + end)
    places = prims.iota(end + 1)
    order = prims.select(places > position, places - 1, places)
    order = prims.select(prims.equal(places, position), end, order)
    sizes = tuple(vector and prims.gather(vector, order) for vector in longer.sizes)
    return TensorArray(longer.length, prims.gather(arrays.rows_of(longer), order), sizes)


@lowers(ops.SequenceAt)
def element(op: ops.SequenceAt) -> Value:
    return arrays.array_slice_one(paddle.ArraySliceOne(op.context, op.sequence, op.position))


@lowers(ops.SequenceLength)
def length(op: ops.SequenceLength) -> Value:
    return op.sequence.length


@lowers(ops.ConcatFromSequence)
def concat(op: ops.ConcatFromSequence) -> Value:
    joining = paddle.ArrayToTensor(op.context, op.sequence, axis=op.axis, use_stack=op.new_axis)
    return arrays.array_to_tensor(joining)[0]
