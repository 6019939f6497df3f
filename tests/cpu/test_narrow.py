"""Products in integers: exact for quantised layers, and finer than bfloat16 for `fast`."""

import pickle  # noqa: TID251
import random
from dataclasses import replace

import numpy as np
import pytest

import outboard
from graphs import conv, normal, spec
from narrow_layers import (
    SPELLINGS,
    float_layers,
    quantized_layers,
    quantized_stems,
    rounded_at_every_step,
)
from outboard import ops, pipeline, prims
from outboard.cpu.select.quantized import grid_of
from outboard.cpu.target import ALL_TARGETS, find_target
from outboard.inference import Config, create_predictor
from outboard.program import graph_of, with_precision
from outboard.runtime.saved import SavedFile
from outboard.store import building

WITH_INTEGERS = [t for t in ALL_TARGETS if len(t.microkernels) > 1 and t.level != "avx2-zen3"]


def tiles(program, target):
    kernels = pipeline.schedule_for(graph_of(program), pipeline.target_for(program, target)).kernels
    return [kernel.algorithm.tile for kernel in kernels if hasattr(kernel.algorithm, "tile")]


@pytest.fixture
def fast(monkeypatch, tmp_path):
    """Compiles with int16 products, even on a CPU that is no faster at them."""
    native = find_target()
    if not any(m.input == np.int16 for m in native.microkernels):
        native = find_target("avx2" if native.architecture == "x86_64" else pytest.skip("no int16"))
    target = replace(native, speeds_up=frozenset(["fast"]), precision="fast")
    monkeypatch.setattr(building, "target_for", lambda *_: target)
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path))
    return lambda program: outboard.compile(program, target=native.name, precision="fast")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("target", WITH_INTEGERS, ids=lambda target: target.name)
def test_quantized_layers_are_exact_at_the_extremes(target, seed):
    """`test_emulated.py` runs the targets that this CPU lacks."""
    program, feeds = quantized_layers(
        random.Random(f"{seed}{target.name}"), np.random.default_rng(seed)
    )
    assert [tile.accumulator for tile in tiles(program, target.name)] == [np.int32] * len(SPELLINGS)
    if target.runs_here:
        results = outboard.compile(program, target=target.name).run(feeds)
        for got, expected in zip(results, outboard.interpret(program, feeds), strict=True):
            np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("target", WITH_INTEGERS, ids=lambda target: target.name)
def test_a_large_window_over_few_channels_takes_integers_if_a_step_is_one_instruction(target):
    program, _ = quantized_stems(random.Random(0), np.random.default_rng(0))
    expected = np.int32 if target.level.endswith(("vnni", "dot")) else np.float32
    assert [tile.accumulator for tile in tiles(program, target.name)] == [expected] * 3


def test_of_narrow_layers_only_those_with_seven_bits_take_the_instruction_that_can_saturate():
    program, _ = quantized_layers(random.Random(0), np.random.default_rng(0))
    pairs = zip(SPELLINGS, tiles(program, "avx2"), strict=True)
    assert [name for name, tile in pairs if tile.widening] == ["rectified", "away rectified"]


