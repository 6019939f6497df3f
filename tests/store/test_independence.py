"""What is loaded no longer needs its files, and what is given in memory stays there."""

import os
import pickle  # noqa: TID251 (these are the test's own bytes)
import tempfile

import numpy as np
import pytest

import outboard
import tiny_model as tiny
from archiving import pack
from outboard.formats import reading, storage
from outboard.inference import Config, create_predictor
from outboard.runtime import abi

# Large enough for copies of it to leave memory.
WEIGHT = np.random.default_rng(0).integers(-3, 4, (512, 600)).astype("float32")
ONE, TWO = np.ones((1, 512), "float32"), np.ones((2, 512), "float32")
FATES = {
    "overwritten": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "truncated": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    program = outboard.trace(lambda x: x @ WEIGHT, [outboard.TensorSpec("x", "float32", ONE.shape)])
    outboard.to_paddle(program, tmp_path / "net")
    return tmp_path / "net"


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def check(run, x=ONE):
    np.testing.assert_array_equal(run(x)[0], x @ WEIGHT)


@pytest.mark.parametrize("fate", FATES)
def test_nothing_loaded_depends_on_a_file(net, tmp_path, fate):
    sources = [net, *(pack(tmp_path / name, contents(net)) for name in ("a.tar", "a.zip"))]
    programs = list(map(outboard.load, sources))
    built, cached = outboard.compile(net), outboard.compile(net)
    built.save(path := tmp_path / "net.outboard")
    whole, loaded = path.read_bytes(), outboard.load_compiled(path)
    configs = [*map(Config, sources), Config(net, "inference")]
    predictors = list(map(create_predictor, configs))

    for file in [file for file in tmp_path.rglob("*") if file.is_file()]:
        FATES[fate](file)
    for program in programs:
        check(lambda x, program=program: outboard.interpret(program, {"x": x}))
    for model in built, cached, loaded:
        check(model)
        check(pickle.loads(pickle.dumps(model)))
        model.save(path)
        assert path.read_bytes() == whole
    for predictor in *predictors, pickle.loads(pickle.dumps(predictors[0])):
        for x in TWO, ONE:
            check(lambda x, predictor=predictor: predictor.run([x]), x)


def test_a_predictor_keeps_separate_parameter_files(tmp_path):
    ops = tiny.pir_ops()
    ops[2] = tiny.pir_port("data", "x", [], 3, (1, 2))
    files = {name: tiny.record(array) for name, array in tiny.PARAMETERS.items()}
    tiny.write(tmp_path, files | {"__model__.json": tiny.pir_files(ops)["inference.json"]})
    predictor = create_predictor(Config(tmp_path))
    for path in tmp_path.iterdir():
        path.unlink()
    np.testing.assert_array_equal(predictor.run([tiny.X])[0], tiny.expected(tiny.X))


def test_copies_stay_in_memory_without_a_temporary_folder(net, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    check(pickle.loads(pickle.dumps(outboard.compile(net))))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("fate", ["overwritten", "truncated"])
def test_a_file_that_changes_in_the_middle_of_a_read(net, tmp_path, monkeypatch, packed, fate):
    path = pack(tmp_path / "a.tar", contents(net)) if packed else net / "inference.pdiparams"
    os.utime(path, (0, 0))
    extent_chunks = storage.extent_chunks

    def interrupted(file, stamp, extent, size):
        for chunk in extent_chunks(file, stamp, extent, min(size, 1 << 16)):
            yield chunk
            if len(extent) > WEIGHT.nbytes:
                FATES[fate](path)

    for module in "storage", "archives":
        monkeypatch.setattr(f"outboard.formats.{module}.extent_chunks", interrupted)
    with pytest.raises(outboard.OutboardError, match="changed while it was being read"):
        outboard.load(path)


def test_a_graph_that_is_replaced_before_its_parameters_are_read(net, monkeypatch):
    read_pir = reading.read_pir

    def replace_and_read(files, data, supplied):
        (net / "inference.json").write_bytes(data + b"\n")
        return read_pir(files, data, supplied)

    monkeypatch.setattr(reading, "read_pir", replace_and_read)
    with pytest.raises(outboard.OutboardError, match="json changed while it was being read"):
        outboard.load(net)


@pytest.mark.parametrize("turn", range(5))
def test_running_out_of_memory_is_not_blamed_on_the_file(net, monkeypatch, turn):
    extent_chunks, turns = storage.extent_chunks, iter(range(99))

    def failing(*arguments):
        if next(turns) == turn:
            raise MemoryError
        return extent_chunks(*arguments)

    monkeypatch.setattr(storage, "extent_chunks", failing)
    with pytest.raises(outboard.OutboardError, match="not enough memory to read"):
        outboard.compile(net)


@pytest.fixture
def no_disk(tmp_path, monkeypatch):
    def forbid():
        monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "unused"))
        monkeypatch.setattr(tempfile, "gettempdir", lambda: pytest.fail("a file was written"))

    yield forbid
    assert not (tmp_path / "unused").exists()


def test_buffers_stay_in_memory(net, no_disk):
    config = Config()
    config.set_model_buffer(*(x for data in contents(net).values() for x in (data, len(data))))
    no_disk()
    predictor = create_predictor(config)
    for x in ONE, TWO:
        check(lambda x: predictor.run([x]), x)


@pytest.mark.parametrize("release", ["this", "later"])
def test_saved_bytes_stay_in_memory(net, tmp_path, no_disk, monkeypatch, release):
    (model := outboard.compile(net)).save(path := tmp_path / "net.outboard")
    pickled = pickle.dumps(model), pickle.dumps(create_predictor(Config(net)))
    if release == "later":
        monkeypatch.setattr(abi, "VERSION", abi.VERSION + 1)
    no_disk()
    check(outboard.load_compiled(path.read_bytes()))
    check(pickle.loads(pickled[0]))
    check(lambda x: pickle.loads(pickled[1]).run([x]), TWO)
