"""Outboard reads what `to_paddle` writes, which checks most of an export without Paddle."""

import json

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import ops, prims
from outboard.formats import writing
from outboard.formats.reading import read_model
from paddle_samples import SAMPLES, noisy_branch, tolerance_of
from recordings import assert_agrees, check_outputs, unpack

CASES = (
    *("flow.while_grows.pir", "flow.if.legacy", "index.topk.pir", "nn.bicubic.pir"),
    *("draws.list.pir", "detect.yolo_box.pir"),
)


def read_back(program, folder):
    outboard.to_paddle(program, folder)
    return outboard.load(folder)


def doubling(factor=2):
    weight = np.full(3, factor, "float32")
    return outboard.trace(lambda x: x * prims.weight("w", weight), [spec("x", 3)])


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(name, tmp_path):
    program, feeds = SAMPLES[name]()
    exported = read_back(program, tmp_path)
    for feed in feeds:
        results = (outboard.interpret(p, feed) for p in (exported, program))
        for got, expected in zip(*results, strict=True):
            assert_agrees(got, expected, tolerance_of(name))


@pytest.mark.parametrize("name", CASES)
def test_recorded_case(name, tmp_path):
    case = unpack(name, tmp_path)
    exported = read_back(outboard.load(case / "model"), tmp_path / "export")
    check_outputs(case, lambda feeds: outboard.interpret(exported, feeds))


def test_names_types_and_weights_are_kept(tmp_path):
    weights = {"w_10": np.ones(3, "float16"), "w_2": np.arange(3.0), "Zé": np.ones((), "float32")}

    def function(ids, image):
        a, b, c = (prims.weight(*item) for item in weights.items())
        return {"z": image * a, "a/b": b * 2 * 3, "ids too": ids, "c": c}

    specs = [spec("ids", None, dtype="uint8"), spec("图", "n", 3, dtype="float16")]
    exported = read_back(outboard.trace(function, specs), tmp_path)
    assert [str(x) for x in exported.inputs] == ["ids: uint8[ids.0]", "图: float16[_.0, 3]"]
    assert [x.name for x in exported.outputs] == ["z", "a/b", "ids too", "c"]
    stored = dict(read_model(tmp_path).parameters.values())
    assert stored.keys() == weights.keys()
    for name, array in weights.items():
        np.testing.assert_array_equal(stored[name], array, strict=True)


def test_a_name_that_is_taken_gets_a_number(tmp_path):
    def function(x):
        first, second = (prims.weight("x", np.full(2, n, "float32")) for n in (2, 3))
        return {"x": x * first + second}

    exported = read_back(outboard.trace(function, [spec("x", 2)]), tmp_path)
    assert [x.name for x in (*exported.inputs, *exported.outputs)] == ["x", "x_1"]
    assert sorted(dict(read_model(tmp_path).parameters.values())) == ["x_2", "x_3"]
    assert outboard.interpret(exported, {"x": [1.0, 2.0]})[0].tolist() == [5, 7]


@pytest.mark.parametrize("sizes", [(3, 4), (1, 1)])
def test_what_the_program_refuses_the_export_refuses(sizes, tmp_path):
    specs = [spec("x", "n"), spec("y", "n")]
    exported = read_back(outboard.trace(lambda x, y: prims.narrow(x, 0, 0, 2), specs), tmp_path)
    with pytest.raises(outboard.OutboardError, match="assertion fails"):
        outboard.interpret(exported, {"x": np.ones(sizes[0]), "y": np.ones(sizes[1])})


def test_a_branch_and_its_derivative_share_their_draws(tmp_path):
    exported = read_back(noisy_branch(), tmp_path)
    slope, value = outboard.interpret(exported, {"x": np.ones(5, "float32")})
    assert len(set(value)) == 5
    np.testing.assert_array_equal(value, slope)


def _sized_by_data(x):
    def noisy():
        kept = ops.masked_select(x, x > 0)
        return [ops.sum(kept * ops.uniform(ops.shape(kept)))]

    return prims.cond(ops.sum(x) > 0, noisy, lambda: [ops.sum(x)])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: ops.cast(x, "uint32"), r"\(cast\): Paddle has no tensors of uint32"),
        (lambda x: ops.reshape(x, [1] * 9 + [-1]), r"\(reshape\): .* 9 axes at most"),
        (lambda x: ops.uniform([2], seed=2**31), r"\(uniform\): the seed is 2147483648"),
        (
            outboard.grad(outboard.trace(_sized_by_data, [spec("x", 3)]), keep_outputs=True),
            r"\(uniform\): .* twice",
        ),
    ],
)
def test_a_refusal_names_the_operator_and_writes_nothing(function, cause, tmp_path):
    with pytest.raises(outboard.OutboardError, match=cause):
        outboard.to_paddle(outboard.trace(function, [spec("x", 3)]), tmp_path / "export")
    assert not list(tmp_path.iterdir())


def test_bad_arguments_are_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    wide = outboard.trace(lambda x: x, [spec("x", 3, dtype="uint64")])
    for program, folder, cause in [
        ("model", tmp_path, "takes a Program"),
        (wide, tmp_path, "input 'x': Paddle has no tensors of uint64"),
        (doubling(), 3, "given by its path"),
        (doubling(), tmp_path / "file", "it is a file"),
        (doubling(), tmp_path / "file" / "inside", "cannot be written"),
    ]:
        with pytest.raises(outboard.OutboardError, match=cause):
            outboard.to_paddle(program, folder)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "mine"}


def test_an_earlier_export_is_replaced_and_other_files_stay(tmp_path):
    folder = tmp_path / "new" / "export"
    first = read_back(doubling(), folder)
    (folder / "notes.txt").write_text("mine")
    second = read_back(outboard.trace(lambda x: first(x) * 5, first.inputs), folder)
    assert [outboard.interpret(p, {"x": np.ones(3)})[0][0] for p in (first, second)] == [2, 10]
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("name", ["inference.json", "inference.pdiparams", "inference.pdmodel"])
def test_another_model_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text(text := json.dumps({"base_code": {"magic": "pir"}}))
    with pytest.raises(outboard.OutboardError, match=f"holds an {name} that is no export"):
        outboard.to_paddle(doubling(), tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}


def test_a_failed_write_leaves_the_earlier_export(tmp_path, monkeypatch):
    def fill_the_disk(file, parameters):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    outboard.to_paddle(doubling(), tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(writing, "_write_parameters", fill_the_disk)
    with pytest.raises(outboard.OutboardError, match="No space left"):
        outboard.to_paddle(doubling(3), tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
