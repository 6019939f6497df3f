"""Seeded random graphs, in which any kind of work may be fused with any other."""

import numpy as np

from graphs import conv, normal, spec
from outboard import prims, trace

CHANNELS = (1, 3, 8, 16, 20, 48, 96, 104)
FLOAT32 = np.dtype("float32")


class _Steps:
    """Each takes an image and an earlier one, and keeps the height and width. None can jump."""

    def __init__(self, choose, rng, mask, counts):
        self._choose, self._rng, self._mask, self._counts = choose, rng, mask, counts

    def _weights(self, *shape):
        return prims.constant(normal(self._rng, *shape) / np.sqrt(np.prod(shape[1:]), dtype="f"))

    def _like(self, x, other):
        count = min(x.shape[1], other.shape[1])
        part = prims.narrow(other, 1, other.shape[1] - count, count)
        return prims.pad(part, [(0, 0), (x.shape[1] - count, 0), (0, 0), (0, 0)], 0.5)

    def _enlarged(self, x, like):
        """Twice as high and wide, and cut to the size of `like`."""
        for axis in (2, 3):
            x = prims.gather(x, prims.iota(like.shape[axis]) / 2, axis=axis)
        return x

    def dense(self, x, _):
        size, step = self._choose.choice([(1, 1), (1, 1), (3, 1), (3, 2), (5, 1)])
        filters = self._weights(self._choose.choice(CHANNELS), x.shape[1], size, size)
        return conv(x, filters, 1, size // 2 * step, step)

    def strided(self, x, _):
        size = self._choose.choice([1, 3])
        filters = self._weights(self._choose.choice(CHANNELS), x.shape[1], size, size)
        return self._enlarged(conv(x, filters, 2, size // 2), x)

    def depthwise(self, x, _):
        size = self._choose.choice([1, 3, 5])
        return conv(x, self._weights(x.shape[1], 1, size, size), 1, size // 2, groups=x.shape[1])

    def linear(self, x, _):
        matrix = prims.transpose(self._weights(self._choose.choice(CHANNELS), x.shape[1]), (1, 0))
        return prims.move_axis(prims.move_axis(x, 1, -1) @ matrix, -1, 1)

    def attention(self, x, other):
        scores = x @ prims.move_axis(self._like(x, other), -1, -2) / 9
        return prims.softmax(scores, -1) @ x

    def pooled(self, x, _):
        combiner = self._choose.choice(["add", "maximum"])
        return prims.pool(combiner, x, (3, 2), strides=(1, 1), padding=[(1, 1), (0, 1)]) / 3

    def excited(self, x, _):
        axes = self._choose.choice([[2, 3], [1], [3], [0, 1]])
        return x * prims.sigmoid(prims.mean(x, axes, keep=True))

    def normalized(self, x, _):
        axis = self._choose.randint(1, 3)
        return self._choose.choice([prims.softmax(x, axis), prims.normalize(x, [axis], 0.5)])

    def activated(self, x, _):
        relu = prims.select(x > 0, x, 0)
        return self._choose.choice([relu, relu, prims.gelu(x), x * prims.clip(x / 6 + 0.5, 0, 1)])

    def affine(self, x, _):
        return x * self._weights(x.shape[1], 1, 1) + self._weights(x.shape[1], 1, 1)

    def combined(self, x, other):
        function = self._choose.choice(["add", "add", "multiply", "maximum", "subtract"])
        y = self._like(x, other)
        return prims.apply(function, x, prims.apply("tanh", y) if function == "multiply" else y)

    def joined(self, x, other):
        return prims.concat([x, other], 1) if x.shape[1] + other.shape[1] < 250 else x

    def masked(self, x, other):
        return prims.select(self._like(x, self._mask), x, self._like(x, other))

    def converted(self, x, _):
        return prims.cast(self._choose.choice([self._mask, self._counts]), FLOAT32) / 2

    def running(self, x, _):
        wide = prims.cast(x, np.dtype("float64"))
        return prims.cast(prims.accumulate("maximum", wide, self._choose.randint(0, 3)), FLOAT32)

    def moved(self, x, _):
        axis = self._choose.randint(0, 3)
        turned = prims.reshape(prims.transpose(x, (0, 1, 3, 2)), x.shape)
        return self._choose.choice([prims.flip(x, axis), turned])

    def shuffled(self, x, _):
        return prims.gather(x, prims.constant(self._rng.permutation(x.shape[1])), axis=1)

    def repeated(self, x, other):
        def trip(_, y):
            return [self._like(y, self.dense(self.activated(y, y), y)) + self._like(y, other)]

        return prims.repeat(x.shape[0], [x], trip)[0]

    def branched(self, x, other):
        is_one = prims.equal(prims.from_sizes(x.shape[0]), 1)
        return prims.cond(is_one, lambda: [self.depthwise(x, x)], lambda: [self._like(x, other)])[0]


def random_graph(choose, rng):
    """A program, and some feeds for it."""
    names = [name for name in vars(_Steps) if name[0] != "_"]
    names += ["dense", "dense", "linear", "activated", "activated", "combined"]

    def function(x, mask, counts):
        steps, values = (
            _Steps(choose, rng, *(prims.conform(y, x.shape) for y in (mask, counts))),
            [x],
        )
        for _ in range(choose.randint(3, 9)):
            step = getattr(steps, choose.choice(names))
            values.append(step(values[-1], choose.choice(values)))
        return [values[-1], *choose.sample(values, choose.randint(0, 1))]

    channels = choose.choice(CHANNELS)
    sizes = [
        choose.choice([None, n])
        for n in (choose.randint(1, 2), choose.randint(1, 24), choose.randint(1, 40))
    ]

    kinds = {"x": "float32", "mask": "bool", "counts": choose.choice(["uint8", "int32", "int64"])}
    shape = sizes[0], channels, *sizes[1:]
    program = trace(function, [spec(name, *shape, dtype=dtype) for name, dtype in kinds.items()])

    def feeds():
        batch, *image = (
            n or choose.randint(1, most) for n, most in zip(sizes, (3, 24, 40), strict=True)
        )
        x = normal(rng, batch, channels, *image)
        return x, rng.random(x.shape) < 0.5, rng.integers(0, 4, x.shape).astype(kinds["counts"])

    return program, [feeds(), feeds()]
