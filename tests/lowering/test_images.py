"""Image operators: refusals, and what Paddle cannot record."""

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec, ops
from recordings import ENGINES, assert_agrees

IMAGE = np.random.default_rng(0).uniform(-2, 2, (2, 4, 5, 6)).astype("float32")
FILTERS = np.ones((4, 4, 3, 3), "float32")
BOX = np.array([[0, 0, 3, 3]], "float32")


def traced(function, shape=(None, 4, None, None)):
    return outboard.trace(function, [TensorSpec("x", "float32", shape)])


def run(engine, function, x=IMAGE):
    return ENGINES[engine](traced(function))({"x": x})


@pytest.mark.parametrize("engine", ENGINES)
def test_pad2d_pads_as_numpy_does(engine):
    modes, layouts = ("constant", "reflect", "edge"), {"NCHW": 2, "NHWC": 1}
    variants = [(mode, layout) for mode in modes for layout in layouts]
    outputs = run(engine, lambda x: [ops.pad2d(x, [1, 2, 0, 3], m, 0.0, f) for m, f in variants])
    for got, (mode, layout) in zip(outputs, variants, strict=True):
        widths = [(0, 0), (0, 0)]
        widths[layouts[layout] : layouts[layout]] = [(1, 2), (0, 3)]
        assert_agrees(got, np.pad(IMAGE, widths, mode))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("convolve", [ops.conv2d, ops.conv2d_transpose])
def test_a_bias_is_added_to_each_channel(engine, convolve):
    bias = np.arange(4, dtype="float32")
    plain, biased = run(engine, lambda x: [convolve(x, FILTERS), convolve(x, FILTERS, bias)])
    assert_agrees(biased, plain + bias[:, None, None])


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_batch_gives_empty_results(engine):
    def layers(x):
        return [
            ops.conv2d(x, FILTERS),
            ops.pool2d(x, 2),
            ops.pool2d(x, 2, pooling_type="avg", adaptive=True),
            ops.bilinear_interp(x, scale_factor=2.0),
            ops.group_norm(x, num_groups=2),
        ]

    shapes = [out.shape for out in run(engine, layers, IMAGE[:0])]
    assert shapes == [(0, 4, 3, 4), (0, 4, 2, 3), (0, 4, 2, 2), (0, 4, 10, 12), (0, 4, 5, 6)]


@pytest.mark.parametrize("engine", ENGINES)
def test_roi_align_takes_no_boxes(engine):
    (out,) = run(engine, lambda x: ops.roi_align(x, BOX[:0], np.zeros(2, "int32"), 2, 3))
    assert out.shape == (0, 4, 2, 3)


def test_sizes_stay_plain():
    def layers(x):
        halved = ops.conv2d(x, FILTERS, stride=2, padding=1)
        return [
            halved,
            ops.conv2d(x, FILTERS, stride=2, padding_algorithm="SAME"),
            ops.pool2d(x, 3, 2, 1),
            ops.pool2d(x, 2, ceil_mode=True),
            ops.nearest_interp(ops.nearest_interp(halved, scale_factor=2.0), scale_factor=0.5),
        ]

    assert len({out.shape for out in traced(layers).outputs}) == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.conv2d(x, FILTERS[:, :3]), "channel count is 4, but must be 3"),
        (lambda x: ops.conv2d(x, FILTERS, stride=0), "must be positive"),
        (lambda x: ops.conv2d(x, FILTERS, padding=[1, 2, 3]), "`padding` has 3 values"),
        (lambda x: ops.conv3d(x, FILTERS), "must have rank 5"),
        (lambda x: ops.conv2d_transpose(x, FILTERS, output_size=9), "must be from 7 to 7"),
        (lambda x: ops.pool2d(x, 2, adaptive=True), "no adaptive maximum"),
        (lambda x: ops.pool2d(x, 0, 1), "must be positive"),
        (lambda x: ops.group_norm(x, num_groups=3), "must be a multiple of 3"),
        (lambda x: ops.local_response_norm(x, 2), "positive and odd"),
        (lambda x: ops.bilinear_interp(x), "it has no size"),
        (lambda x: ops.pad(x, [1, 1]), "must have 8"),
        (lambda x: ops.temporal_shift(x, 2, 0.6), "from 0 to 0.5"),
        (lambda x: ops.roi_align(x, BOX), "the batch must be one image"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(OutboardError, match=message):
        traced(function, IMAGE.shape)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.pool2d(x, 7, 2), "size 5 is too short for a window of 7"),
        (lambda x: ops.pad2d(x, [5, 0, 0, 0], "reflect"), "too short to reflect 5"),
        (lambda x: ops.nearest_interp(x, scale_factor=0.1), "cannot be resized from 5 to 0"),
        (lambda x: ops.pixel_unshuffle(x, 2), "is 5, but must be a multiple of 2"),
    ],
)
def test_sizes_are_checked_on_each_run(engine, function, message):
    with pytest.raises(OutboardError, match=message):
        run(engine, function)


@pytest.mark.parametrize("seed", range(16))
def test_filters_of_varying_sizes_act_as_fixed_ones_do(seed):
    rng = np.random.default_rng(seed)
    groups, layout = int(rng.integers(1, 3)), str(rng.choice(["NCHW", "NHWC"]))
    inputs, outputs = rng.integers(1, 4, 2)
    options = {name: rng.integers(1, 3, 2).tolist() for name in ("stride", "dilation")}
    options |= {"padding": rng.integers(0, 2, 4).tolist(), "groups": groups, "data_format": layout}
    function = ops.conv2d if seed % 2 else ops.conv2d_transpose
    channels = (outputs * groups, inputs) if seed % 2 else (inputs * groups, outputs)
    x = rng.normal(size=(2, inputs * groups, 7, 8)).astype("f")
    feeds = {
        "x": x if layout == "NCHW" else np.moveaxis(x, 1, -1),
        "w": rng.normal(size=(*channels, *rng.integers(1, 4, 2))).astype("f"),
    }

    def run(x_shape, w_shape):
        specs = [TensorSpec("x", "float32", x_shape), TensorSpec("w", "float32", w_shape)]
        program = outboard.trace(lambda x, w: function(x, w, **options), specs)
        return outboard.interpret(program, feeds)[0]

    varying = run([None] * 4, [None, None, *feeds["w"].shape[2:]])
    np.testing.assert_allclose(varying, run(feeds["x"].shape, feeds["w"].shape), atol=1e-5)


def test_a_long_size_is_named_after_the_first_output_that_has_it():
    def shrink(x):
        for step in range(2, 8):
            x = x[1:-1:step]
        return {"y": x, "z": -x}

    y, z = outboard.trace(shrink, [TensorSpec("x", "float32", [None])]).outputs
    assert y.shape == z.shape == ("y:0",)


def test_a_long_power_iteration_finds_the_largest_singular_value():
    rng = np.random.default_rng(0)
    w, u, v = (rng.normal(size=shape) for shape in ((5, 7), 5, 7))
    program = outboard.trace(
        lambda w: ops.spectral_norm(w, u, v, power_iters=200), [TensorSpec("w", "float64", w.shape)]
    )
    assert_agrees(outboard.interpret(program, {"w": w})[0], w / np.linalg.norm(w, 2))
