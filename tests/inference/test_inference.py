"""`outboard.inference`, called as programs call `paddle.inference`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import pytest

import tiny_model as tiny
from outboard import OutboardError, inference
from outboard.inference import Config, DataType, PredictorPool, create_predictor, engine
from outboard.runtime.threads import check_threads
from tiny_model import X, expected, legacy_files, pir_files, write

FORMATS = pytest.mark.parametrize("files", [legacy_files(), pir_files()], ids=["legacy", "pir"])


def predict(predictor, x):
    (name,), (output,) = predictor.get_input_names(), predictor.get_output_names()
    predictor.get_input_handle(name).copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(output).copy_to_cpu()


def assert_predicts(config):
    np.testing.assert_array_equal(predict(create_predictor(config), X), expected(X))


@pytest.fixture
def config(tmp_path):
    return Config(*(str(write(tmp_path, pir_files()) / name) for name in pir_files()))


@pytest.fixture
def predictor(config):
    return create_predictor(config)


@FORMATS
def test_each_way_to_name_a_model(tmp_path, files):
    graph, parameters = (write(tmp_path, files) / name for name in files)
    by_setters, by_files, in_memory = Config(), Config(), Config()
    by_setters.set_model(str(graph), str(parameters))
    by_files.set_prog_file(graph)
    by_files.set_params_file(parameters)
    in_memory.set_model_buffer(*(part for data in files.values() for part in (data, len(data))))
    by_prefix = Config(str(tmp_path), "inference")
    for config in by_setters, by_files, by_prefix, Config(by_prefix):
        assert (config.prog_file(), config.params_file()) == (str(graph), str(parameters))
        assert_predicts(config)
    for config in in_memory, Config(tmp_path), Config(graph, ""):
        assert_predicts(config)
    assert in_memory.model_from_memory()
    assert Config(tmp_path).model_dir() == str(tmp_path)


def test_the_parameter_file_that_is_named_is_the_one_used(tmp_path, config):
    write(tmp_path, {"其他 run/best": tiny.record(2 * tiny.B) + tiny.record(2 * tiny.W)})
    assert_predicts(config)
    config.set_params_file(tmp_path / "其他 run" / "best")
    np.testing.assert_array_equal(predict(create_predictor(config), X), 2 * expected(X))
    config.set_params_file(tmp_path / "absent")
    with pytest.raises(OutboardError, match="absent does not exist"):
        create_predictor(config)


def test_a_model_without_parameters_needs_no_file_of_them(tmp_path):
    ops = [tiny.pir_ops()[2], tiny.pir_op("relu", [3], 6), tiny.pir_ops()[-1]]
    graph = write(tmp_path, pir_files(ops)) / "inference.json"
    predictor = create_predictor(Config(graph, tmp_path / "absent.pdiparams"))
    np.testing.assert_array_equal(predict(predictor, X), np.maximum(X, 0))


def test_handles_hold_copies(predictor):
    source, result = predictor.get_input_handle("x"), predictor.get_output_handle("y")
    assert (source.shape(), source.type(), result.shape()) == ([0], DataType.FLOAT32, [0])
    source.reshape((5, 2))
    assert source.shape() == [5, 2]
    source.copy_from_cpu(x := X.copy())
    x[:] = 0
    predictor.run()
    result.copy_to_cpu()[:] = 0
    first = result.copy_to_cpu()
    predictor.try_shrink_memory()
    predictor.clear_intermediate_tensor()
    assert (source.shape(), result.shape(), result.lod()) == ([2, 2], [2, 3], [])
    np.testing.assert_array_equal(predict(predictor, X[:1].astype("float64")), expected(X[:1]))
    assert result.shape() == [1, 3]
    np.testing.assert_array_equal(first, expected(X))


def test_shared_data_is_read_on_each_run(predictor):
    predictor.get_input_handle("x").share_external_data(x := X.copy())
    x *= 3
    predictor.run()
    np.testing.assert_array_equal(predictor.get_output_handle("y").copy_to_cpu(), expected(3 * X))


def test_run_takes_and_returns_lists(predictor):
    (result,) = predictor.run([X])
    assert type(result.numpy()) is np.ndarray
    np.testing.assert_array_equal(result, expected(X))


def test_clones_serve_threads(config, predictor):
    pool = PredictorPool(config, 3)
    predictors = [predictor, predictor.clone(), pool.retrieve(0), pool.retrive(2)]

    def serve(index):
        x = np.tile(X, (index + 1, 1)) + index
        return all((predict(predictors[index], x) == expected(x)).all() for _ in range(200))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(serve, range(4))) == [True] * 4


def test_declared_sizes_do_not_bind(tmp_path, monkeypatch):
    ops = tiny.pir_ops()
    ops[2] = tiny.pir_port("data", "x", [], 3, (1, 2))
    monkeypatch.chdir(write(tmp_path, pir_files(ops)))
    predictor = create_predictor(Config(*pir_files()))
    clone = predictor.clone()
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_array_equal(predict(predictor, X), expected(X))
    monkeypatch.delattr(engine, "compile")  # One more compile serves every size, and each clone.
    for x in X[:1], np.tile(X, (4, 1)):
        np.testing.assert_array_equal(predict(clone, x), expected(x))
    with pytest.raises(OutboardError, match=r"operator 3 \(matmul"):
        predict(predictor, np.ones((1, 5)))


def test_a_failed_run_leaves_no_outputs(predictor):
    predict(predictor, X)
    with pytest.raises(OutboardError, match=r"input 'x' has shape \[2\], but its rank must be 2"):
        predict(predictor, X[0])
    with pytest.raises(OutboardError, match="output 'y' has no data"):
        predictor.get_output_handle("y").copy_to_cpu()


def test_the_tuning_of_paddleocr_paddlex_paddledetection_and_rapidocr(config):
    config.disable_gpu()
    config.disable_mkldnn()
    assert not config.mkldnn_enabled()
    config.enable_mkldnn()
    config.enable_mkldnn_bfloat16()
    config.set_mkldnn_cache_capacity(10)
    config.enable_new_ir(True)
    config.enable_new_executor()
    config.set_optimization_level(3)
    config.enable_memory_optim()
    config.disable_glog_info()
    config.delete_pass("matmul_transpose_reshape_fuse_pass")
    config.pass_builder().delete_pass("fc_fuse_pass")
    config.switch_use_feed_fetch_ops(False)
    config.switch_ir_optim(False)
    config.exp_disable_mixed_precision_ops({"feed", "fetch"})
    assert [config.mkldnn_enabled(), config.glog_info_disabled()] == [True, True]
    assert not any([config.use_gpu(), config.ir_optim(), config.tensorrt_engine_enabled()])
    assert Config.Precision.Half == Config.Half == inference.PrecisionType.Half == 2
    assert_predicts(config)


@pytest.mark.parametrize(("asked", "used"), [(1, 1), (0, 1), (1000, check_threads(None))])
def test_threads_stop_at_the_cpu_count(config, asked, used):
    config.set_cpu_math_library_num_threads(asked)
    assert create_predictor(config)._engine.model.threads == used
    assert config.summary().endswith(f"threads: {used}")


def test_sizes_of_data_types():
    sizes = [inference.get_num_bytes_of_data_type(dtype) for dtype in DataType]
    assert sizes == [4, 8, 4, 1, 1, 2, 1, 8, 2]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda c, p: c.enable_use_gpu(500, 0), "a GPU was asked for.* CPU only"),
        (lambda c, p: c.enable_tensorrt_engine(workspace_size=1), "TensorRT"),
        (lambda c, p: c.enable_custom_device("npu"), "an accelerator"),
        (lambda c, p: c.enable_xpu(), "an accelerator"),
        (lambda c, p: c.set_cpu_math_library_num_threads("4"), "a whole number"),
        (lambda c, p: c.set_model_buffer("text", 4, b"", 0), "the graph's bytes"),
        (lambda c, p: Config(3), "takes paths"),
        (lambda c, p: create_predictor(Config()), "names no model"),
        (lambda c, p: create_predictor(c.prog_file()), "made from an outboard.inference.Config"),
        (lambda c, p: create_predictor(Config(c.params_file(), c.prog_file())), "no Paddle graph"),
        (lambda c, p: create_predictor(Config("a.onnx", "b")), "an ONNX model"),
        (lambda c, p: PredictorPool(c, 0), "size is 0"),
        (lambda c, p: PredictorPool(c).retrieve(1), "no predictor 1"),
        (lambda c, p: p.get_input_handle("y"), r"no input 'y'.*\['x'\]"),
        (lambda c, p: p.get_output_handle("x"), r"no output 'x'.*\['y'\]"),
        (lambda c, p: p.run(), "input 'x' has no data. Call copy_from_cpu"),
        (lambda c, p: p.run([X, X]), "one array for each"),
        (lambda c, p: p.register_output_hook(print), "outboard verify"),
        (lambda c, p: p.get_input_handle("x").copy_from_cpu(["a"]), "input 'x' holds"),
        (lambda c, p: p.get_input_handle("x").set_lod([[0, 2]]), "level-of-detail"),
        (lambda c, p: p.get_input_handle("x").reshape(3), "no shape"),
        (lambda c, p: (p.run([X]), p.get_input_handle("x").reshape([9, 2]), p.run()), "reshaped"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_misuse_is_explained(config, predictor, misuse, message):
    with pytest.raises(OutboardError, match=message):
        misuse(config, predictor)


def test_an_imported_paddle_keeps_its_other_parts(monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", real := ModuleType("paddle"))
    monkeypatch.setitem(sys.modules, "paddle.inference", None)
    inference.install()
    assert sys.modules["paddle"] is real
    assert real.inference is sys.modules["paddle.inference"] is inference


PROGRAM = b"""
import importlib.util, sys
import paddle, paddle.device
from paddle.inference import Config, create_predictor
from neighbour import X

