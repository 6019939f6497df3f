"""`to_relax` gives a module of high-level operators that stock TVM builds."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tvm

import outboard
from outboard import OutboardError, TensorSpec, ops, passes, prims
from outboard.export.relax.legalize import legalize
from outboard.ir import Primitive
from outboard.program import graph_of
from outboard.store.portable.vocabulary import BINARY_FUNCTIONS
from paddle_samples import noisy_branch
from recordings import assert_agrees, check_case, relax_runner, unpack

ROOT = Path(__file__).parents[3]
CASES = [
    "core.cast.pir",
    "core.conv2d_same_nchw.pir",
    "core.conv2d_transpose_output_padding_nhwc.pir",
    "core.gelu.pir",
    "core.sigmoid.pir",
    "flow.array_stack.pir",
    "flow.if_shapes_differ.pir",
    "flow.while_grows.pir",
    "images.lone_sample.pir",
    "flow.while_with_if.pir",
    "index.argmax.pir",
    "index.gather_nd.pir",
    "index.nonzero.pir",
    "index.strided_slice.pir",
    "index.topk.pir",
    "nn.avg_pool2d.pir",
    "nn.bilinear.pir",
    "nn.layer_norm.pir",
    "nn.matmul.pir",
    "nn.max_pool2d.pir",
    "nn.nearest.pir",
    "nn.pad.pir",
    "nn.softmax.pir",
    "shape.uniform.pir",
    "rnn.lstm.pir",
    "shape.transpose.pir",
]
EDGES = np.array([np.nan, -np.inf, np.inf, 0, 1e-9, -1e-5, 0.24, 0.26, -2.5, 3e9, -1e30], "float32")


def traced(function, **feeds):
    """A program over the feeds' dtypes and ranks, in which every size varies."""
    specs = [TensorSpec(name, x.dtype, [None] * x.ndim) for name, x in feeds.items()]
    return outboard.trace(function, specs)


def assert_as_interpreted(function, rtol=2e-6, atol=0, **feeds):
    program = traced(function, **feeds)
    results = zip(relax_runner(program)(feeds), outboard.interpret(program, feeds), strict=True)
    for index, (got, expected) in enumerate(results):
        np.testing.assert_allclose(got, expected, rtol, atol, err_msg=f"out{index}", strict=True)


def called(module):
    return set(re.findall(r"= R\.([\w.]+)\(", module.script()))


@pytest.mark.parametrize("name", CASES)
def test_recorded_case(name, tmp_path):
    check_case(unpack(name, tmp_path), "relax")


def test_the_cases_cover_every_primitive(tmp_path):
    graphs = [graph_of(outboard.load(unpack(name, tmp_path) / "model")) for name in CASES]
    used = {type(node.primitive) for graph in graphs for node in passes.simplify(graph).walk()}
    kept = {type(node.primitive) for graph in graphs for node in legalize(graph).walk()}
    exported = (getattr(prims, name) for name in prims.__all__)
    kinds = {kind for kind in exported if isinstance(kind, type) and issubclass(kind, Primitive)}
    abstract = {prims.Composite, prims.Control, prims.Elementwise, prims.Windowed}
    decomposed = {prims.Solve, prims.Factorize, prims.Fourier}
    # Weights become constants, and custom operators are refused.
    assert kinds - abstract - decomposed - (used & kept) == {prims.Weight, prims.CustomCall}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_functions_at_their_edges(dtype):
    def functions(x, y):
        return [
            prims.apply(name, *((x, y) if name in BINARY_FUNCTIONS else (x,)))
            for name, function in prims.elementwise.FUNCTIONS.items()
            if "f" in function.kinds
        ] + [x * 0, x / 0, prims.clip(x, 0, 6), *(prims.cast(x, np.dtype(t)) for t in "?ilB")]

    x, y = (grid.ravel().astype(dtype) for grid in np.meshgrid(EDGES, EDGES))
    assert_as_interpreted(
        lambda x, y: functions(x, prims.conform(y, x.shape)),
        rtol=16 * np.finfo(dtype).eps,
        x=x,
        y=y,
    )


