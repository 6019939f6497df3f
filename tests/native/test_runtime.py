"""Calling compiled models: feeds, results, threads and memory."""

import gc
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import outboard
from graphs import conv, normal, spec, weights
from outboard import ops, prims
from recordings import assert_agrees

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def program():
    def function(x):
        y = ops.relu(conv(x, weights(RNG, 16, 3, 3, 3)))
        return ops.conv2d(y, normal(RNG, 4, 16, 5, 5))

    return outboard.trace(function, [spec("image", None, 3, None, None)])


@pytest.fixture(scope="module")
def model(program):
    return outboard.compile(program, threads=3)


def test_ordinary_variation_in_feeds(model):
    x = normal(RNG, 1, 3, 20, 20)
    (expected,) = model(x)
    read_only = np.frombuffer(b"\0" + x.tobytes(), "float32", offset=1).reshape(x.shape)
    for feed in (x.astype("float64"), np.asfortranarray(x), x.tolist(), read_only, x.astype(">f4")):
        np.testing.assert_array_equal(model.run({"image": feed})[0], expected)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "'image' is missing"),
        ({"x": 1}, "there is no input 'x'"),
        ({"image": np.zeros((3, 9, 9))}, "rank must be 4"),
        ({"image": np.zeros((1, 4, 9, 9))}, "axis 1 must be 3"),
        ({"image": np.full((1, 3, 9, 9), "a")}, "do not convert"),
        ({"image": [[1], [1, 2]]}, "not an array"),
        ({"image": np.zeros((1, 3, 9, 5))}, r"conv2d.*size 3 is too short for a window of 5"),
        ([1], "a dict of arrays"),
    ],
)
def test_bad_feeds_are_named(model, program, feeds, message):
    for run in (model.run, lambda feeds: outboard.interpret(program, feeds)):
        with pytest.raises(outboard.OutboardError, match=message):
            run(feeds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads is 0"),
        ({"target": "cuda"}, "Choose from native"),
        ({"shapes": {"image": (1, 3)}}, "no shape for input 'image'"),
        ({"shapes": {"x": (1,)}}, "there is no input 'x'"),
    ],
)
def test_bad_options_are_named(program, options, message):
    with pytest.raises(outboard.OutboardError, match=message):
        outboard.compile(program, **options)


def test_a_specialised_model_takes_its_own_shape_only(model, program):
    x = normal(RNG, 2, 3, 12, 30)
    fixed = outboard.compile(program, shapes={"image": x.shape})
    assert fixed.outputs[0].shape == (2, 4, 6, 24)
    assert_agrees(fixed(x)[0], model(x)[0])
    with pytest.raises(outboard.OutboardError, match="axis 0 must be 2"):
        fixed(x[:1])


def test_results_outlive_later_calls_and_the_model():
    model = outboard.compile(outboard.trace(lambda x: [x, x + 1, x + 1], [spec("x", None)]))
    x = np.arange(5, dtype="float32")
    same, first, second = model(x)
    model(x * 9)
    del model
    gc.collect()
    first += 1
    same[0] = 7
    assert (x[0], first[0], second[0]) == (0, 2, 1)


@pytest.mark.parametrize("size", [2**22, 2**32, 2**62])
def test_a_size_beyond_memory_is_refused(size):
    def function(count):
        return prims.full(prims.to_sizes(count) * 2, 1, np.dtype("float32"))

    model = outboard.compile(outboard.trace(function, [spec("count", dtype="int64")]))
    with pytest.raises(outboard.OutboardError, match="not enough memory"):
        model(size)
    assert model(2)[0].tolist() == [[1, 1], [1, 1]]


def test_many_callers_share_one_model_and_its_workers(model):
    inputs = [normal(RNG, 1, 3, 20 + 3 * k, 90 - 2 * k) for k in range(16)]
    expected = [model(x)[0] for x in inputs]
    before = {thread for thread in threading.enumerate() if thread.name.startswith("outboard")}
    with ThreadPoolExecutor(6) as callers:
        results = list(callers.map(model, inputs * 8))
    for (got,), wanted in zip(results, expected * 8, strict=True):
        np.testing.assert_array_equal(got, wanted)
    assert {t for t in threading.enumerate() if t.name.startswith("outboard")} == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_run(model):
    x = normal(RNG, 1, 3, 64, 64)
    (expected,) = model(x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(model(x)[0], expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_the_host_keeps_its_affinity_and_its_denormals(model):
    cpus = os.sched_getaffinity(0)
    model(normal(RNG, 1, 3, 64, 64))
    assert os.sched_getaffinity(0) == cpus
    assert np.float32(1e-37) / np.float32(1e3) > 0


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
def test_memory_follows_the_largest_input(model):
    def resident_megabytes():
        return (
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        )

    largest = normal(RNG, 1, 3, 160, 160)
    model(largest)
    before = resident_megabytes()
    for height, width in RNG.integers(8, 160, (300, 2)):
        model(largest[:, :, :height, :width])
    assert resident_megabytes() - before < 8  # Keeping each call's buffers would take 180.