assert importlib.util.find_spec("paddle") and paddle.inference.Config is Config
assert not paddle.is_compiled_with_cuda() and paddle.device.get_device() == "cpu"
assert not hasattr(paddle, "to_tensor")
if __name__ == "__main__":
    paddle.enable_static()
    print(create_predictor(Config(sys.argv[1])).run([X])[0].tolist())
"""


def launch(*arguments, cwd):
    command = [sys.executable, "-m", "outboard.inference", *map(os.fspath, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(("target", "cwd"), [(["app/main.py"], "."), (["-m", "main"], "app")])
def test_an_unchanged_program_is_launched(tmp_path, target, cwd):
    sources = {"app/main.py": PROGRAM, "app/neighbour.py": f"X = {X.tolist()}".encode()}
    done = launch(*target, write(tmp_path, pir_files() | sources), cwd=tmp_path / cwd)
    assert (done.stderr, done.stdout) == ("", f"{expected(X).tolist()}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "usage:"), (["absent.py"], "no script 'absent.py'"), (["-m", "a.b"], "no module 'a.b'")],
)
def test_the_launcher_needs_a_program(tmp_path, arguments, message):
    done = launch(*arguments, cwd=tmp_path)
    assert done.returncode
    assert message in done.stderr
    assert "Traceback" not in done.stderr
