"""Image operators with all their attributes, and random images for them. Runs under Paddle."""

from paddle import _C_ops

from blocks import op, real
from export import LEGACY


def random_size(rng, low=1, high=9):
    """A size that is fixed, or differs between the two feeds."""
    first = rng.randint(low, high)
    return first if rng.random() < 0.4 else (first, rng.randint(low, high))


def random_ints(rng, count, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def random_float_type(rng):
    return rng.choice(["float32", "float32", "float64"])


def random_layout(rng, count):
    spatial = "DHW"[-max(count, 2) :]
    return rng.choice([f"NC{spatial}", f"N{spatial}C"])


def random_image(rng, channels, count, layout="NCHW", low=1, high=9, dtype="float32"):
    sizes = [random_size(rng, low, high) for _ in range(count)]
    rest = [*sizes, channels] if layout.endswith("C") else [channels, *sizes]
    return real(random_size(rng, 1, 3), *rest, dtype=dtype)


def _same_type(slot, x):
    return f"{slot}:{'float64' if '64' in str(x.dtype) else 'float32'}"


def pool(x, kernel, **changes):
    count = len(x.shape) - 2
    attrs = {
        "ksize": kernel,
        "strides": [1] * count,
        "paddings": [0] * count,
        "ceil_mode": False,
        "exclusive": True,
        "data_format": "NCHW" if count == 2 else "NCDHW",
        "pooling_type": "avg",
        "global_pooling": False,
        "adaptive": False,
        "padding_algorithm": "EXPLICIT",
    }
    return op(f"pool{count}d", {"X": x}, _same_type("Out", x), **attrs | changes)


def indexed_pool(x, kernel, strides, paddings, whole=False, adaptive=False, ceil_mode=False):
    attrs = {"global_pooling": whole, "adaptive": adaptive}
    attrs |= {} if LEGACY else {"ceil_mode": ceil_mode}
    kind, outputs = f"max_pool{len(kernel)}d_with_index", f"{_same_type('Out', x)} Mask:int32"
    return op(kind, {"X": x}, outputs, ksize=kernel, strides=strides, paddings=paddings, **attrs)


def interp(
    mode, x, fixed=(), scale=(), *, tensors=(), corners=False, align=0, layout="NCHW", v1=False
):
    """`tensors` fills the slots OutSize, SizeTensor and Scale, by name."""
    depth, height, width = [-1, -1, -1, *fixed][-3:]
    return op(
        f"{mode}_interp" + ("_v2" if LEGACY and not v1 else ""),
        {"X": x, "OutSize": None, "SizeTensor": None, "Scale": None} | dict(tensors),
        _same_type("Out", x),
        data_layout=layout,
        out_d=depth,
        out_h=height,
        out_w=width,
        scale=(scale[0] if scale else 0.0) if v1 else list(scale),
        interp_method=mode,
        align_corners=corners,
        align_mode=align,
    )


def pad3d(x, paddings, mode, value=0.0, layout="NCDHW"):
    if not LEGACY:
        return _C_ops.pad3d(x, paddings, mode, value, layout)
    tensor, listed = (None, paddings) if isinstance(paddings, list) else (paddings, [0] * 6)
    attrs = {"paddings": listed, "mode": mode, "value": value, "data_format": layout}
    return op("pad3d", {"X": x, "Paddings": tensor}, **attrs)


def cross_entropy(x, label, soft=False, softmax=True, ignored=-100, axis=-1):
    return op(
        "softmax_with_cross_entropy" if LEGACY else "cross_entropy_with_softmax",
        {"Logits": x, "Label": label},
        "Softmax Loss",
        soft_label=soft,
        use_softmax=softmax,
        numeric_stable_mode=True,
        ignore_index=ignored,
        axis=axis,
    )


def data_norm(x, statistics, affine=(None, None), slot=-1):
    slots = "BatchSize", "BatchSum", "BatchSquareSum", "scale_w", "bias"
    inputs = {"X": x} | dict(zip(slots, [*statistics, *affine], strict=True))
    enabled = affine[0] is not None
    return op("data_norm", inputs, "Y Means Scales", slot_dim=slot, enable_scale_and_shift=enabled)[
        0
    ]