def test_integer_division_never_traps():
    x, y = np.array([[7, -7, 7, -7, -(2**31)], [2, 2, -2, -2, -1]], "int32")
    names = "divide", "floor_divide", "modulo"
    assert_as_interpreted(lambda x, y: [prims.apply(name, x, y) for name in names], x=x, y=y)


def test_searches_with_nan_and_infinity():
    def searches(x):
        extremes = "maximum", "minimum"
        return [
            *(prims.reduce(combiner, x, [1]) for combiner in extremes),
            *(prims.accumulate(combiner, x, 1) for combiner in extremes),
            *(prims.arg_extreme(combiner, x, 1) for combiner in extremes),
            *(prims.scatter(combiner, x, x[::-1], prims.iota(x.shape[0])) for combiner in extremes),
            *(prims.argsort(x, descending=down) for down in (False, True)),
        ]

    rows = [[1, np.inf, np.nan, 1, np.nan], [-np.inf] * 5, [np.inf] * 5, [2, 0, 2, -1, -1]]
    assert_as_interpreted(searches, x=np.array(rows, "float32"))


def test_scans_and_sums_of_an_empty_axis():
    def scans(x):
        return [x @ prims.transpose(x, (1, 0))] + [
            combine(combiner, x, axis)
            for combine, axis in ((prims.accumulate, 1), (prims.reduce, [1]))
            for combiner in ("add", "multiply", "maximum")
        ]

    assert_as_interpreted(scans, x=np.zeros((64, 0), "float32"))


def test_sums_and_norms_keep_their_digits():
    noise = np.random.default_rng(0).standard_normal((1, 1 << 20), "float32")
    assert_as_interpreted(lambda x: prims.reduce("add", x, [1]), x=noise + 100)
    x = noise.reshape(-1, 64)[:4] + 1000
    assert_as_interpreted(lambda x: prims.normalize(x, [1], 1e-5), atol=1e-3, x=x)


@pytest.mark.parametrize("channels_last", [False, True])
def test_windows_that_relax_has_no_attributes_for(channels_last):
    x = np.random.default_rng(0).standard_normal((2, 2, 7), "float32")
    filters = np.arange(12, dtype="float32").reshape(4, 1, 3)

    def windows(x):
        def conv(stride, gap, *padding):
            layout = {"groups": 2, "spacing": [gap], "channels_last": channels_last}
            weights = prims.constant(filters)
            return prims.conv(
                x, weights, strides=[stride], padding=[padding], dilations=[2], **layout
            )

        x = prims.move_axis(x, 1, -1) if channels_last else x
        return [conv(2, 1, -1, x.shape[0]), conv(1, 2, 6, -1), conv(1, 3, 1, 5), conv(2, 3, 1, 0)]

    assert_as_interpreted(windows, atol=1e-5, x=x)


def test_a_long_loop_keeps_the_stack_shallow():
    def total(count):
        return prims.repeat(count, [count * 0], lambda index, total: [total + index])

    count = np.array(100_000)
    assert relax_runner(traced(total, count=count))({"count": count}) == [sum(range(count))]


def test_unseeded_draws_differ():
    program = traced(lambda x: [ops.uniform([8]), ops.uniform([8])], x=EDGES)
    run = relax_runner(program)
    draws = run({"x": EDGES}) + run({"x": EDGES})
    assert len({draw.tobytes() for draw in draws}) == 4
    assert np.abs(draws).max() <= 1


