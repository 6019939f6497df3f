"""Creating and rearranging tensors."""

import numpy as np
import paddle

from blocks import given, index, ints, op, real
from tensors import (
    DTYPES,
    NUMBERS,
    any_axis,
    any_shape,
    any_size,
    any_tensor,
    case,
    filled_with,
    sizes_case,
    some_axes,
    with_size,
)


def full(rng):
    dtype, value = rng.choice(DTYPES), rng.choice([0, 1, -3, 2.75, -2.75, 2**31 - 1])
    first, second = np.transpose(any_shape(rng)).tolist()
    return sizes_case(
        rng, lambda x, s: [paddle.full(s, value, dtype), x * 2], real(2), first, second
    )


def full_like(rng):
    dtype, value = rng.choice([None, *DTYPES]), rng.choice([0, 1, -3, 2.75, 0.1, 2**24 + 1])
    return case(
        lambda x: paddle.full_like(x, value, dtype), any_tensor(rng, any_shape(rng, 0, empty=True))
    )


def assign_value(rng):
    values = (np.arange(-2, 4).reshape(rng.choice([[6], [2, 3]])) * 1.3).astype(rng.choice(DTYPES))
    return case(lambda x: [paddle.assign(values), x * 2], real(2))


def sizes(rng):
    return case(
        lambda x: [paddle.shape(x), paddle.numel(x)], any_tensor(rng, any_shape(rng, 0, empty=True))
    )


def arange(rng):
    dtype = rng.choice(NUMBERS)
    step = rng.choice([1, 2, -1, -3, *([0.1, -0.7, 1.5] if "float" in dtype else [])])
    start = rng.choice([0, -3, 5, *([0.3] if "float" in dtype else [])])
    ends = [start + step * rng.choice([1, 3, 7.5, 10, 300]) for _ in range(2)]
    if rng.random() < 0.5:
        return case(lambda x: [paddle.arange(start, ends[0], step, dtype), x * 2], real(2))
    return case(
        lambda end: paddle.arange(start, end, step, dtype), given(ends[:1], ends[1:], dtype)
    )


def arange_of_size(rng):
    dtype, step = rng.choice(NUMBERS), rng.randint(1, 3)
    return case(lambda x: paddle.arange(0, paddle.shape(x)[0], step, dtype), real(any_size(rng)))


def linspace(rng):
    dtype, start, stop = rng.choice(NUMBERS), rng.randint(-9, 9), rng.randint(-9, 9)
    return case(
        lambda n: paddle.linspace(start, stop, n, dtype),
        ints([rng.randint(1, 3)], [rng.randint(2, 30)]),
    )


def eye(rng):
    dtype, columns = rng.choice(NUMBERS), rng.choice([None, 1, 4])
    return case(lambda n: paddle.eye(n, columns, dtype), ints([2], [rng.randint(1, 6)]))


def meshgrid(rng):
    dtype = rng.choice(NUMBERS)
    return case(
        lambda x, y, z: paddle.meshgrid(x, y, z),
        *(filled_with(dtype, any_shape(rng, 0, 1)) for _ in range(3)),
    )


def one_hot(rng):
    ids = index(*any_shape(rng, 0), below=3, dtype=rng.choice(["int32", "int64"]))
    return case(lambda x, n: paddle.nn.functional.one_hot(x, n), ids, ints([3], [5]))


def reshape(rng):
    shape = any_shape(rng, 0)

    def target(sizes):
        kept = rng.randint(0, len(sizes))
        new = [0] * kept + rng.sample(sizes[kept:], len(sizes) - kept) + [1]
        return with_size(new, rng.randrange(len(new)), -1) if rng.random() < 0.6 else new

    first, second = (target([size[i] for size in shape]) for i in range(2))
    return sizes_case(rng, paddle.reshape, any_tensor(rng, shape), first, second)


def reshape_by_shape(rng):
    shape = any_shape(rng, 2, empty=True)
    axes = some_axes(rng, shape)
    rest = [-1] if len(axes) < len(shape) else []
    return case(
        lambda x: x.reshape([paddle.shape(x)[axis] for axis in axes] + rest), any_tensor(rng, shape)
    )


def transpose(rng):
    shape = any_shape(rng, empty=True)
    order = [axis - rng.choice([0, len(shape)]) for axis in some_axes(rng, shape, len(shape))]
    return case(lambda x: paddle.transpose(x, order), any_tensor(rng, shape))


def squeeze(rng):
    shape = [rng.choice([1, 1, 3]) for _ in range(rng.randint(1, 4))]
    axes = rng.choice([None, [any_axis(rng, shape) for _ in range(2)]])
    return case(lambda x: paddle.squeeze(x, axes), any_tensor(rng, shape))


def unsqueeze(rng):
    shape = any_shape(rng, 0, 3, empty=True)
    axes = [rng.randint(-rank - 1, rank) for rank in range(len(shape), len(shape) + 3)]
    return case(lambda x: paddle.unsqueeze(x, axes), any_tensor(rng, shape))


def flatten(rng):
    shape = any_shape(rng, 0, empty=True)
    first, last = sorted(rng.randrange(len(shape) or 1) for _ in range(2))
    return case(lambda x: paddle.flatten(x, first, last), any_tensor(rng, shape))


def concat(rng):
    shape, dtype = any_shape(rng, empty=True), rng.choice(DTYPES)
    axis = any_axis(rng, shape)
    other = filled_with(dtype, with_size(shape, axis, any_size(rng, 0)))
    return case(
        lambda x, y: [paddle.concat([x, y, x], axis), paddle.stack([x, x], axis)],
        filled_with(dtype, shape),
        other,
    )


