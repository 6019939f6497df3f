"""Tensor arrays, held as one padded tensor and the true sizes of its rows."""

from __future__ import annotations

from collections.abc import Callable

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Shape, Value, dims
from outboard.ir.types import INT32, INT64, replaced
from outboard.ops.compounds import TensorArray
from outboard.ops.dispatch import lowers
from outboard.ops.records import arrays as ops


def unwritten() -> TensorArray:
    return TensorArray(prims.constant(0, INT64))


def empty(dtype: DType, shape: Shape) -> TensorArray:
    return TensorArray(unwritten().length, prims.full((0, *shape), 0, dtype), (None,) * len(shape))


def unreachable_element(dtype: DType, declared: tuple[int, ...]) -> Value:
    """Stands for an element of an unwritten array. A run that gets here stops."""
    table = prims.full((0, max(len(declared), 1)), 0, INT64)
    sizes = prims.to_sizes(prims.gather(table, prims.constant(0, INT64)), counts=True)
    return prims.full((n if n >= 0 else sizes[a] for a, n in enumerate(declared)), 0, dtype)


def rows_of(array: TensorArray) -> Value:
    if array.rows is None:
        raise OperandError("it reads an array that nothing has been written to.")
    return array.rows


def sizes_along(array: TensorArray, axis: int) -> Value:
    shape = rows_of(array).shape
    return array.sizes[axis] or prims.full(shape[:1], shape[axis + 1], INT64)


def _size(scalar: Value) -> Dim:
    return prims.to_sizes(scalar, counts=True)[0]


def _position(i: Value) -> Dim:
    return prims.to_sizes(prims.reshape(i, ()), "i")[0]


def _map_rows(array: TensorArray, length: Dim, function: Callable[[Value], Value]) -> TensorArray:
    sizes = tuple(vector and function(vector) for vector in array.sizes)
    return TensorArray(prims.from_sizes(length), function(rows_of(array)), sizes)


def _grown(x: Value, shape: Shape) -> Value:
    extra = [(0, new - old) for old, new in zip(x.shape, shape, strict=True)]
    return prims.reshape(prims.pad(x, extra), shape)


def _put(columns: list[Value], entries: list[Value], position: Dim, room: Shape) -> list[Value]:
    """Set one row in each of the tensors, after growing the first to rows of shape `room`."""
    capacity, old_room = columns[0].shape[0], columns[0].shape[1:]
    shapes = [room, *[()] * (len(columns) - 1)]
    if position == capacity:
        return [
            prims.concat([_grown(column, (capacity, *shape)), prims.unsqueeze(entry, 0)], 0)
            for column, entry, shape in zip(columns, entries, shapes, strict=True)
        ]

    def grow() -> list[Value]:
        # Doubling keeps the copying over n writes in proportion to n.
        count = dims.choose(
            position >= capacity, dims.maximum(2 * capacity, position + 1), capacity
        )
        return [_grown(c, (count, *shape)) for c, shape in zip(columns, shapes, strict=True)]

    fits = dims.all_of(
        position < capacity, *(new <= old for new, old in zip(room, old_room, strict=True))
    )
    roomy = prims.cond(prims.from_sizes(fits.margin) >= 0, lambda: columns, grow)
    return [
        prims.scatter(
            "set", prims.reshape(c, (roomy[0].shape[0], *shape)), entry, prims.from_sizes(position)
        )
        for c, entry, shape in zip(roomy, entries, shapes, strict=True)
    ]


def _element(array: TensorArray, position: Dim) -> Value:
    rows, length = rows_of(array), _size(array.length)
    inside = dims.all_of(position >= 0, position < length)
    prims.require(inside, "there is no element {} in an array of {}.", position, length)
    index = prims.from_sizes(position)
    element = prims.gather(rows, index)
    for axis, vector in enumerate(array.sizes):
        if vector:
            element = prims.narrow(element, axis, 0, _size(prims.gather(vector, index)))
    return element


def _from_the_end(position: Dim, length: Dim) -> Dim:
    return dims.choose(position >= 0, position, position + length)


@lowers(ops.CreateArray)
def create_array(op: ops.CreateArray) -> TensorArray:
    return unwritten()


