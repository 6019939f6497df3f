"""Slicing, indexing and searching."""

import paddle
from paddle.static import setitem

from blocks import among, flags, index, ints, tied, weight
from export import LEGACY
from tensors import (
    DTYPES,
    NUMBERS,
    any_axis,
    any_index,
    any_shape,
    any_size,
    any_tensor,
    case,
    distinct,
    filled_with,
    sizes_case,
    some_axes,
    with_size,
)


def bound(rng):
    return rng.choice([rng.randint(-6, 6), rng.randint(-3, 3), rng.choice([-1, 1]) * (2**31 - 1)])


def safe(start, end, size, steps):
    """If both bounds lie beyond the axis, Paddle 2.6 makes up elements. Lower the nearer one."""
    if LEGACY and start is not None and max(steps) > 0:
        start = min(start, min(size))
    if LEGACY and end is not None and min(steps) < 0:
        end = min(end, min(size) - 1)
    return start, end


def slices(rng):
    shape = any_shape(rng, empty=True)
    axes = some_axes(rng, shape)[:2]
    starts, first, second = ([bound(rng) for _ in axes] for _ in range(3))
    return sizes_case(
        rng,
        lambda x, ends: paddle.slice(x, axes, starts, ends),
        any_tensor(rng, shape),
        first,
        second,
    )


def strided(rng):
    shape = any_shape(rng, empty=True)
    axes, start, end = some_axes(rng, shape)[:1], bound(rng), bound(rng)
    first, second = ([rng.choice([-3, -2, -1, 1, 2, 3])] for _ in range(2))
    start, end = safe(start, end, shape[axes[0]], first + second)
    return sizes_case(
        rng,
        lambda x, s: paddle.strided_slice(x, axes, [start], [end], s),
        any_tensor(rng, shape),
        first,
        second,
    )


def any_key(rng, shape):
    def part(size):
        if rng.random() < 0.3:
            return rng.randrange(-min(size), min(size))
        start, end = (rng.choice([None, None, rng.randint(-4, 4)]) for _ in range(2))
        step = rng.choice([None, None, 2, -1, -2])
        return slice(*safe(start, end, size, [step or 1]), step)

    key = [part(size) for size in shape[: rng.randint(1, len(shape))]]
    if rng.random() < 0.3:
        key.insert(rng.randint(0, len(key)), None)
    return tuple(key)


def get_item(rng):
    shape = any_shape(rng)
    key = any_key(rng, shape)
    return case(lambda x: x[key], any_tensor(rng, shape))


def set_item(rng):
    shape, dtype = any_shape(rng), rng.choice(NUMBERS)
    key, x = any_key(rng, shape), filled_with(dtype, shape)
    if rng.random() < 0.3:
        return case(lambda x: setitem(x * 2, key, 7), x)
    return case(lambda x, y: setitem(x * 2, key, y[key]), x, filled_with(dtype, shape))


def computed_item(rng):
    shape = any_shape(rng, 2)
    i = any_index(rng, rng.choice([[], [1], [3]]), shape[1])
    return case(
        lambda x, i: [x[:, i], setitem(x * 2, (slice(None), i), 7)],
        any_tensor(rng, shape, NUMBERS),
        i,
    )


def masked_item(rng):
    shape = any_shape(rng)
    mask = flags(*shape[: rng.randint(1, len(shape))], chance=0.7)
    return case(lambda x, m: [x[m], setitem(x * 2, m, 7)], any_tensor(rng, shape, NUMBERS), mask)


def gather(rng):
    # No empty index: with one, Paddle 3.3 empties axis 0 whatever the axis is.
    shape, count = any_shape(rng), any_size(rng)
    axis, sizes = rng.randrange(len(shape)), rng.choice([[], [count], [count, 1]])
    function = rng.choice([paddle.gather, paddle.index_select]) if sizes else paddle.gather
    i = any_index(rng, sizes, shape[axis])
    return case(lambda x, i: function(x, i, axis), any_tensor(rng, shape, NUMBERS), i)


