"""Matrix products and einsum. Operands are positive, so that no sum cancels."""

import paddle
import paddle.nn.functional as F

from blocks import op, positive, weight, whole
from operands import FLOATS, INTEGERS, coin, fuzzed, shape, size, thinned


def operand(sizes, dtype):
    return (whole if dtype in INTEGERS else positive)(*sizes, dtype=dtype)


def factor(rng, batch, rows, columns, depth):
    """A shape, and whether it must be transposed."""
    flipped = coin(rng)
    matrix = [*batch, *([columns, rows] if flipped else [rows, columns])]
    return [depth] if rng.random() < 0.25 else matrix, flipped


def matmul(rng):
    batch, (m, k, n) = shape(rng, most=2), (size(rng) for _ in "mkn")
    left, flip_x = factor(rng, thinned(rng, batch), m, k, k)
    right, flip_y = factor(rng, thinned(rng, batch), k, n, k)
    dtype = rng.choice(FLOATS + INTEGERS)
    x, y = operand(left, dtype), operand(right, dtype)
    return fuzzed(lambda x, y: paddle.matmul(x, y, flip_x, flip_y), x, y)


def legacy_matmul(rng):
    batch, (m, k, n) = shape(rng, most=2), (size(rng) for _ in "mkn")
    k = (2, 3) if isinstance(k, tuple) else k  # The result's rank must not depend on the sizes.
    left, flip_x = factor(rng, rng.choice([batch, []]), m, k, k)
    right, flip_y = factor(rng, rng.choice([batch, []]), k, n, k)
    attrs = {"transpose_X": flip_x, "transpose_Y": flip_y, "alpha": rng.choice([1.0, -0.3])}
    x, y = positive(*left), positive(*right)
    return fuzzed(lambda x, y: op("matmul", {"X": x, "Y": y}, **attrs), x, y, only="legacy")


def flattened(rng):
    rows, inner, columns = (shape(rng, 1, 2) for _ in "mkn")
    attrs = {"x_num_col_dims": len(rows), "y_num_col_dims": len(inner)}
    x, y = positive(*rows, *inner), positive(*inner[::-1], *columns)
    return fuzzed(lambda x, y: op("mul", {"X": x, "Y": y}, **attrs), x, y, only="legacy")


def fixed_rank(rng):
    b, m, k, n = (size(rng) for _ in "bmkn")
    function, *shapes = rng.choice(
        [
            (paddle.bmm, [b, m, k], [b, k, n]),
            (paddle.mv, [m, k], [k]),
            (paddle.dot, [k], [k]),
            (paddle.dot, [b, k], [b, k]),
        ]
    )
    dtype = rng.choice((*FLOATS, "int32"))
    return fuzzed(lambda x, y: function(x, y), *(operand(sizes, dtype) for sizes in shapes))


def addmm(rng):
    m, k, n = (rng.randint(1, 5) for _ in "mkn")
    beta, alpha = rng.choice([0.0, 1.0, 0.3]), rng.choice([1.0, 2.5])
    inputs = positive(*rng.choice([[m, n], [1, n], [m, 1], [n]])), positive(m, k), positive(k, n)
    return fuzzed(lambda c, x, y: paddle.addmm(c, x, y, beta, alpha), *inputs)


def linear(rng):
    k, n, biased = rng.randint(1, 5), rng.randint(1, 5), rng.random() < 0.8
    return fuzzed(
        lambda x: F.linear(x, weight(k, n, low=0), weight(n, low=0) if biased else None),
        positive(*shape(rng, most=3), k),
    )


def einsum(rng):
    sizes, batch = {label: rng.randint(1, 4) for label in "ijkl"}, shape(rng, 1, 2)
    pick = rng.choices if rng.random() < 0.2 else rng.sample
    terms = ["".join(pick("ijkl", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 3))]
    dots = "..." if rng.random() < 0.3 else ""
    used = sorted(set("".join(terms)))
    result = "->" + dots + "".join(rng.sample(used, rng.randint(0, len(used))))
    equation = ",".join(dots + term for term in terms) + rng.choice([result, result, ""])
    inputs = [positive(*(batch if dots else []), *map(sizes.get, term)) for term in terms]
    build = [
        lambda x: paddle.einsum(equation, x),
        lambda x, y: paddle.einsum(equation, x, y),
        lambda x, y, z: paddle.einsum(equation, x, y, z),
    ]
    return fuzzed(build[len(terms) - 1], *inputs, note=equation)


FUZZERS = [matmul, legacy_matmul, flattened, fixed_rank, addmm, linear, einsum]
