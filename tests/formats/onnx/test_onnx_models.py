"""What ONNX's node tests leave out, against ONNX Runtime: old opsets, control flow, patterns."""

import numpy as np
import onnx
import onnxruntime
import pytest

import outboard
from onnx_models import save
from outboard.program import graph_of
from recordings import assert_agrees

onnxruntime.disable_telemetry_events()

IMAGE = "g (float[n, 2, h, w] x) => (float[?, ?, ?, ?] y)"
ROWS = "g (float[n, 6] x) => (float[?, ?] y)"
# By name: the opset, and the graph.
MODELS = {
    "attributes of opset 7": (
        7,
        """g (float[n, 2, h, w] x) => (float[?, ?, ?, ?] y, int64[?, ?, ?, ?] i) {
        a = Slice <starts = [1], ends = [-1], axes = [3]> (x)
        b = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (a)
        c = Clip <min = -0.5> (b)
        d, e = Split <axis = 1, split = [1, 1]> (c)
        f = Upsample <scales = [1.0, 1.0, 2.0, 3.0], mode = "linear"> (e)
        g = Softmax <axis = 2> (f)
        y, i = TopK <k = 2> (g) }""",
    ),
    "resize of opset 10": (
        10,
        IMAGE + "<float[4] s = {1, 1, 0.6, 0.5}> { y = Resize (x, s) }",
    ),
    "resized bytes": (
        17,
        """g (float[n, 2, h, w] x) => (uint8[?, ?, ?, ?] y)
        <float[4] s = {1, 1, 2, 2}, float k = {40}> {
        a = Abs (x)  b = Mul (a, k)  c = Cast <to = 2> (b)
        y = Resize <mode = "linear"> (c, , s) }""",
    ),
    "pooling that rounds up": (
        19,
        """g (float[n, 2, h, w] x) =>
        (float[?, ?, ?, ?] y, float[?, ?, ?, ?] z, int64[?, ?, ?, ?] i) {
        y = AveragePool <kernel_shape = [3, 3], strides = [3, 2], dilations = [2, 1],
            pads = [0, 1, 0, 1], ceil_mode = 1, count_include_pad = 1> (x)
        z, i = MaxPool <kernel_shape = [2, 3], strides = [2, 3], dilations = [2, 1],
            ceil_mode = 1> (x) }""",
    ),
    "one spatial axis": (
        17,
        """g (float[n, 2, w] x) => (float[?, ?, ?] y) <float[2, 2, 3] w =
        {1, 2, 3, 4, 5, 6, -1, -2, -3, 0, 1, 2}> {
        a = Conv <strides = [2], auto_pad = "SAME_LOWER"> (x, w)
        y = ConvTranspose <strides = [2], pads = [1, 0], output_padding = [1]> (a, w) }""",
    ),
    "spectrum and back": (
        17,
        """g (float[n, w, 1] x) => (float[?, ?, ?] y) {
        a = DFT (x)  b = Mul (a, a)  y = DFT <inverse = 1> (b) }""",
    ),
    "branches that share names": (
        17,
        ROWS
        + """<float zero = {0}> {
        total = ReduceSum <keepdims = 0> (x)  positive = Greater (total, zero)
        y = If (positive) <
            then_branch = a () => (float[?, ?] t) <float k = {2}> { t = Mul (x, k) },
            else_branch = b () => (float[?, ?] t) <float k = {3}> {
                u = Concat <axis = 0> (x, x)  t = Add (u, k) }> }""",
    ),
    "a loop that swaps, scans and stops early": (
        17,
        """g (float[n, 6] x) => (float[?, ?] y, float[?, ?] z, float[?, ?, ?] all, int64[?] trips)
        <int64 most = {9}, bool go = {1}, float bar = {20}> {
        y, z, all, trips = Loop (most, go, x, x) <body = b (int64 i, bool c, float[?, ?] p,
            float[?, ?] q) => (bool more, float[?, ?] p2, float[?, ?] sum, float[?, ?] s, int64 j) {
            sum = Add (p, q)  top = ReduceMax <keepdims = 0> (sum)  more = Less (top, bar)
            p2 = Identity (q)  s = Identity (p)  j = Identity (i) }> }""",
    ),
    "sequences": (
        17,
        """g (float[n, 6] x) => (float[?, ?] y, float[?, ?] z, int64 count)
        <int64 three = {3}, int64 back = {-1}> {
        none = SequenceEmpty ()
        some = Loop (three, , none) <body = b (int64 i, bool c, seq(float[?, ?]) s) =>
            (bool d, seq(float[?, ?]) t) {
            d = Identity (c)  k = Cast <to = 1> (i)  e = Add (x, k)  t = SequenceInsert (s, e) }>
        tall = Concat <axis = 0> (x, x)  more = SequenceInsert (some, tall, back)
        y = ConcatFromSequence <axis = 0> (more)  count = SequenceLength (more)
        pair = SequenceConstruct (x, tall)  z = SequenceAt (pair, back) }""",
    ),
    "a quantised product": (
        13,
        ROWS
        + """<float s = {0.05}, int8 z = {3}, float[2] t = {0.5, 0.25},
        int8[6, 2] w = {1, 2, 3, 4, 5, 6, -1, -2, -3, -128, 127, 2}> {
        q = QuantizeLinear (x, s, z)  a = DequantizeLinear (q, s, z)
        b = DequantizeLinear <axis = 1> (w, t)  y = MatMul (a, b) }""",
    ),
}
NUMBERS = """<float half = {0.5}, float one = {1}, float two = {2}, float three = {3},
    float six = {6}, float zero = {0}, float root = {1.4142135}, float near = {1.41},
    float cubic = {0.044715}, float slope = {0.7978846}, float tiny = {0.00001}>"""
