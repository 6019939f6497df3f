"""Each layer becomes the operator that an ONNX user would write, and gives the same numbers."""

import itertools

import numpy as np
import pytest

import outboard
from graphs import normal, spec
from onnx_runs import assert_export_agrees, check, operators, traced
from outboard import ops, prims

RNG = np.random.default_rng(0)
IMAGE, FILTERS, MATRIX = normal(RNG, 2, 4, 6, 8), normal(RNG, 4, 4, 3, 3), normal(RNG, 192, 4)
A, B, ROW = normal(RNG, 4), normal(RNG, 4), normal(RNG, 8)


def conv_and_norm(x):
    norm = {"running_mean": A, "running_var": B**2, "weight": B, "bias": A}
    return ops.relu(ops.batch_norm(ops.conv2d(x, FILTERS, A, padding=1), **norm))


def channels_last(x):
    x = ops.conv2d(ops.transpose(x, [0, 2, 3, 1]), FILTERS, A, padding=1, data_format="NHWC")
    return ops.transpose(ops.conv2d(ops.relu(x), FILTERS, B, data_format="NHWC"), [0, 3, 1, 2])


LAYERS = {
    "Conv Relu": conv_and_norm,
    "Conv Relu Conv": channels_last,
    "Conv": lambda x: ops.conv2d(x, FILTERS, A, stride=2, padding_algorithm="SAME"),
    "ConvTranspose": lambda x: ops.conv2d_transpose(x, FILTERS, A, 2, 1, output_padding=1),
    "Conv HardSigmoid": lambda x: ops.hardsigmoid(ops.conv2d(x, FILTERS)),
    "HardSwish": ops.hardswish,
    "Clip": ops.relu6,
    "LeakyRelu": ops.leaky_relu,
    "PRelu": lambda x: ops.prelu(x, A, mode="channel"),
    "Elu": ops.elu,
    "Sigmoid Mul": ops.silu,
    "Div Erf Add Mul Mul": ops.gelu,
    "Softmax MatMul": lambda x: ops.softmax(x) @ np.ones((x.shape[-1], 2), "f"),
    "MaxPool": lambda x: ops.pool2d(x, 3, 2, 1),
    "AveragePool": lambda x: ops.pool2d(x, 3, 2, 1, "avg"),
    "AveragePool Relu": lambda x: ops.relu(ops.pool2d(x, 3, 2, 1, "avg", exclusive=False)),
    "Conv GlobalAveragePool Mul": lambda x: (
        x * ops.pool2d(ops.conv2d(x, FILTERS, padding=1), 1, pooling_type="avg", adaptive=True)
    ),
    "ReduceMean": lambda x: ops.mean(x, [1]),
    "LayerNormalization": lambda x: ops.layer_norm(ops.reshape(x, [0, 0, 0, 8]), ROW, -ROW),
    "InstanceNormalization": lambda x: ops.instance_norm(x, A, B),
    "Resize": lambda x: ops.nearest_interp(x, scale_factor=3.0),
    "Resize Relu": lambda x: ops.relu(ops.bilinear_interp(x, scale_factor=0.5)),
    "Slice": lambda x: ops.slice(x, [2], [1], [-2]),
    "Gather": lambda x: ops.gather(x, np.array([-1, 0]), 1),
    "Unsqueeze Pad": lambda x: ops.pad3d(ops.unsqueeze(x, [2]), [1, 2, 0, 0, 0, 0], "reflect"),
}


@pytest.mark.parametrize("expected", LAYERS)
def test_layer_needs_no_other_nodes(expected):
    model = check(LAYERS[expected], IMAGE, varying=[0, 2])
    assert [node.op_type for node in model.graph.node] == expected.split()


def test_linear_layer_is_gemm():
    model = check(lambda x: ops.flatten(x, 1) @ MATRIX + A, IMAGE, varying=[0])
    assert operators(model) == {"Reshape": 1, "Gemm": 1}


def test_top_k_does_not_sort_everything():
    model = check(lambda x: ops.topk(x, 2, axis=1), IMAGE, varying=[0])
    (top,) = (node for node in model.graph.node if node.op_type == "TopK")
    assert top.input[1] == "int64(2)"
    assert operators(model).keys() == {"IsNaN", "Min", "Where", "TopK", "GatherElements"}


def test_nonzero():
    assert "NonZero" in operators(check(lambda x: ops.nonzero(x > 0), IMAGE, varying=True))


def recurrent_network(rng, mode, directions, layers, has_lengths):
    gates, states = {"LSTM": (12, 2), "GRU": (9, 1)}.get(mode, (3, 1))
    widths = [2 if index < directions else 3 * directions for index in range(layers * directions)]
    weights = [normal(rng, gates, n) for width in widths for n in (width, 3)]
    weights += [normal(rng, gates) for _ in weights]

    def network(x, state, lengths):
        lengths = lengths if has_lengths else None
        first = [state, state * 0.5][:states]
        out, last = ops.rnn(x, first, weights, lengths, mode, layers, directions == 2)
        return [out, *last]

    state = spec("state", layers * directions, "batch", 3)
    specs = [spec("x", "time", "batch", 2), state, spec("lengths", "batch", dtype="int64")]
    return outboard.trace(network, specs)