@lowers(ops.ArrayAssign)
def array_assign(op: ops.ArrayAssign) -> TensorArray:
    return op.array


@lowers(ops.ArrayLength)
def array_length(op: ops.ArrayLength) -> Value:
    return prims.reshape(op.array.length, (1,))


@lowers(ops.ArrayWrite)
def array_write(op: ops.ArrayWrite) -> TensorArray:
    x, position = op.x, _position(op.i)
    array = empty(x.dtype, x.shape) if op.array.rows is None else op.array
    rows = rows_of(array)
    if (rows.dtype, rows.rank - 1) != (x.dtype, x.rank):
        raise OperandError(
            f"it writes {x.type} among elements that are {rows.dtype} of rank {rows.rank - 1}. "
            "Give all the elements of a list one dtype and one rank, and export again."
        )
    prims.require(position >= 0, "the position {} in an array is negative.", position)
    ragged = [a for a in range(x.rank) if array.sizes[a] or x.shape[a] != rows.shape[a + 1]]
    room = tuple(map(dims.maximum, rows.shape[1:], x.shape))
    rows, *vectors = _put(
        [rows, *(sizes_along(array, axis) for axis in ragged)],
        [_grown(x, room), *(prims.from_sizes(x.shape[axis]) for axis in ragged)],
        position,
        room,
    )
    sizes = dict(zip(ragged, vectors, strict=True))
    length = prims.maximum(array.length, position + 1)
    return TensorArray(length, rows, tuple(map(sizes.get, range(x.rank))))


@lowers(ops.ArrayRead)
def array_read(op: ops.ArrayRead) -> Value:
    return _element(op.array, _position(op.i))


@lowers(ops.ArraySliceOne)
def array_slice_one(op: ops.ArraySliceOne) -> Value:
    return _element(op.array, _from_the_end(op.start, _size(op.array.length)))


@lowers(ops.ArraySlice)
def array_slice(op: ops.ArraySlice) -> TensorArray:
    if op.array.rows is None:
        return op.array
    length = _size(op.array.length)
    start, end = (dims.clamp(_from_the_end(n, length), 0, length) for n in (op.start, op.end))
    count = dims.maximum(end - start, 0)
    return _map_rows(op.array, count, lambda x: prims.narrow(x, 0, start, count))


@lowers(ops.ArrayPop)
def array_pop(op: ops.ArrayPop) -> tuple[TensorArray, Value]:
    length = _size(op.array.length)
    position = _from_the_end(op.index, length)
    element = _element(op.array, position)
    if op.index == -1:
        return _map_rows(op.array, length - 1, lambda x: x), element
    places = prims.iota(length - 1)
    others = prims.select(places < position, places, places + 1)
    return _map_rows(op.array, length - 1, lambda x: prims.gather(x, others)), element


@lowers(ops.ArrayToTensor)
def array_to_tensor(op: ops.ArrayToTensor) -> tuple[Value, Value]:
    length = _size(op.array.length)
    array = _map_rows(op.array, length, lambda x: prims.narrow(x, 0, 0, length))
    prims.require(length > 0, "an empty array cannot become a tensor.")
    rows, rank = rows_of(array), len(array.sizes)
    axis = prims.normalize_axis(op.axis, rank + op.use_stack)
    for other, vector in enumerate(array.sizes):
        if vector and (op.use_stack or other != axis):
            least, most = (_size(prims.reduce(c, vector, [0])) for c in ("minimum", "maximum"))
            message = f"the elements differ on axis {other}, with sizes from {{}} to {{}}."
            prims.require(least >= most, message, least, most)
            rows = prims.narrow(rows, other + 1, 0, most)
    extents = sizes_along(array, axis) if axis < rank else prims.full([length], 1, INT64)
    out, index = prims.move_axis(rows, 0, axis), prims.cast(extents, INT32)
    if op.use_stack:
        return out, index
    width = rows.shape[axis + 1]
    out = prims.reshape(out, replaced(rows.shape[1:], axis, length * width))
    if array.sizes[axis]:
        filled = prims.iota(width) < prims.unsqueeze(extents, 1)
        out = prims.gather(
            out, prims.true_positions(prims.reshape(filled, [filled.size])), axis=axis
        )
    return out, index
