"""Short random chains of operators, for the faults that only fusion and layout changes show.

A step maps one [N, C, H, W] tensor to another whose channel count is fixed. All steps are
continuous, so that rounding errors stay small.
"""

import random

import paddle
import paddle.nn.functional as F

from blocks import batch_norm, real, weight
from operands import coin, fuzzed

WIDTHS = (1, 3, 4, 8, 12, 18, 33)
ACTIVATIONS = (
    *(F.relu, F.relu6, F.hardswish, F.hardsigmoid, F.silu, F.sigmoid, F.gelu, F.mish),
    *(F.leaky_relu, F.elu, F.softplus, paddle.tanh, paddle.abs),
)
COMBINATIONS = (paddle.add, paddle.add, paddle.subtract, paddle.multiply, paddle.maximum)


def filters(*sizes, fan_in):
    """Weights that keep the activations near 1."""
    reach = (3 / fan_in) ** 0.5
    return weight(*sizes, low=-reach, high=reach)


def same_size_convolution(rng, x, outputs, groups=1, stride=1):
    k, inputs, dilation = rng.choice([1, 1, 3, 3, 5]), x.shape[1] // groups, rng.choice([1, 1, 2])
    kernel = filters(outputs, inputs, k, k, fan_in=inputs * k * k)
    bias = weight(outputs) if coin(rng) else None
    return F.conv2d(x, kernel, bias, stride, k // 2 * dilation, dilation, groups)


def convolution(rng, x):
    return same_size_convolution(rng, x, rng.choice(WIDTHS), stride=rng.choice([1, 1, 2]))


def depthwise(rng, x):
    return same_size_convolution(rng, x, x.shape[1], x.shape[1], rng.choice([1, 1, 2]))


def deconvolution(rng, x):
    k = rng.choice([2, 3])
    return F.conv2d_transpose(x, filters(x.shape[1], 4, k, k, fan_in=x.shape[1]), stride=2)


def activation(rng, x):
    return rng.choice(ACTIVATIONS)(x)


def affine(rng, x):
    if coin(rng):
        return paddle.scale(x, rng.uniform(-2, 2), rng.uniform(-1, 1), coin(rng))
    sizes = rng.choice([[1], [x.shape[1], 1, 1]])
    return x * weight(*sizes) + weight(*sizes)


def normalization(rng, x):
    # A large epsilon, since a variance near 0 would magnify rounding errors.
    return batch_norm(x, x.shape[1]) if coin(rng) else F.instance_norm(x, eps=0.1)


def pooling(rng, x):
    return rng.choice([F.max_pool2d, F.avg_pool2d])(x, 3, rng.choice([1, 2]), 1)


def upsampling(rng, x):
    return F.interpolate(x, scale_factor=2, mode=rng.choice(["nearest", "bilinear"]))


def padding(rng, x):
    widths = [rng.randint(0, 2) for _ in range(4)]
    return F.pad(x, widths, rng.choice(["constant", "replicate"]), rng.choice([0.0, 0.5]))


def rearrangement(rng, x):
    choices = [
        lambda: x.transpose([0, 1, 3, 2]),
        lambda: paddle.flip(x, [rng.randrange(4)]),
        lambda: x[:, :, ::2],
        lambda: x[:, x.shape[1] // 2 :],
    ]
    return rng.choice(choices)()


def residual(rng, x):
    return rng.choice(COMBINATIONS)(x, activation(rng, same_size_convolution(rng, x, x.shape[1])))


def concatenation(rng, x):
    return paddle.concat([same_size_convolution(rng, x, rng.choice(WIDTHS)), x], 1)


def squeeze_excite(rng, x):
    return x * F.hardsigmoid(same_size_convolution(rng, F.adaptive_avg_pool2d(x, 1), x.shape[1]))


def reduction(rng, x):
    axes = rng.sample(range(4), rng.randint(1, 2))
    reduced = rng.choice([paddle.mean, paddle.max, paddle.min])(x, axes, keepdim=True)
    return reduced if coin(rng) else x + reduced


def softmax(rng, x):
    return F.softmax(x, rng.randint(1, 3))


def dense(rng, x):
    channels, outputs = x.shape[1], rng.choice(WIDTHS)
    rows = x.transpose([0, 2, 3, 1])
    if channels > 3 and coin(rng):
        rows = F.layer_norm(rows, channels, weight(channels), weight(channels), epsilon=1e-3)
    rows = F.linear(rows, filters(channels, outputs, fan_in=channels), weight(outputs))
    return rows.transpose([0, 3, 1, 2])


def attention(rng, x):
    return F.softmax(paddle.matmul(x, activation(rng, x), transpose_y=True) * 0.1) @ x


STEPS = [
    *[convolution, activation] * 3,
    *(depthwise, deconvolution, affine, normalization, pooling, upsampling, padding),
    *(rearrangement, residual, concatenation, squeeze_excite, reduction, softmax, dense, attention),
]


def chain(rng):
    def size(low, high):
        return rng.randint(low, high) if coin(rng) else tuple(rng.sample(range(low, high + 1), 2))

    steps, seed = rng.choices(STEPS, k=rng.randint(2, 6)), rng.random()

    def build(x):
        choices, outputs = random.Random(seed), []
        for step in steps:
            x = step(choices, x)
            # A second reader makes the back end keep what it would have fused away.
            if step is not steps[-1] and choices.random() < 0.2:
                outputs.append(x + 1)
        return [*outputs, x + 1]

    x = real(size(1, 3), rng.choice(WIDTHS), size(1, 12), size(1, 20))
    return fuzzed(build, x, tol=1e-4, note=" ".join(step.__name__ for step in steps))


FUZZERS = [chain]