@pytest.mark.parametrize("mode", ["LSTM", "GRU", "RNN_TANH", "RNN_RELU"])
@pytest.mark.parametrize(("directions", "layers", "has_lengths"), [(1, 1, False), (2, 2, True)])
def test_recurrent_layers(mode, directions, layers, has_lengths):
    rng = np.random.default_rng(0)
    program = recurrent_network(rng, mode, directions, layers, has_lengths)
    feeds = [
        (
            normal(rng, steps, len(lengths), 2),
            normal(rng, layers * directions, len(lengths), 3),
            np.array(lengths, "int64"),
        )
        for steps, lengths in ((4, [4, 0, 2]), (0, [0]), (2, []))
    ]
    found = operators(assert_export_agrees(program, *feeds))
    assert (found[mode.partition("_")[0]], found["Loop"]) == (layers, 0)


def test_recurrent_layer_inside_a_branch():
    rng = np.random.default_rng(0)
    weights = [normal(rng, *shape) for shape in ((9, 2), (9, 3), (9,), (9,))]

    def network(x, state):
        def gru():
            return [ops.rnn(x, [state], weights, mode="GRU")[0]]

        return prims.cond(ops.sum(x) > 0, gru, lambda: [state])

    x, state = np.abs(normal(rng, 4, 2, 2)), normal(rng, 1, 2, 3)
    model = assert_export_agrees(traced(network, x, state), (x, state), (-x, state))
    (branch,) = (node for node in model.graph.node if node.op_type == "If")
    assert "GRU" in [node.op_type for arm in branch.attribute for node in arm.g.node]


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(mode, padding):
    rng = np.random.default_rng(0)

    def both(x, grid):
        return [ops.grid_sample(x, grid, mode, padding, corners) for corners in (False, True)]

    # Eighths fall on ties and on the borders.
    grid = (rng.integers(-28, 29, (2, 9, 9, 2)) / 8).astype("float32")
    images = [normal(rng, 2, 3, *sizes) for sizes in ((4, 5), (1, 2), (8, 3))]
    program = outboard.trace(both, [spec("x", 2, 3, None, None), spec("grid", *grid.shape)])
    model = assert_export_agrees(
        program, *((x, grid) for x in images), opset=17 if padding == "zeros" else 20
    )
    assert operators(model)["GridSample"] == (
        0 if (mode, padding) == ("nearest", "reflection") else 2
    )


@pytest.mark.parametrize(("samples", "aligned"), [(-1, False), (-1, True), (2, False), (2, True)])
def test_roi_align(samples, aligned):
    boxes = [[0, 1, 9, 7], [3, 3, 3, 8], [5, 5, 2, 9], [-6, -3, 30, 9], [2, 2, 2.5, 2.5]]

    def layer(x, boxes, counts):
        return ops.roi_align(x, boxes, counts, 2, 3, 0.5, samples, aligned)

    model = check(layer, IMAGE, np.array(boxes, "float32"), np.array([2, 3], "int32"), varying=[0])
    assert operators(model)["RoiAlign"] == 1


@pytest.mark.parametrize("seed", range(20))
def test_average_pooling(seed):
    rng = np.random.default_rng(seed)
    window, stride = rng.integers(1, 5, 2).tolist(), rng.integers(1, 4, 2).tolist()
    padding, (ceil, exclusive, last, same) = (
        rng.integers(0, 2, 4).tolist(),
        rng.random(4) < [0.5, 0.7, 0.2, 0.2],
    )

    def layer(x):
        return ops.pool2d(
            x,
            window,
            stride,
            padding,
            "avg",
            bool(ceil),
            bool(exclusive),
            data_format="NHWC" if last else "NCHW",
            padding_algorithm="SAME" if same else "EXPLICIT",
        )

    check(layer, normal(rng, 2, 5, 6, 7), varying=seed % 2 == 0)


def test_python_slices():
    def cuts(x, bounds):
        start, stop = prims.to_sizes(bounds)
        return [ops.strided_slice(x, [0], [start], [stop], [step]) for step in (1, 2, -2)]

    program = outboard.trace(cuts, [spec("x", None), spec("bounds", 2, dtype="int64")])
    grid = itertools.product([0, 4], *[[-9, -4, -1, 0, 1, 4, 9]] * 2)
    assert_export_agrees(program, *((np.arange(n, dtype="float32"), ends) for n, *ends in grid))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_derivatives(dtype):
    def network(x, filters):
        hidden = ops.gelu(ops.conv2d(x, filters, stride=2, padding=1))
        hidden = ops.pool2d(ops.bilinear_interp(hidden, scale_factor=2.0), 2)
        return ops.softmax(ops.pool2d(hidden, 2, 1, 1, "avg")) ** 2

    x, filters = IMAGE.astype(dtype), FILTERS.astype(dtype) / 4
    program = outboard.trace(
        network,
        [spec("x", None, 4, None, None, dtype=dtype), spec("w", *filters.shape, dtype=dtype)],
    )
    assert_export_agrees(
        outboard.grad(program, ["x", "w"]), (x, filters), (x[:1, :, 1:, 3:], filters)
    )


@pytest.mark.parametrize(
    ("window", "stride", "padding"), [(2, 2, 0), (3, 2, 0), (5, 3, 1), (4, 5, 0)]
)
def test_a_maximum_over_sizes_that_may_be_short_needs_no_pad(window, stride, padding):
    def network(x):
        return ops.pool2d(x, [window] * 2, [stride] * 2, [padding] * 2, pooling_type="max")

    rng, least = np.random.default_rng(0), max(window - 2 * padding - stride + 1, 1)
    feeds = [[normal(rng, 1, 2, n, 2 * least + 7 - n)] for n in range(least, least + 8)]
    program = outboard.trace(network, [spec("x", None, 2, None, None)])
    assert "Pad" not in operators(assert_export_agrees(program, *feeds))
