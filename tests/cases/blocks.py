"""Inputs and model parts that the cases share. Runs under Paddle."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import _C_ops
from paddle.base.layer_helper import LayerHelper
from paddle.static.nn import while_loop
from paddle.tensor import array_write, create_array

from export import LEGACY, Case

INF, NAN = float("inf"), float("nan")

# Inputs. A pair is a dynamic size: its value in the first feed and in the second.
N, L, D, H, W = (2, 3), (5, 4), (4, 5), (7, 8), (9, 6)


def drawn(shape, dtype, draw):
    shapes = [[size[i] if isinstance(size, tuple) else size for size in shape] for i in range(2)]
    return lambda: [np.asarray(draw(sizes)).astype(dtype) for sizes in shapes]


def real(*shape, low=-2.0, high=2.0, dtype="float32"):
    return drawn(shape, dtype, lambda sizes: np.random.uniform(low, high, sizes))


def positive(*shape, dtype="float32"):
    return real(*shape, low=0.25, high=2.0, dtype=dtype)


def whole(*shape, low=-9, high=10, dtype="int64"):
    return drawn(shape, dtype, lambda sizes: np.random.randint(low, high, sizes))


def index(*shape, below, dtype="int64"):
    return whole(*shape, low=0, high=below, dtype=dtype)


def among(values, *shape, dtype="float32"):
    return drawn(shape, dtype, lambda sizes: np.random.choice(values, sizes))


def tied(*shape, dtype="float32"):
    return among([-2, -1, 0, 1, 2], *shape, dtype=dtype)


def flags(*shape, chance=0.5):
    return drawn(shape, "bool", lambda sizes: np.random.random(sizes) < chance)


def boxes(*shape, extent=1.0):
    """Corner boxes, crowded enough to overlap."""

    def draw(sizes):
        corner = np.random.uniform(0, 0.45, [*sizes, 2])
        return extent * np.concatenate(
            [corner, corner + np.random.uniform(0.25, 0.5, [*sizes, 2])], -1
        )

    return drawn(shape, "float32", draw)


def given(first, second, dtype="float32"):
    return lambda: [np.array(first, dtype), np.array(second, dtype)]


def ints(first, second, dtype="int32"):
    return given(first, second, dtype)


def edges(*values, dtype="float32"):
    """The values, then three times backwards: long enough for a vector loop and its tail."""
    return given(values, values[::-1] * 3, dtype)


def signed(*values):
    return edges(*values, *(-value for value in values))


# Building blocks.
def parameter(values, dtype="float32"):
    values = np.array(values, dtype)
    return paddle.create_parameter(
        values.shape, dtype, default_initializer=paddle.nn.initializer.Assign(values)
    )


def weight(*shape, low=-1.0, high=1.0, dtype="float32"):
    return parameter(np.random.uniform(low, high, shape), dtype)


def filled(size):
    return paddle.ParamAttr(
        initializer=paddle.nn.initializer.Assign(np.random.uniform(-1, 1, size).astype("float32"))
    )


def count(value, shape=(1,), dtype="int64"):
    return paddle.full(list(shape), value, dtype)


def op(kind, inputs, outputs="Out", **attrs):
    """An operator with no public function. Inputs and attributes are in the PIR order."""
    if not LEGACY:
        return getattr(_C_ops, kind)(*inputs.values(), *attrs.values())
    helper = LayerHelper(kind)
    slots = [(slot + ":float32").split(":")[:2] for slot in outputs.split()]
    results = {slot: helper.create_variable_for_type_inference(dtype) for slot, dtype in slots}
    helper.append_op(
        type=kind,
        inputs={k: v for k, v in inputs.items() if v is not None},
        outputs=results,
        attrs=attrs,
    )
    return list(results.values()) if len(results) > 1 else results[slots[0][0]]


def unary(name, ops, function, *inputs, **options):
    """One function on up to three inputs, which keeps different magnitudes in different outputs."""
    build = [
        lambda x: function(x),
        lambda x, y: [function(x), function(y)],
        lambda x, y, z: [function(x), function(y), function(z)],
    ][len(inputs) - 1]
    return Case(name, ops, build, *inputs, **options)


def binary(name, ops, function, left=real, right=real, **options):
    """One function on equal shapes, on a trailing axis, and with both sides broadcast."""
    return Case(
        name,
        ops,
        lambda x, y, row, p, q: [function(x, y), function(x, row), function(p, q)],
        left(N, 3, L),
        right(N, 3, L),
        right(L),
        left(N, 1, L),
        right(3, 1),
        **options,
    )


def reduction(name, ops, function, x, **options):
    return Case(
        name,
        ops,
        lambda x: [
            function(x, 1),
            function(x, -1, keepdim=True),
            function(x, [0, -1]),
            function(x, [0, 1, 2]),
            function(x),
            function(x, keepdim=True),
        ],
        x,
        **options,
    )


def image(channels, layout="NCHW"):
    return real(N, channels, H, W) if layout == "NCHW" else real(N, H, W, channels)


def conv(name, filters, layout, function=F.conv2d, ops="conv2d", bias=False, note="", **attrs):
    groups = attrs.get("groups", 1)
    cin, cout = filters[1] * groups, filters[0]
    cin, cout = (cin, cout) if function is F.conv2d else (cout, cin)
    return Case(
        name,
        ops,
        lambda x: function(
            x, weight(*filters), weight(cout) if bias else None, data_format=layout, **attrs
        ),
        image(cin, layout),
        note=note,
    )


def deconv(name, filters, layout, ops="conv2d_transpose", **attrs):
    return conv(name, filters, layout, F.conv2d_transpose, ops, **attrs)


def batch_norm(x, channels, **attrs):
    mean, variance = weight(channels), weight(channels, low=0.1, high=2)
    return F.batch_norm(
        x, mean, variance, weight(channels), weight(channels), training=False, **attrs
    )


def resize(name, mode, x, size, factor, **attrs):
    """Interpolation to a size and by a factor."""
    return Case(
        name,
        f"{mode}_interp_v2/{mode}_interp",
        lambda x: [
            F.interpolate(x, size=size, mode=mode, **attrs),
            F.interpolate(x, scale_factor=factor, mode=mode, **attrs),
        ],
        x,
    )


def recurrent(layer, *args, **attrs):
    layer = layer(*args, **attrs)
    layer.eval()
    return layer


def multiclass_nms(
    boxes, scores, threshold=0.3, top=-1, keep=-1, iou=0.4, normalized=True, eta=1.0, background=-1
):
    return op(
        "multiclass_nms3",
        {"BBoxes": boxes, "Scores": scores, "RoisNum": None},
        "Out Index:int32 NmsRoisNum:int32",
        score_threshold=threshold,
        nms_top_k=top,
        keep_top_k=keep,
        nms_threshold=iou,
        normalized=normalized,
        nms_eta=eta,
        background_label=background,
    )


def linear_quant(kind, x, scale, axis=-1, bits=8, rounding=0):
    scale, zero = parameter(scale), parameter(np.zeros(len(scale)))
    if LEGACY:
        return op(
            kind,
            {"X": x, "Scale": scale, "ZeroPoint": zero},
            "Y",
            quant_axis=axis,
            bit_length=bits,
            round_type=rounding,
            is_test=True,
        )
    top = 2 ** (bits - 1)
    return getattr(_C_ops, kind)(
        x,
        scale,
        zero,
        parameter([0]),
        parameter([0]),
        axis,
        bits,
        -top,
        top - 1,
        rounding,
        True,
        False,
    )[0]


def round_trip(x, scale, **attrs):
    return linear_quant(
        "dequantize_linear", linear_quant("quantize_linear", x, scale, **attrs), scale, **attrs
    )


def fake_moving(x, scale, bits=8):
    return op(
        "fake_quantize_dequantize_moving_average_abs_max",
        {
            "X": x,
            "InScale": parameter([scale]),
            "InAccum": parameter([1]),
            "InState": parameter([1]),
        },
        "Out OutScale OutState OutAccum",
        moving_rate=0.9,
        bit_length=bits,
        is_test=True,
        round_type=1,
    )[0]


def fake_channels(x, axis=0, bits=8):
    return op(
        "fake_channel_wise_quantize_dequantize_abs_max",
        {"X": x},
        "Out OutScale",
        bit_length=bits,
        round_type=1,
        quant_axis=axis,
    )[0]


def repeat(times, step, *state):
    """Apply step(i, *state) for i in range(times); return the last state."""
    return while_loop(
        lambda i, *_: i < times, lambda i, *values: [i + 1, *step(i, *values)], [count(0), *state]
    )[1:]


def length(x, axis=0):
    return paddle.shape(x)[axis : axis + 1].astype("int64")


def listed(*tensors):
    array = create_array("float32")
    for i, tensor in enumerate(tensors):
        array_write(tensor, count(i), array)
    return array


ORDINARY = signed(0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 6, 6.5)
SMALL = signed(1e-7, 3e-7, 1e-6, 2.5e-6)
LARGE = signed(17, 30, 60, 88, 90, 104, 200)
HALVES = signed(
    0, 0.3, 0.49999997, 0.5, 0.50000006, 0.99999994, 1, 1.0000001, 1.5, 2.5, 3.5, 4.5, 7.7
)
HUGE = signed(2.2e9, 3e9, 4.3e9, 1e10)
LOGS = edges(-1, 0, 0.001, 0.1, 0.5, 1, 2, 8, 10, 1000)
WIDE = edges(1e-30, 1e-20, 1e-10, 1e10, 1e20, 3e38)
UNIT = signed(0, 0.1, 0.5, 0.9, 1, 1.5)
NONFINITE = edges(INF, -INF, NAN, 0, 1, -2.5)
DIVISORS = [-3, -2, -1.5, 0.5, 2, 4]
TRIPS = ints([3], [5], "int64")
CUBE = real(N, 3, L)
SHRINK = "At the threshold Paddle 2.6 gives 0 and 3.3 gives x."


def divisor(*shape, dtype="float32"):
    return among(DIVISORS if "float" in dtype else [-4, -3, -1, 2, 3, 5], *shape, dtype=dtype)


def int_divisor(*shape):
    return divisor(*shape, dtype="int64")