@pytest.mark.parametrize(
    ("spelling", "depth"),
    [("rounded", 32), ("rounded", 257), ("truncated", 70), ("unsigned", 499), ("signed", 35)],
)
def test_outliers_saturate_no_sum(spelling, depth):
    rng = np.random.default_rng(depth)
    levels = rng.integers(-128, 128, (depth, 41)).astype("f")
    levels[:, :4] = np.resize([[127, -128, 127, -128], [127, -128, -128, 127]], (depth, 4))
    program = outboard.trace(lambda x: SPELLINGS[spelling](x) @ levels, [spec("x", None, depth)])
    assert [tile.has_outliers for tile in tiles(program, "avx2")] == [True]
    if not find_target("avx2").runs_here:
        return
    model = outboard.compile(program, target="avx2")
    # Every pair of levels; then outliers that are ever rarer, around either end and the middle.
    pairs = np.indices((256, 256), "f").reshape(2, -1).T - 128 * (spelling != "unsigned")
    inputs = [np.resize(pairs, (-(-pairs.size // depth), depth))]
    for count, share, usual in [(1, 1, 0), (7, 0.1, -110), (333, 0.002, 0), (64, 0.002, 110)]:
        extremes, others = rng.choice([-1e9, 1e9], (count, depth)), normal(rng, count, depth)
        inputs.append(np.where(rng.random(others.shape) < share, extremes, usual + 9 * others))
    for x in inputs:
        (expected,) = outboard.interpret(program, {"x": x.astype("f")})
        np.testing.assert_array_equal(model(x.astype("f"))[0], expected)


def test_a_tensor_between_quantized_layers_is_bytes():
    levels = np.random.default_rng(0).integers(-127, 128, (512, 512)).astype("f")

    def function(x):
        for _ in range(2):
            x = SPELLINGS["rounded"](x) @ (levels / 5000)
        return x

    program = outboard.trace(function, [spec("x", None, 512)])
    steps = pipeline.schedule_for(graph_of(program), find_target("avx2")).body.steps
    assert [step.results[0].dtype for step in steps] == [np.int8, np.float32]


@pytest.mark.parametrize("spelling", ["rounded", "rectified"])
def test_the_parts_of_a_concatenation_are_rounded_where_they_are_made(spelling):
    rng = np.random.default_rng(0)
    *parts, last = (
        rng.integers(-127, 128, shape).astype("f") for shape in [(16, 13), (16, 24), (37, 32)]
    )
    factors = np.exp2(rng.integers(-12, -8, 37)).astype("f")

    def function(x):
        joined = prims.concat([x @ part for part in parts], 1)
        return SPELLINGS[spelling](joined * factors + 3) @ last

    program = outboard.trace(function, [spec("x", None, 16)])
    steps = pipeline.schedule_for(graph_of(program), find_target("avx2")).body.steps
    assert [step.results[0].dtype.itemsize for step in steps] == [1, 1, 4]
    x = rng.integers(-99, 99, (23, 16)).astype("f")
    (expected,) = outboard.interpret(program, {"x": x})
    np.testing.assert_array_equal(outboard.compile(program)(x)[0], expected)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_depthwise_layer_reads_levels_as_bytes(spelling):
    rng = np.random.default_rng(0)
    taps = rng.integers(-128, 128, (19, 1, 3, 3)).astype("f")
    program = outboard.trace(
        lambda x: conv(SPELLINGS[spelling](x) * 0.5, prims.constant(taps), 1, 1, groups=19),
        [spec("x", None, 19, None, None)],
    )
    first = pipeline.schedule_for(graph_of(program), find_target("avx2")).kernels[0]
    assert first.algorithm.group.root.dtype.itemsize == 1
    x = rng.choice([-np.inf, -1e20, 1e20, np.inf, 0.5, 1.5, -2.5, 77.2], (2, 19, 5, 11)).astype("f")
    (expected,) = outboard.interpret(program, {"x": x})
    np.testing.assert_array_equal(outboard.compile(program)(x)[0], expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("target", ["native", "x86-64"])
def test_chains_of_roundings_are_exact(target, seed):
    program, feeds = rounded_at_every_step(random.Random(seed), np.random.default_rng(seed))
    if find_target(target).runs_here:
        results = outboard.compile(program, target=target).run(feeds)
        for got, expected in zip(results, outboard.interpret(program, feeds), strict=True):
            np.testing.assert_array_equal(got, expected)
            assert len(np.unique(got)) > 9


def test_a_chain_of_roundings_is_one_table():
    program, _ = rounded_at_every_step(random.Random(0), np.random.default_rng(0))
    graph = pipeline.graph_at("packed", graph_of(program), find_target("avx2"))
    names = [node.primitive.name for node in graph.nodes]
    assert [names.count(name) for name in ("lookup", "round_to_byte", "rint")] == [4, 5, 0]


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0)])
@pytest.mark.parametrize("spelling", ["away", "rounded"])
def test_a_table_takes_any_shape(spelling, shape):
    def function(x):
        levels = SPELLINGS[spelling](prims.sigmoid(SPELLINGS[spelling](x) / 50) * 30)
        return levels, prims.cast(SPELLINGS["rounded"](x), np.dtype("int8"))

    program, x = outboard.trace(function, [spec("x", *shape)]), np.full(shape, 7.3, "f")
    pairs = zip(outboard.compile(program)(x), outboard.interpret(program, {"x": x}), strict=True)
    for got, expected in pairs:
        np.testing.assert_array_equal(got, expected, strict=True)


def test_rounding_that_no_quantiser_writes_keeps_a_nan():
    def function(x):
        for _ in range(4):
            x = prims.clip(prims.apply("rint", prims.gelu(x) * 1.5), 0, 100)
        return x

    model = outboard.compile(outboard.trace(function, [spec("x", None)]))
    np.testing.assert_array_equal(model(np.array([np.nan, 16], "f"))[0], [np.nan, 81])


def test_a_table_is_not_made_of_a_division_that_may_fail():
    def function(x):
        quotient = prims.apply("floor_divide", prims.constant(100, x.dtype), x)
        return prims.cast(prims.cast(quotient, np.dtype("f")) * 1.5, x.dtype)

    model = outboard.compile(outboard.trace(function, [spec("x", None, dtype="int8")]))
    assert model(np.array([9, -50], "int8"))[0].tolist() == [16, -3]
    with pytest.raises(outboard.OutboardError, match="zero"):
        model(np.array([0], "int8"))


def test_a_grid_is_found_whatever_each_columns_largest_level():
    rng = np.random.default_rng(0)
    levels = np.stack([rng.integers(-most, most, 300) for most in range(1, 129)], 1)
    matrix = levels.astype("f") * rng.uniform(1e-9, 1e3, 128).astype("f") * np.float32(0.37)
    found, steps = grid_of(matrix, np.dtype("int8"))
    np.testing.assert_allclose(found * steps, matrix, rtol=1e-6)
    matrix[7, 99] *= 1.003
    assert grid_of(matrix, np.dtype("int8")) is None


@pytest.mark.parametrize("spelling", ["rounded", "rectified"])
def test_weights_that_pass_a_byte_take_int16(spelling):
    rng = np.random.default_rng(0)
    levels, x = rng.integers(-55, 201, (64, 64)).astype("f"), normal(rng, 7, 64) * 50
    program = outboard.trace(lambda x: SPELLINGS[spelling](x) @ levels, [spec("x", None, 64)])
    assert [tile.weight for tile in tiles(program, "avx2")] == [np.int16]
    (expected,) = outboard.interpret(program, {"x": x})
    np.testing.assert_array_equal(outboard.compile(program)(x)[0], expected)


def test_float_weights_keep_a_layer_in_floating_point():
    matrix = normal(np.random.default_rng(0), 64, 64)
    program = outboard.trace(lambda x: SPELLINGS["rounded"](x) @ matrix, [spec("x", None, 64)])
    for each in program, with_precision(program, "fast"):
        assert [tile.accumulator for tile in tiles(each, "avx512-vnni")] == [np.float32]


def bfloat16(x):
    return ((x.view("u4") + 0x8000) & 0xFFFF0000).view("f")


@pytest.mark.parametrize("seed", range(3))
def test_fast_layers_are_close(fast, seed):
    program, feeds = float_layers(random.Random(seed), np.random.default_rng(seed))
    assert {tile.input for tile in tiles(with_precision(program, "fast"), "avx2-zen3")} == {
        np.dtype("int16")
    }
    results = fast(program).run(feeds)
    for got, expected in zip(results, outboard.interpret(program, feeds), strict=True):
        assert 0 < np.linalg.norm(got - expected) < 4e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize("depth", [48, 1 << 12])
def test_fast_never_overflows_and_beats_bfloat16_in_every_row(fast, depth):
    rng = np.random.default_rng(0)
    matrix, x = normal(rng, depth, 64) / 64, normal(rng, 12, depth)
    matrix[:, 0], matrix[:, 1], matrix[:, 2] = 0.0123, np.sign(x[1]) * 0.0123, 0
    x[0], x[1], x[2, 1:], x[3, 5] = 1.234, np.sign(x[1]) * 1.234, 0, 1e4
    x[4:9] *= np.float32([1e-30, 1e-18, 1e18, 1e30, 1e36])[:, None]
    x[9], x[10, 3], x[11, 7] = 0, np.nan, np.inf
    (got,) = fast(outboard.trace(lambda x: x @ matrix, [spec("x", None, depth)]))(x)
    exact, coarse = (f(x[:9]).astype("d") @ f(matrix) for f in (np.asarray, bfloat16))
    assert (np.linalg.norm(got[:9] - exact, axis=1) < np.linalg.norm(coarse - exact, axis=1)).all()
    assert not got[9].any() and not np.isfinite(got[10:]).any()


def test_a_loud_pixel_spoils_only_its_own_windows(fast):
    rng = np.random.default_rng(0)
    filters, x = normal(rng, 48, 48, 2, 2), normal(rng, 1, 48, 9, 9)
    x[0, 0, 0, 0], x[0, 0, 8, 8] = 1e20, np.nan
    program = outboard.trace(lambda x: conv(x, prims.constant(filters)), [spec("x", *x.shape)])
    (got,), (expected,) = fast(program)(x), outboard.interpret(program, {"x": x})
    np.testing.assert_allclose(got[..., 1:, :], expected[..., 1:, :], atol=0.01)


@pytest.fixture
def linear():
    matrix = normal(np.random.default_rng(0), 64, 64)
    return outboard.trace(lambda x: ops.relu(x @ matrix), [spec("x", None, 64)])


def test_nobody_gets_less_precision_unasked(linear, monkeypatch):
    monkeypatch.setenv("OUTBOARD_PRECISION", "fast")
    assert outboard.compile(linear).target == find_target().base.name
    assert {tile.input for target in ALL_TARGETS for tile in tiles(linear, target.name)} == {
        np.dtype("f")
    }
    with pytest.raises(outboard.OutboardError, match="precision is 'half', but must be"):
        outboard.compile(linear, precision="half")


def test_a_saved_file_holds_the_variants_and_keeps_its_precision(linear, tmp_path):
    model, x = outboard.compile(linear, precision="fast"), normal(np.random.default_rng(1), 9, 64)
    model.save(path := tmp_path / "fast.outboard")
    family = [t for t in ALL_TARGETS if t.name in find_target().family]
    assert SavedFile.open(path).targets == [
        t.name for t in family if "fast" in t.speeds_up or not t.speeds_up
    ]
    foreign = "neon" if find_target().architecture == "x86_64" else "avx2"
    outboard.compile(linear, precision="fast", target=foreign).save(
        other := tmp_path / "other.outboard"
    )
    for again in (
        outboard.load_compiled(path, rebuild=False),
        outboard.load_compiled(other),
        pickle.loads(pickle.dumps(model)),
    ):
        assert again.target == model.target == find_target().needed_for(["fast"]).name
        np.testing.assert_array_equal(again(x)[0], model(x)[0])


def test_the_commands_and_the_predictor_take_a_precision(linear, tmp_path, cli, monkeypatch):
    outboard.to_paddle(linear, tmp_path)
    listing = ("inspect", tmp_path, "--stage", "schedule", "--target", "avx512-vnni")
    assert "vpdpwssd" in cli(*listing, "--precision", "fast") and "vpdpwssd" not in cli(*listing)
    fast, exact = (find_target().needed_for([name]).name for name in ("fast", "exact"))
    assert cli("bench", tmp_path, "--precision", "fast", "--runs", 1, "--json")["target"] == fast
    assert "--precision is 'low'" in cli("run", tmp_path, "--precision", "low", status=1)
    plain, asked = Config(tmp_path), Config(tmp_path)
    asked.enable_mkldnn_bfloat16()
    assert [create_predictor(c)._engine.model.target for c in (asked, plain)] == [fast, exact]
    monkeypatch.setenv("OUTBOARD_PRECISION", "fast")
    assert create_predictor(plain)._engine.model.target == fast
    monkeypatch.setenv("OUTBOARD_PRECISION", "bf16")
    with pytest.raises(outboard.OutboardError, match="OUTBOARD_PRECISION is 'bf16'"):
        create_predictor(plain)


def test_bytes_that_are_cut_and_joined_again_and_again_compile():
    def function(x):
        for _ in range(60):
            x = prims.concat([prims.narrow(x, 0, 1, 6), prims.narrow(x, 0, 0, 1)], 0)
        return x

    model = outboard.compile(outboard.trace(function, [spec("x", 7, dtype="uint8")]))
    x = np.arange(7, dtype="uint8")
    np.testing.assert_array_equal(model(x)[0], np.roll(x, -60))