def test_bad_inputs_fail_at_run_time():
    def function(x, read, write, divisor):
        written = prims.scatter("set", x, prims.constant(0, x.dtype), write)
        return prims.gather(x, read), written, prims.apply("divide", x, divisor)

    good = {"x": [4, 6, 8], "read": [2], "write": [0], "divisor": [2]}
    good = {name: np.array(numbers) for name, numbers in good.items()}
    run = relax_runner(traced(function, **good))
    for name, numbers, message in [
        ("read", [3], "out of range"),
        ("read", [-1], "out of range"),
        ("write", [1 << 40], "out of range"),
        ("x", [], "out of range"),
        ("divisor", [0], "divided by zero"),
        ("divisor", [1, 2], "do not broadcast"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            run(good | {name: np.array(numbers, "int64")})
    assert [result.tolist() for result in run(good)] == [[8], [0, 6, 8], [2, 3, 4]]


def network(x):
    filters = np.random.default_rng(0).standard_normal((3, 3, 3, 3), "float32")
    x = ops.pool2d(ops.gelu(ops.conv2d(x, filters, padding=1)), 2)
    x = ops.conv2d_transpose(x, filters, stride=2)
    resize = prims.Resize("linear", "centres", (2, 3), (4, 5), (None, None))
    x = ops.softmax(ops.layer_norm(prims.emit(resize, x)) @ np.eye(5, dtype="float32"))
    return x, prims.gather(x, prims.arg_extreme("maximum", x, 1), axis=3)


def test_operators_are_high_level_and_sizes_symbolic():
    module = outboard.to_relax(outboard.trace(network, [TensorSpec("x", "f4", ["n", 3, "h", "w"])]))
    assert tvm.relax.analysis.check_well_formed(module)
    assert called(module) >= {
        *("nn.conv2d", "nn.gelu", "nn.max_pool2d", "nn.conv2d_transpose", "image.resize2d"),
        *("nn.layer_norm", "matmul", "nn.softmax", "argmax", "take"),
    }
    main = module["main"]
    n, channels, h, w = main.params[0].ty.shape.values
    assert (n.name, channels.value, h.name, w.name) == ("n", 3, "h", "w")
    assert main.ret_ty.fields[0].shape.values[0].same_as(n)
    assert sum(isinstance(block, tvm.relax.DataflowBlock) for block in main.body.blocks) == 1


def test_the_fusing_pipeline_builds_it_too():
    x = np.random.default_rng(1).standard_normal((2, 3, 6, 9), "float32")
    program = outboard.trace(network, [TensorSpec("x", "f4", ["n", 3, "h", "w"])])
    pipeline = tvm.relax.get_default_pipeline(tvm.target.Target("llvm"))
    executable = tvm.compile(outboard.to_relax(program), "llvm", relax_pipeline=pipeline)
    got, _ = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](tvm.runtime.tensor(x))
    assert_agrees(got.numpy(), outboard.interpret(program, {"x": x})[0])


def test_names_stay_text():
    names = ['0"); import os #\n\x1b[2J', "", "for", "a.b", "a_b", "数"]
    specs = [TensorSpec(name, "float32", [f"{name}{{}}"]) for name in names]
    program = outboard.trace(lambda *xs: sum(xs[1:], xs[0]), specs)
    assert re.fullmatch(r"[ -~\n]*", outboard.to_relax(program).script())
    (total,) = relax_runner(program)(dict.fromkeys(names, np.ones(2, "float32")))
    assert total.tolist() == [6, 6]


def test_a_path_is_refused():
    with pytest.raises(OutboardError, match=r"outboard\.load"):
        outboard.to_relax("model")


def test_tvm_is_imported_on_demand():
    script = "import sys, outboard; sys.exit('tvm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_documented_example(monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/relax.md").read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)
    exec(example, scope := {})
    program = scope["program"]
    (expected,) = outboard.interpret(program, {program.inputs[0].name: scope["images"]})
    assert_agrees(scope["scores"], expected)


def test_a_branch_and_its_derivative_share_their_draws():
    slope, value = relax_runner(noisy_branch())({"x": np.ones(5, "float32")})
    np.testing.assert_array_equal(slope, value)