def coordinates(rng, shape):
    """An index for the leading axes, and the shape of what it addresses."""
    # With no coordinates at all, Paddle 2.6 leaves the result unwritten.
    depth, batch = rng.randint(int(LEGACY), len(shape)), any_shape(rng, 0, 2)
    return any_index(rng, [*batch, depth], min(shape, key=min)), batch + shape[depth:]


def gather_nd(rng):
    shape = any_shape(rng)
    return case(
        lambda x, i: paddle.gather_nd(x, i), any_tensor(rng, shape), coordinates(rng, shape)[0]
    )


def scatter_nd_add(rng):
    shape, dtype = any_shape(rng), rng.choice(NUMBERS)
    i, addressed = coordinates(rng, shape)
    return case(
        lambda x, i, v: paddle.scatter_nd_add(x, i, v),
        filled_with(dtype, shape),
        i,
        filled_with(dtype, addressed),
    )


def index_sample(rng):
    shape = any_shape(rng, 2, 2)
    i = index(shape[0], any_size(rng), below=min(shape[1]))
    return case(lambda x, i: paddle.index_sample(x, i), any_tensor(rng, shape, NUMBERS), i)


def along_axis(rng):
    shape = [rng.randint(2, 4) for _ in range(rng.randint(1, 3))]
    axis, broadcast = any_axis(rng, shape), rng.random() < 0.5
    # Paddle 2.6 misplaces values if the index is smaller than the tensor.
    sizes = [rng.choice([1, n] if broadcast else [n] if LEGACY else [n - 1, n]) for n in shape]
    sizes[axis] = rng.randint(1, shape[axis])
    return shape, axis, broadcast, sizes, any_index(rng, sizes, [shape[axis]])


def take_along_axis(rng):
    shape, axis, broadcast, _, i = along_axis(rng)
    return case(
        lambda x, i: paddle.take_along_axis(x, i, axis, broadcast),
        any_tensor(rng, shape, NUMBERS),
        i,
    )


def put_along_axis(rng):
    shape, axis, broadcast, sizes, i = along_axis(rng)
    how = rng.choice(["assign", "add", "mul", "mean", "amax", "amin"])
    dtype, include = rng.choice(NUMBERS), rng.random() < 0.5
    values = filled_with(dtype, sizes if broadcast else rng.choice([sizes, shape]))
    return case(
        lambda x, i, v: paddle.put_along_axis(x, i, v, axis, how, include, broadcast),
        filled_with(dtype, shape),
        i,
        values,
    )


def scatter(rng):
    shape, dtype, rows = any_shape(rng), rng.choice(NUMBERS), any_size(rng)
    overwrite, i = rng.random() < 0.5, any_index(rng, rng.choice([[rows], [rows, 1]]), shape[0])
    updates = filled_with(dtype, with_size(shape, 0, rows))
    return case(
        lambda x, i, v: paddle.scatter(x, i, v, overwrite), filled_with(dtype, shape), i, updates
    )


def index_add(rng):
    shape, dtype, count = any_shape(rng), rng.choice(NUMBERS), any_size(rng)
    axis = any_axis(rng, shape)
    values = filled_with(dtype, with_size(shape, axis, count))
    return case(
        lambda x, i, v: paddle.index_add(x, i, axis, v),
        filled_with(dtype, shape),
        index(count, below=min(shape[axis])),
        values,
    )


def index_put(rng):
    shape, dtype, count = any_shape(rng, 2), rng.choice(DTYPES), any_size(rng)
    adds, x = rng.random() < 0.5, filled_with(dtype, shape)
    if rng.random() < 0.4:
        values = filled_with(dtype, rng.choice([[], shape[1:]]))
        return case(lambda x, m, v: paddle.index_put(x, (m,), v, adds), x, flags(shape[0]), values)
    values = filled_with(dtype, rng.choice([[], shape[2:], [count, *shape[2:]]]))
    i, j = (index(n, below=min(size)) for n, size in zip([count, 1], shape, strict=False))
    return case(lambda x, i, j, v: paddle.index_put(x, (i, j), v, adds), x, i, j, values)