def split(rng):
    shape = any_shape(rng)
    axis = any_axis(rng, shape)
    x = any_tensor(rng, with_size(shape, axis, 6))
    if rng.random() < 0.3:
        return case(
            lambda x: [paddle.split(x, 3, axis), paddle.unstack(x, axis), paddle.unbind(x, axis)], x
        )
    first, second = (rng.choice([[1, 2, 3], [2, -1, 1], [-1, 1, 1], [4, 0, 2]]) for _ in range(2))
    return sizes_case(
        rng, lambda x, s: paddle.split(x, s, axis), x, first, second, ("constant", "list")
    )


def expand(rng):
    shape = [rng.choice([(1, 1), any_size(rng)]) for _ in range(rng.randint(0, 3))]
    added = rng.randint(0, 2)
    first, second = (
        [rng.randint(1, 3) for _ in range(added)]
        + [rng.choice([-1, n[i] if n[i] > 1 else 3]) for n in shape]
        for i in range(2)
    )
    return sizes_case(rng, paddle.expand, any_tensor(rng, shape), first, second)


def expand_as(rng):
    shape, dtype = any_shape(rng), rng.choice(NUMBERS)
    small = [rng.choice([1, size]) for size in shape[rng.randint(0, len(shape)) :]]
    return case(
        lambda x, y: paddle.expand_as(x, y) + y,
        filled_with(dtype, small),
        filled_with(dtype, shape),
    )


def tile(rng):
    first, second = np.transpose(any_shape(rng, 1, 3)).tolist()
    return sizes_case(
        rng, paddle.tile, any_tensor(rng, any_shape(rng, 0, 3, empty=True)), first, second
    )


def repeat_interleave(rng):
    shape = any_shape(rng)
    axis, x = any_axis(rng, shape), any_tensor(rng, shape, NUMBERS)
    if rng.random() < 0.3:
        axis = rng.choice([axis, None])
        return case(lambda x: paddle.repeat_interleave(x, 3, axis), x)
    return case(lambda x, n: paddle.repeat_interleave(x, n, axis), x, index(shape[axis], below=4))


def flip(rng):
    shape = any_shape(rng, empty=True)
    axes = [any_axis(rng, shape) for _ in range(2)]
    return case(lambda x: paddle.flip(x, axes), any_tensor(rng, shape))


def roll(rng):
    shape = any_shape(rng, empty=True)
    axes = rng.choice([None, [any_axis(rng, shape) for _ in range(2)]])
    first, second = ([rng.randint(-9, 9) for _ in axes or [0]] for _ in range(2))
    return sizes_case(
        rng, lambda x, s: paddle.roll(x, s, axes), any_tensor(rng, shape, NUMBERS), first, second
    )


def triangle(rng):
    function, diagonal = rng.choice([paddle.tril, paddle.triu]), rng.randint(-4, 4)
    return case(lambda x: function(x, diagonal), any_tensor(rng, any_shape(rng, 2, empty=True)))


def diagonals(rng):
    shape, offset = any_shape(rng), rng.randint(-3, 3)
    x = any_tensor(rng, shape, NUMBERS)
    if len(shape) <= 2:
        return case(lambda x: paddle.diag(x, offset, 2.5), x)
    axes = some_axes(rng, shape, 2)[:2]
    return case(lambda x: paddle.diagonal(x, offset, *axes), x)


def sequence_mask(rng):
    lengths, dtype = index(*any_shape(rng), below=6), rng.choice(DTYPES)
    mask = paddle.nn.functional.sequence_mask
    if rng.random() < 0.3:
        return case(lambda x, n: mask(x, n, dtype), lengths, ints([3], [7]))
    width = rng.choice([None, 4])
    return case(lambda x: mask(x, width, dtype), lengths)


def arange_of_numbers(rng):
    start, end, step = (
        rng.choice([0, 0.5, -1.5]),
        rng.choice([4, 0.6, 2.1]),
        rng.choice([1, 0.3, 1.5]),
    )
    dtype = rng.choice([None, *NUMBERS])
    return case(lambda x: [paddle.arange(start, end, step, dtype), x * 2], real(2))


def partial(rng):
    kind, rows = rng.choice(["partial_concat", "partial_sum"]), any_size(rng)
    start = rng.randint(-4 if kind == "partial_concat" else 0, 3)
    length = rng.choice([-1, 1])
    return case(
        lambda x, y: op(kind, {"X": [x, y]}, start_index=start, length=length),
        real(rows, 5),
        real(rows, 5),
        only="legacy",
    )


def seeded(rng):
    dtype, seed = rng.choice(["float32", "float64"]), rng.randint(1, 999)
    draw = rng.choice([paddle.uniform, paddle.tensor.random.gaussian])
    options = {"min": -0.3, "max": 2.1} if draw is paddle.uniform else {"mean": 0.3, "std": 2.1}
    return case(lambda s: draw(s, dtype=dtype, seed=seed, **options), ints([3, 1], [40, 21]))


FUZZERS = [
    *(arange_of_numbers, diagonals, sequence_mask),
    *(
        full,
        full_like,
        assign_value,
        sizes,
        arange,
        arange_of_size,
        linspace,
        eye,
        meshgrid,
        one_hot,
    ),
    *(reshape, reshape_by_shape, transpose, squeeze, unsqueeze, flatten, concat, split),
    *(expand, expand_as, tile, repeat_interleave, flip, roll, triangle, partial, seeded),
]
