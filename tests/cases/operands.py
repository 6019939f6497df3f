"""Random operands for the fuzzers of arithmetic. Runs under Paddle."""

from blocks import INF, NAN, among, flags, real, whole
from export import Case

FLOATS = ("float32", "float32", "float64")
INTEGERS = ("int32", "int64")
NARROW = ("bool", "uint8", "int8")  # Paddle Inference cannot be fed int16.
SPECIAL = (0, -0.0, 0.5, -0.5, 1, -1, 1.5, -2.5, 3, -3, 6, INF, -INF, NAN)


def size(rng, low=1):
    """A fixed size, or a dynamic one."""
    first = rng.randint(low, 5)
    return first if rng.random() < 0.6 else (first, rng.randint(low, 5))


def shape(rng, least=0, most=4, low=1):
    return [size(rng, low) for _ in range(rng.randint(least, most))]


def thinned(rng, sizes):
    """A shape that broadcasts to `sizes`."""
    kept = sizes[rng.choice([0, rng.randint(0, len(sizes))]) :]
    return [1 if rng.random() < 0.3 else n for n in kept]


def axis_of(rng, sizes):
    rank = max(len(sizes), 1)
    return rng.randrange(-rank, rank)


def tensor(sizes, dtype, reach=3):
    if dtype == "bool":
        return flags(*sizes)
    if "int" in dtype:
        return whole(*sizes, low=0 if dtype == "uint8" else -reach, high=reach + 1, dtype=dtype)
    return real(*sizes, low=-reach, high=reach, dtype=dtype)


def awkward(rng, sizes, dtype):
    """Half of the time, floats that hold ties, infinities and NaN."""
    if "float" in dtype and rng.random() < 0.5:
        return among(SPECIAL, *sizes, dtype=dtype)
    return tensor(sizes, dtype)


def coin(rng):
    return rng.random() < 0.5


def fuzzed(build, *inputs, **options):
    return Case("", "", build, *inputs, **options)
