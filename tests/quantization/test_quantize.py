"""`outboard.quantize`, and the command."""

import numpy as np
import onnx
import pytest

import outboard
from graphs import conv, normal, spec, weights
from outboard import ops, pipeline, prims
from outboard.program import graph_of


def network(x):
    """Its channels differ in scale and are far from zero. The last layer cancels, so is fragile."""
    rng = np.random.default_rng(0)
    x = conv(x, weights(rng, 32, 3, 1, 1)) * np.exp(normal(rng, 32, 1, 1)) + 2
    x = prims.maximum(conv(x, weights(rng, 48, 32, 2, 2), padding=1), 0) / 30
    x = prims.normalize(prims.move_axis(x, 1, -1), [-1], 1e-5)
    x = prims.gelu(x @ weights(rng, 48, 32) / 7)
    twins, matrix = prims.concat([x, x * 1.01 + x * x / 99], -1), normal(rng, 32, 24)
    return prims.softmax(x, -1), twins @ np.concatenate([matrix, -matrix])


@pytest.fixture(scope="module")
def program():
    return outboard.trace(network, [spec("x", None, 3, None, None)])


def images(seeds):
    return [normal(np.random.default_rng(seed), 2, 3, 16, 12 + seed) for seed in seeds]


def error(program, other, x):
    pairs = zip(outboard.compile(other)(x), outboard.interpret(program, {"x": x}), strict=True)
    return max(np.linalg.norm(got - expected) / np.linalg.norm(expected) for got, expected in pairs)


def integer_layers(program):
    target = pipeline.target_for(program, "avx512-vnni")
    groups = (k.algorithm.group for k in pipeline.schedule_for(graph_of(program), target).kernels)
    return sum(getattr(n.primitive, "zero", None) is not None for g in groups for n in g.all_nodes)


def test_a_layer_that_would_pass_the_limit_stays_in_float32(program):
    quantized = outboard.quantize(program, iter(images(range(4))))
    assert (quantized.inputs, quantized.outputs) == (program.inputs, program.outputs)
    assert integer_layers(quantized) == 2
    assert 0 < error(program, quantized, *images([9])) < 0.1
    assert integer_layers(outboard.quantize(program, images([0]), max_error=np.inf)) == 3
    assert outboard.quantize(program, [{"x": x} for x in images([0])], max_error=0) is program


def test_a_layer_is_not_quantised_twice(program):
    once = outboard.quantize(program, images([0]), max_error=np.inf)
    assert outboard.quantize(once, images([1]), max_error=np.inf) is once


def detector(x):
    """It ranks its rows, reads the best with another layer, and suppresses their boxes."""
    rng = np.random.default_rng(1)
    hidden = ops.tanh(x @ weights(rng, 32, 64) / 6)
    _, best = ops.topk(ops.max(hidden @ weights(rng, 64, 16), [1]), 150)
    heads = ops.sigmoid(ops.gather(hidden, best) @ weights(rng, 64, 20) / 8)
    boxes = ops.concat([heads[:, :2], heads[:, :2] + heads[:, 2:4] / 9], 1)
    scores = ops.transpose(heads[:, 4:], [1, 0])
    limits = {"score_threshold": 0.6, "nms_top_k": 99, "keep_top_k": 200}
    return ops.multiclass_nms3(boxes[None], scores[None], **limits)[0]


def test_a_detectors_order_does_not_count_as_error():
    program = outboard.trace(detector, [spec("x", None, 32)])
    *samples, x = (normal(np.random.default_rng(seed), 300 + seed, 32) for seed in range(4))
    quantized = outboard.quantize(program, samples)
    assert integer_layers(quantized) == 3
    (got,), (expected,) = (outboard.compile(p)(x) for p in (quantized, program))
    assert np.mean(got[:, 0] != expected[:, 0]) > 0.05
    assert np.mean(np.abs(got[:, None] - expected).max(2).min(0) < 0.03) > 0.9


def test_the_scores_behind_a_choice_are_held_to_the_limit():
    program = outboard.trace(lambda x: ops.topk(network(x)[1], 3)[1], [spec("x", None, 3, 16, 12)])
    assert integer_layers(outboard.quantize(program, images([0]))) == 2


@pytest.fixture
def folders(program, tmp_path):
    outboard.to_paddle(program, model := tmp_path / "model")
    (samples := tmp_path / "samples").mkdir()
    first, second = images(range(2))
    np.save(samples / "a.npy", first)
    np.savez(samples / "b.NPZ", x=second.astype("float64"))
    (samples / "._a.npy").write_bytes(b"left by macOS")
    return model, samples


def test_the_command_writes_a_smaller_paddle_model(program, folders, tmp_path, cli):
    (model, samples), out = folders, tmp_path / "int8"
    report = cli("quantize", model, "--samples", samples, "-o", out, "--json")
    assert [layer["is_quantized"] for layer in report["layers"]] == [True, True, False]
    assert report["samples"] == 2 and 0 < report["error"] < 0.1 < report["layers"][2]["harm"]
    assert integer_layers(written := outboard.load(out)) == 2
    assert error(program, written, *images([9])) < 0.1
    sizes = [(folder / "inference.pdiparams").stat().st_size for folder in (out, model)]
    assert sizes[0] < 0.5 * sizes[1]


def test_an_onnx_model_keeps_its_metadata(program, folders, tmp_path, cli):
    model = outboard.to_onnx(program)
    model.metadata_props.add(key="character", value="a\nb")
    onnx.save(model, source := tmp_path / "float.onnx")
    text = cli("quantize", source, "--samples", folders[1], "-o", out := tmp_path / "int8.onnx")
    assert "2 of 3 layers" in text and "Left in float32" in text
    assert integer_layers(outboard.load(out)) == 2
    assert out.stat().st_size < 0.6 * source.stat().st_size
    assert [entry.value for entry in onnx.load(out).metadata_props] == ["a\nb"]
    before = source.read_bytes()
    assert "float.onnx" in cli("quantize", source, "--samples", folders[1], "-o", source, status=1)
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([], {}, "there are no samples"),
        (np.zeros((1, 3, 4, 4)), {}, "must be a list"),
        ([np.zeros((3, 4, 4))], {}, "sample 0: input 'x'"),
        ([np.zeros((1, 3, 4, 4)), np.full((1, 3, 4, 4), np.inf)], {}, "sample 1 leads to NaN"),
        ([np.zeros((1, 3, 4, 4))], {"max_error": np.nan}, "the largest error is nan"),
    ],
)
def test_bad_samples_are_named(program, samples, options, message):
    with pytest.raises(outboard.OutboardError, match=message):
        outboard.quantize(program, samples, **options)


def test_the_command_names_what_is_wrong_with_its_folders(folders, tmp_path, cli):
    (model, samples), out = folders, tmp_path / "out"
    assert "has no .npy or .npz" in cli("quantize", model, "--samples", model, "-o", out, status=1)
    assert "cannot be read" in cli("quantize", model, "--samples", out, "-o", out, status=1)
    assert "inference." in cli("quantize", model, "--samples", samples, "-o", model, status=1)
    np.save(samples / "c.npy", np.zeros(3))
    assert "c.npy: " in cli("quantize", model, "--samples", samples, "-o", out, status=1)
    assert not out.exists()