def embedding(rng):
    padding, ids = rng.choice([None, 0, 2, -1]), index(*any_shape(rng, 0), below=4)
    return case(lambda x: paddle.nn.functional.embedding(x, weight(4, 3), padding), ids)


def masks(rng):
    shape = any_shape(rng, 0, empty=True)
    function = rng.choice(
        [
            paddle.masked_select,
            lambda x, m: paddle.where(m, x, x * 2),
            lambda x, m: paddle.masked_fill(x, m, 3),
        ]
    )
    mask = flags(*(rng.choice([1, size, size]) for size in shape))
    return case(lambda x, m: function(x, m), any_tensor(rng, shape, NUMBERS), mask)


def nonzero(rng):
    return case(
        lambda x: paddle.nonzero(x), tied(*any_shape(rng, empty=True), dtype=rng.choice(DTYPES))
    )


def arg_extreme(rng):
    shape, function = any_shape(rng, 0), rng.choice([paddle.argmax, paddle.argmin])
    axis = rng.choice([None, any_axis(rng, shape or [1])])
    keep, dtype = rng.random() < 0.5, rng.choice(["int32", "int64"])
    return case(lambda x: function(x, axis, keep, dtype), tied(*shape, dtype=rng.choice(NUMBERS)))


def argsort(rng):
    shape, descending = any_shape(rng, 0, empty=True), rng.random() < 0.5
    axis, dtype = any_axis(rng, shape or [1]), rng.choice(NUMBERS)
    options, x = (
        ({}, distinct(shape, dtype)) if LEGACY else ({"stable": True}, tied(*shape, dtype=dtype))
    )
    return case(
        lambda x: [f(x, axis, descending, **options) for f in (paddle.sort, paddle.argsort)], x
    )


def topk(rng):
    shape, largest = any_shape(rng), rng.random() < 0.5
    axis, x = any_axis(rng, shape), distinct(shape, rng.choice(NUMBERS))
    first, second = (rng.randint(1, min(shape[axis])) for _ in range(2))
    if rng.random() < 0.5:
        return case(lambda x: paddle.topk(x, first, axis, largest), x)
    return case(lambda x, k: paddle.topk(x, k, axis, largest), x, ints([first], [second]))


def kthvalue(rng):
    shape, keep = any_shape(rng), rng.random() < 0.5
    axis, x = any_axis(rng, shape), distinct(shape, rng.choice(NUMBERS))
    k = rng.randint(1, min(shape[axis]))
    return case(lambda x: paddle.kthvalue(x, k, axis, keep), x)


def searchsorted(rng):
    shape, narrow, right = any_shape(rng, 1, 3), rng.random() < 0.5, rng.random() < 0.5
    wanted = with_size(shape, -1, any_size(rng)) if len(shape) > 1 else any_shape(rng)
    table, values = (tied(*sizes, dtype=rng.choice(NUMBERS)) for sizes in (shape, wanted))
    return case(lambda x, v: paddle.searchsorted(paddle.sort(x), v, narrow, right), table, values)


def unique(rng):
    shape, dtype = any_shape(rng, 1, 3), rng.choice(["int32", "int64"])
    axis = rng.choice([None, any_axis(rng, shape)])
    wanted = [rng.random() < 0.7 for _ in range(3)]
    x = among([-1, 2, 2, 2, 3], *shape, dtype=rng.choice(NUMBERS))
    return case(lambda x: paddle.unique(x, *wanted, axis, dtype), x)


FUZZERS = [
    *(slices, strided, get_item, set_item, computed_item, masked_item),
    *(gather, gather_nd, index_sample, take_along_axis, embedding, masks),
    *(scatter, scatter_nd_add, index_add, index_put, put_along_axis),
    *(nonzero, arg_extreme, argsort, topk, kthvalue, searchsorted, unique),
]