ERF = "a = Div (x, {})  b = Erf (a)  c = Add (b, one)"
NORM = """m = ReduceMean <axes = [{}]> (x)  c = Sub (x, m)  p = Pow (c, two)
    v = ReduceMean <axes = [1]> (p)  e = Add (v, tiny)  s = Sqrt (e)  y = Div (c, s)"""
# The pieces, and what is computed once they are recognised, or are rightly left alone.
PATTERNS = [
    (ERF.format("root") + " d = Mul (x, c)  y = Mul (d, half)", "gelu"),
    (ERF.format("root") + " d = Mul (half, x)  y = Mul (d, c)", "gelu"),
    (ERF.format("root") + " d = Mul (c, half)  y = Mul (d, x)", "gelu"),
    (ERF.format("root") + " y = Mul (x, c)", "gelu multiply"),
    (ERF.format("near") + " y = Mul (x, c)", "divide erf add multiply"),
    (ERF.format("root") + " y = Mul (a, b)", "divide erf multiply"),
    (
        """a = Pow (x, three)  b = Mul (a, cubic)  c = Add (x, b)  d = Mul (c, slope)  e = Tanh (d)
        f = Add (one, e)  g = Mul (x, half)  y = Mul (g, f)""",
        "gelu",
    ),
    (NORM.format(-1), "normalize"),
    (NORM.format(0), "reduce cast divide subtract multiply reduce divide add sqrt divide"),
    (
        "a = Add (x, three)  b = Clip (a, zero, six)  c = Mul (x, b)  y = Div (c, six)",
        "multiply add maximum minimum multiply",
    ),
]


def check(path, program, run):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, rng = onnxruntime.InferenceSession(path, options), np.random.default_rng(0)
    for size, shift in (7, 0.5), (10, -0.5):
        shape = [n if isinstance(n, int) else size for n in program.inputs[0].shape]
        feeds = {"x": rng.normal(shift, 1, shape).astype(np.float32)}
        for got, wanted in zip(run(feeds), session.run(None, feeds), strict=True):
            assert_agrees(got, wanted)


@pytest.mark.parametrize(
    "engine", ["interpret", pytest.param("compile", marks=pytest.mark.integration)]
)
@pytest.mark.parametrize("name", MODELS)
def test_model(name, engine, tmp_path):
    program = outboard.load(path := save(tmp_path, MODELS[name][1], MODELS[name][0]))
    if engine == "compile":
        check(path, program, outboard.compile(path).run)
    else:
        check(path, program, lambda feeds: outboard.interpret(program, feeds))


@pytest.mark.parametrize(("pieces", "work"), PATTERNS)
def test_layers_in_pieces(pieces, work, tmp_path):
    program = outboard.load(path := save(tmp_path, f"{ROWS} {NUMBERS} {{ {pieces} }}"))
    names = (node.primitive.name for node in graph_of(program).nodes)
    free = ("constant", "sizes", "broadcast", "reshape", "guard")
    assert " ".join(name for name in names if name not in free) == work
    check(path, program, lambda feeds: outboard.interpret(program, feeds))


def test_sizes_stay_known_beside_those_from_data(tmp_path):
    text = """g (float[n, 6] x, int32[1] k) => (float[?, ?, ?] y) <int32[2] rest = {-1, 3}> {
        both = Concat <axis = 0> (k, rest)  shape = Cast <to = 7> (both)
        y = Reshape (x, shape) }"""
    program = outboard.load(save(tmp_path, text))
    assert program.outputs[0].shape[2] == 3
    assert outboard.interpret(program, {"x": np.ones((4, 6)), "k": [2]})[0].shape == (2, 4, 3)


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomUniform <shape = [4000], low = 1.0, high = 3.0{}> ()", 2, 3**-0.5),
        ("RandomUniformLike <high = 6.0{}> (x)", 3, 3**0.5),
        ("RandomNormal <shape = [4000], mean = 1.0, scale = 2.0{}> ()", 1, 2),
        ("RandomNormalLike <mean = -1.0{}> (x)", -1, 1),
    ],
)
@pytest.mark.parametrize("seed", ["", ", seed = 7.5"])
def test_draws(node, mean, deviation, seed, tmp_path):
    text = f"g (float[n] x) => (float[?] y) {{ y = {node.format(seed)} }}"
    program = outboard.load(save(tmp_path, text))
    a, b = (outboard.interpret(program, {"x": np.ones(4000)}, seed=n)[0] for n in (1, 2))
    assert np.allclose([a.mean(), a.std()], [mean, deviation], atol=0.1)
    assert np.array_equal(a, b) == bool(seed)


def test_weights_have_names_and_derivatives(tmp_path):
    model = onnx.load(path := save(tmp_path, ROWS + "{ y = MatMul (x, w) }"))
    weight = np.arange(12, dtype=np.float32).reshape(6, 2)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, path)
    program = outboard.load(path)
    assert list(program.weights) == ["w"]
    (slope,) = outboard.interpret(outboard.grad(program, wrt="x"), {"x": np.ones((1, 6))})
    assert slope.tolist() == [weight.sum(1).tolist()]
