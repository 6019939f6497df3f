"""The exported model as a whole: its names, opset, checks and files, and the command."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import outboard
import tiny_model as tiny
from graphs import normal, spec
from onnx_runs import assert_export_agrees, check, operators, runner, traced
from outboard import OutboardError, ops, prims
from outboard.export.onnx import saving
from outboard.program import Program, graph_of
from recordings import check_outputs, unpack

ROOT = Path(__file__).parents[3]
X = np.array([[1, -2, 3], [4, 5, -6]], "float32")


def ports(values):
    return {
        value.name: [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim]
        for value in values
    }


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.write(tmp_path / "net", tiny.pir_files())
    return tmp_path / "net"


def test_inputs_outputs_and_varying_sizes_keep_their_names():
    def network(image, unused):
        return {"twice": ops.concat([image, image], 1), "total": ops.sum(image, [1])}

    program = outboard.trace(network, [spec("图 像", "batch", "width"), spec("unused", 2)])
    model = assert_export_agrees(program, (X, X[:, 0]))
    assert ports(model.graph.input) == {"图 像": ["batch", "width"], "unused": [2]}
    assert ports(model.graph.output) == {"twice": ["batch", "2*width"], "total": ["batch"]}
    assert (model.opset_import[0].version, model.ir_version) == (17, 8)


def test_names_that_clash_get_numbers():
    graph = graph_of(traced(lambda x, y: [-x, -x, y, x + 1, x], X, X))
    program = Program(graph, ["x", "y"], ["out", "out", "y", "x", "out_1"])
    model = assert_export_agrees(program, (X, 2 * X))
    assert list(ports(model.graph.output)) == ["out", "out_2", "y", "x_1", "out_1"]


@pytest.mark.parametrize("name", ["", "\udc80"])
def test_a_name_that_onnx_cannot_hold_is_refused(name):
    with pytest.raises(OutboardError, match="does not allow the name"):
        outboard.to_onnx(outboard.trace(lambda x: -x, [spec(name, 2)]))


def test_nodes_and_weights_are_named_after_the_model(tmp_path):
    tiny.write(tmp_path, tiny.legacy_files())
    graph = outboard.to_onnx(outboard.load(tmp_path)).graph
    assert [node.name for node in graph.node] == ["matmul_v2.1/Gemm", "relu.3/Relu"]
    assert [tensor.name for tensor in graph.initializer] == ["w_2", "matmul_v2.1/C"]


def test_the_same_program_gives_the_same_bytes(tmp_path):
    folder = unpack("flow.while_with_if.pir", tmp_path) / "model"
    first, second = (outboard.to_onnx(outboard.load(folder)).SerializeToString() for _ in range(2))
    assert first == second


def test_a_program_called_in_a_trace_keeps_its_layers(tmp_path):
    case = unpack("rnn.lstm_bidirectional.pir", tmp_path)
    inner = outboard.load(case / "model")
    model = outboard.to_onnx(outboard.trace(inner, inner.inputs))
    assert operators(model)["LSTM"] and not operators(model)["Loop"]
    check_outputs(case, runner(model))


def test_the_opset_rises_only_where_it_must():
    program = traced(ops.bitwise_xor, *[X.astype("int32")] * 2)
    assert outboard.to_onnx(program).opset_import[0].version == 18
    with pytest.raises(OutboardError, match=r"\(bitwise_xor\): opset 17 lacks it. Choose 18"):
        outboard.to_onnx(program, opset=17)
    assert operators(check(ops.gelu, X, opset=20)) == {"Gelu": 1}


@pytest.mark.parametrize("opset", [16, 22, 17.0, "17", True])
def test_other_opsets_are_refused(opset):
    with pytest.raises(OutboardError, match="must be from 17 to 21"):
        outboard.to_onnx(traced(ops.relu, X), opset=opset)


def test_a_check_that_no_operator_makes_stops_the_run():
    def network(x):
        prims.require(x.shape[0] <= 3, "there are {} rows, but 3 at most fit.", x.shape[0])
        return x + 1

    run = runner(assert_export_agrees(traced(network, X, varying=True), [X]))
    with pytest.raises(Exception, match=r"there are x0\.0 rows, but 3 at most fit"):
        run({"x0": np.tile(X, (2, 1))})


def test_a_branch_that_only_checks_is_kept():
    def network(x):
        def strict():
            prims.require(x.shape[0] <= 1, "a positive sum needs a single row.")
            return []

        prims.cond(ops.sum(x) > 0, strict, list)
        return x + 1

    run = runner(assert_export_agrees(traced(network, X, varying=True), [-X], [X[:1]]))
    with pytest.raises(Exception, match="needs a single row"):
        run({"x0": X})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_unseeded_draws_are_fresh_and_independent(dtype):
    def draws(x):
        return [prims.uniform(x.shape, np.dtype(dtype)) for _ in range(2)]

    x = np.zeros(20_000, "float32")
    run = runner(outboard.to_onnx(traced(draws, x, varying=True)))
    samples = np.array([*run({"x0": x}), *run({"x0": x})])
    assert samples.dtype == dtype and samples.min() >= 0 and samples.max() < 1
    np.testing.assert_allclose(samples.mean(1, "float64"), 0.5, atol=0.02)
    np.testing.assert_allclose(np.corrcoef(samples), np.eye(4), atol=0.06)


def test_a_derivative_uses_the_draw_of_its_function():
    program = traced(lambda x: x * ops.uniform(x.shape), X)
    both = outboard.grad(program, "x0", keep_outputs=True)
    first, second = runner(outboard.to_onnx(both))({"x0": np.ones_like(X)})
    np.testing.assert_array_equal(first, second)


def test_a_draw_that_two_regions_share_is_made_once():
    def network(x):
        draw = prims.Uniform(x.shape, x.dtype, 0, stream=5)
        return [
            prims.emit(draw),
            *prims.cond(ops.sum(x) > 0, lambda: [prims.emit(draw)], lambda: [x]),
        ]

    program = traced(network, X)
    first, second = runner(outboard.to_onnx(program))({program.inputs[0].name: np.abs(X)})
    np.testing.assert_array_equal(first, second)


def test_large_weights_go_into_a_second_file(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    first, second, x = normal(rng, 30, 40), normal(rng, 40, 30), normal(rng, 2, 30)
    program, path = (
        traced(lambda x: prims.maximum(x @ first, 0) @ second, x),
        tmp_path / "wide.onnx",
    )
    outboard.to_onnx(program, path)
    assert [file.name for file in tmp_path.iterdir()] == ["wide.onnx"]
    monkeypatch.setattr(saving, "_MOST_BYTES", 9000)
    for _ in range(2):  # The second export must replace the data, not add to it.
        outboard.to_onnx(program, path)
    assert path.stat().st_size < 1000
    assert (tmp_path / "wide.onnx.data").stat().st_size == 2**16 + second.nbytes
    onnx.checker.check_model(path, full_check=True)
    (got,) = onnxruntime.InferenceSession(path).run(None, {"x0": x})
    np.testing.assert_allclose(got, (x @ first).clip(0) @ second, atol=1e-3)


def test_without_onnx_the_error_gives_the_install_command(net, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install 'outboard[onnx]'" in cli("export", net, "--to", "onnx", status=1)


def test_a_path_is_no_program(net):
    with pytest.raises(OutboardError, match=r"Call outboard\.load"):
        outboard.to_onnx(net)


def test_the_command_writes_onnx(net, cli):
    assert cli("export", "net/", "--to", "onnx") == "Saved to net.onnx (opset 17)\n"
    (got,) = runner(onnx.load("net.onnx"))({"x": tiny.X})
    np.testing.assert_allclose(got, tiny.expected(tiny.X))
    told = cli("export", net, "--to", "onnx", "-o", "b.onnx", "-s", "5,2", "--opset", 19, "--json")
    assert told == {"path": "b.onnx", "format": "onnx", "opset": 19}
    assert ports(onnx.load("b.onnx").graph.input) == {"x": [5, 2]}


def test_the_command_writes_for_paddle(net, cli):
    cli("export", net, "--to", "paddle")
    (got,) = outboard.interpret(outboard.load("net.paddle"), {"x": tiny.X})
    np.testing.assert_allclose(got, tiny.expected(tiny.X))


def test_the_command_writes_relax(net, cli):
    import tvm

    cli("export", net, "--to", "relax")
    module = tvm.ir.load_json(Path("net.relax.json").read_text())
    main = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    np.testing.assert_allclose(main(tvm.runtime.tensor(tiny.X)).numpy(), tiny.expected(tiny.X))


@pytest.mark.parametrize("name", ["core.nonfinite.pir", "detect.nms.legacy"])
def test_a_relax_file_holds_the_whole_module(name, cli, tmp_path):
    import tvm
    import tvm_ffi

    folder, path = unpack(name, tmp_path) / "model", tmp_path / "module.json"
    cli("export", folder, "--to", "relax", "-o", path)
    module = outboard.to_relax(outboard.load(folder))
    assert tvm_ffi.structural_equal(tvm.ir.load_json(path.read_text()), module)


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("--to onnx -o net/inference.json", 1, "one of the model's own files"),
        ("--to relax -o net/inference.pdiparams", 1, "one of the model's own files"),
        ("--to paddle -o net", 1, "net"),
        ("--to onnx -o net", 1, "it is a folder"),
        ("--to onnx -o missing/net.onnx", 1, "its folder does not exist"),
        ("--to onnx --opset 9", 1, "must be from 17"),
        ("--to relax --opset 17", 2, "--to onnx only"),
        ("--to tflite", 2, "'onnx', 'relax', 'paddle'"),
    ],
)
def test_the_command_refuses_and_leaves_all_files_alone(net, cli, arguments, status, complaint):
    def files():
        return {path: path.read_bytes() for path in net.parent.rglob("*") if path.is_file()}

    before = files()
    assert complaint in cli("export", "net", *arguments.split(), status=status)
    assert files() == before


def test_the_manual_example_runs(tmp_path, monkeypatch):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/onnx.md").read_text(), re.DOTALL)[1]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    (expected,) = outboard.interpret(names["program"], names["feeds"])
    np.testing.assert_allclose(names["scores"], expected, atol=1e-4)
