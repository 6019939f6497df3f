"""Random nests of branches and loops, and random uses of tensor arrays."""

import paddle
from paddle.static.nn import cond
from paddle.tensor import array_length, array_read, array_write, create_array
from paddle.tensor.manipulation import tensor_array_to_tensor

from blocks import count, ints, listed, real, repeat
from export import Case

# Each maps two matrices of three columns, and any number of rows, to two more.
STATEMENTS = [
    lambda a, b: [paddle.tanh(a + b.mean(0)), b],
    lambda a, b: [a, b * 0.5 - a[:1]],
    lambda a, b: [b * 2, a - 1],
    lambda a, b: [paddle.concat([a[-3:], b[:1]]), b],
    lambda a, b: [a, paddle.sin(a[::2])],
]


def block(rng, n, depth):
    steps = [statement(rng, n, depth) for _ in range(rng.randint(1, 2))]

    def run(*state):
        for step in steps:
            state = step(*state)
        return list(state)

    return run


def statement(rng, n, depth):
    kind = rng.choice(["plain", "if", "while"]) if depth else "plain"
    if kind == "plain":
        return rng.choice(STATEMENTS)
    first, second, bar = block(rng, n, depth - 1), block(rng, n, depth - 1), rng.uniform(-1, 1)
    if kind == "if":
        return lambda a, b: cond(a.mean() > bar, lambda: first(a, b), lambda: second(a, b))
    # Copies, as Paddle 2 overwrites a loop's first values.
    return lambda a, b: repeat(n, lambda _, *state: first(*state), a + 0.1, b + 0.1)


def trips(rng):
    return ints([rng.randint(0, 3)], [rng.randint(1, 5)], "int64")


def nest(rng):
    def build(n, x, y):
        return [*block(rng, n, 3)(x * 2, y * 2), n + 1, x + 1, y + 1]

    return Case("", "", build, trips(rng), real((2, 3), 3), real((4, 1), 3))


def arrays(rng):
    ragged, axis, start = rng.random() < 0.5, rng.randint(0, 1), rng.randint(0, 2)
    stack, where = not ragged and rng.random() < 0.5, rng.choice(["end", "end", "counter"])
    sometimes = where == "end" and rng.random() < 0.5

    def build(n, x):
        array = listed(*[x + k for k in range(start)]) if start else create_array("float32")

        def step(i, y, array):
            def write():
                array_write(y, i if where == "counter" else array_length(array), array)
                return y + 1

            # Paddle 3 loses the writes of a branch that gives no value.
            y = cond(i != 1, write, lambda: y - 1) if sometimes else write()
            return [paddle.concat([y, x], axis) * 0.5 if ragged else y * 0.5 + x, array]

        y, array = repeat(n + 1, step, x * 2, array)
        last = array_read(array, array_length(array) - 1)
        return [y, last, array_read(array, count(0)), tensor_array_to_tensor(array, axis, stack)[0]]

    x = real(rng.choice([2, (2, 3)]), rng.choice([3, (4, 1)]))
    return Case("", "", build, trips(rng), x, prune=False)


FUZZERS = [nest, arrays]
