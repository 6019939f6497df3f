"""Calls from `trace`: arguments, results, failures, memory and threads."""

import ctypes
import functools
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec, ops, prims
from recordings import ENGINES, assert_agrees

pytestmark = pytest.mark.xdist_group("custom")

VECTOR = TensorSpec("x", "float32", ["n"])
X = np.array([0.5, -1, 2], np.float32)
PLAIN = {"flag": True, "small": 1, "real": 2, "big": 3, "text": ""}
PLAIN |= {name: [] for name in ("smalls", "reals", "bigs", "texts")}


@pytest.fixture(params=ENGINES)
def build(request):
    """From a function and its inputs' specs to something that takes arrays by position."""

    def built(function, *specs):
        run = ENGINES[request.param](outboard.trace(function, specs))
        return lambda *arrays: run({s.name: x for s, x in zip(specs, arrays, strict=True)})

    return built


def random_attributes(rng):
    def integers(bits, count):
        ends = [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]
        return [int(rng.choice([*ends, int(rng.integers(*ends))])) for _ in range(count)]

    def floats(count):
        return rng.choice([np.nan, -np.inf, -0.0, 1e-45, 3.4e38, rng.normal()], count).tolist()

    def texts(count):
        letters = ["a", "\0", "é", "桨", "🚣", "\n", '"']
        return [
            "".join(letters[k] for k in rng.integers(7, size=n))
            for n in rng.integers(12, size=count)
        ]

    makers = functools.partial(integers, 32), floats, functools.partial(integers, 64), texts
    singles, lists = [make(1)[0] for make in makers], [make(rng.integers(4)) for make in makers]
    return [bool(rng.integers(2)), *singles, *lists]


def spelled(value, code):
    if isinstance(value, list):
        return b"".join(spelled(item, code) for item in value) + b";"
    return value.encode() + b"|" if code == "s" else struct.pack(code, value)


def test_attributes_arrive_exactly(build, features):
    draws = [random_attributes(np.random.default_rng(seed)) for seed in range(20)]
    doubles = [0.1, -0.0, 0.0, 5e-324, 1.7e308, np.inf]

    def function(x):
        spelt = [features.spell(x, *attributes) for attributes in draws]
        return spelt + [features.spell_double(x, wide=number) for number in doubles]

    expected = [b"".join(map(spelled, attributes, "?ifqsifqs")) for attributes in draws]
    expected += [struct.pack("d", number) for number in doubles]
    assert [result.tobytes() for result in build(function, VECTOR)(X)] == expected


def test_numpy_values_are_attributes_too(features):
    given = PLAIN | {"flag": np.True_, "big": np.uint8(3), "smalls": np.arange(0), "bigs": ()}
    program = outboard.trace(lambda x: [features.spell(x=x, **a) for a in (PLAIN, given)], [VECTOR])
    np.testing.assert_array_equal(*outboard.interpret(program, {"x": X}))


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("flag", 1, "not of"),
        ("small", True, "not of"),
        ("small", 2.0, "not of"),
        ("small", None, "not of"),
        ("real", "1", "not of"),
        ("text", b"a", "not of"),
        ("text", "\ud800", "not of"),
        ("smalls", 1, "not of"),
        ("smalls", [[1]], "not of"),
        ("reals", np.array(1.0), "not of"),
        ("texts", "ab", "not of"),
        ("small", 2**31, "out of range"),
        ("smalls", [0, -(2**31) - 1], "out of range"),
        ("big", 2**63, "out of range"),
        ("bigs", [np.uint64(2**63)], "out of range"),
        ("real", 1e39, "out of range"),
        ("reals", [10**400], "out of range"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_bad_attribute_is_refused(name, value, fault, features):
    with pytest.raises(OutboardError, match=rf"\(spell\): attribute '{name}' is .*{fault}"):
        outboard.trace(lambda x: features.spell(x, **PLAIN | {name: value}), [VECTOR])


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda f, x: f.cube(x), "attribute 'gain' is missing. Its attributes are gain: float"),
        (lambda f, x: f.cube(x, gain=1, bias=2), "no attribute 'bias'"),
        (lambda f, x: f.cube(x, 1, gain=2), "`gain` is given twice"),
        (lambda f, x: f.cube(x, x=x, gain=2), "`x` is given twice"),
        (lambda f, x: f.cube(x, 1, 2), "too many for cube(x: Tensor, gain: float)"),
        (lambda f, x: f.cube(gain=1), "input 'X' is missing"),
        (lambda f, x: f.cube([x], 1), "must be a tensor"),
        (lambda f, x: f.join(x, 0), "must be a list of tensors"),
        (lambda f, x: f.cubes(x), "no custom operator 'cubes' in <CustomOperators cube, grow"),
    ],
)
def test_a_bad_call_is_refused(call, complaint, features):
    with pytest.raises(OutboardError, match=re.escape(complaint)):
        outboard.trace(functools.partial(call, features), [VECTOR])


def test_inference_can_refuse(edges):
    with pytest.raises(OutboardError, match=r"\(address\): give a vector \[edges.cc:\d+\]"):
        outboard.trace(edges.address, [TensorSpec("x", "float32", ["n", 2])])
    with pytest.raises(OutboardError, match="dtype function gives complex64"):
        outboard.trace(lambda x: edges.narrow(x, 1, "complex"), [VECTOR])
    with pytest.raises(OutboardError, match=r"inside `outboard\.trace`"):
        edges.moody(X)


def test_only_sizes_that_no_input_changes_are_promised(features):
    def shape(*sizes):
        spec = TensorSpec("x", "float32", sizes)
        program = outboard.trace(lambda x: features.join([x, np.ones((3, 2), "f4")], 0), [spec])
        return [size if isinstance(size, int) else None for size in program.outputs[0].shape]

    assert (shape(4, 2), shape("n", 2)) == ([7, 2], [None, 2])


def test_in_place_operators_leave_their_arguments_alone(build, features):
    def function(x):
        twice, bumped, absent = features.bump(x, [x, X])
        assert absent is None
        return [twice, *bumped, features.bump(x, [], extra=x)[2], x]

    given = X.copy()
    results = build(function, VECTOR)(given)
    np.testing.assert_array_equal([*results, given], [2 * X, X + 1, X + 2, X + 10, X, X])


def test_sizes_from_data_in_branches_and_loops(build, features):
    def function(x):
        def trip(_, rows):
            kept = features.best(rows - 1, ops.reshape(rows, [-1]) - 1)[0]
            return prims.cond(
                ops.sum(kept) > 4, lambda: [kept], lambda: [features.join([kept] * 2, 0)]
            )

        return prims.repeat(3, [ops.reshape(x, [-1, 1])], trip)

    run = build(function, VECTOR)
    for length in (9, 0, 4, 30):
        expected = x = np.arange(length, dtype=np.float32)
        for _ in range(3):
            expected = np.sort(expected[expected > 1] - 1)[::-1]
            expected = expected if expected.sum() > 4 else np.tile(expected, 2)
        assert_agrees(run(x)[0], expected[:, None])


def test_inputs_are_not_copied(build, edges):
    assert build(edges.address, VECTOR)(X)[0] == X.ctypes.data


def test_results_never_share_memory(build, edges):
    run, x, y = build(edges.share, VECTOR, TensorSpec("y", "float32", ["n"])), X.copy(), X + 1
    for result in run(x, y):
        result[:] = 7
    x[:] = 9  # The operator has kept its first input.
    np.testing.assert_array_equal(run(x, y), [x, [-1, 0, 3], [-1, 0, 3], X])
    np.testing.assert_array_equal(y, X + 1)


def test_calls_are_neither_merged_nor_folded(build, edges):
    run = build(lambda: [edges.count(2**40), edges.count(2**40)])
    assert np.diff(np.ravel([*run(), *run()])).tolist() == [2**40] * 3


def test_half_precision_rounds_as_numpy_does(build, edges):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    gains = [1.0, 1.5, 0.3, 2**-11]
    run = build(
        lambda x: [edges.narrow(x, gain, "float16") for gain in gains],
        TensorSpec("x", "f2", [None]),
    )
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(run(every), np.outer(gains, every).astype(np.float16))


def test_denormal_numbers_are_kept(build, features):
    x = np.array([1e-14], np.float32)
    assert build(lambda x: features.cube(x, 1), VECTOR)(x)[0] == x * x * x > 0


COMPLAINTS = {
    1: r"桨 has 3 elements \{0\} \\x1b\[31m \[edges.cc:\d+\]",
    2: r"`x.is_gpu\(\)` is false",
    3: "thrown with float32",
    4: "1 is not nine",
    5: "it threw something that is no std::exception",
    6: "a tensor of float32 is read as float64",
    7: "there is not enough memory",
    8: "the kernel gave 0 tensors, but its outputs need 1",
    9: "the kernel gave no tensor for Out",
    10: r"the kernel made Out int32\[3\], but it must be float32\[3\]",
    11: r"the kernel made Out float32\[2, 2\]",
    12: r"the kernel made Out float32\[1\]",
    13: "the kernel writes to an input",
    14: "moody does not take float32",
    15: r"no tensor can have the shape \[-1\]",
    16: r"a tensor of shape \[3\] has no rows",
}


def test_a_failure_is_an_error_and_the_model_stays_usable(build, edges):
    run = build(lambda x: edges.moody(x) * 2, TensorSpec("x", "float32", [3]))
    for mood, complaint in COMPLAINTS.items():
        with pytest.raises(OutboardError, match=rf"^operator \(moody\): {complaint}"):
            run(given := np.full(3, mood, np.float32))
        assert given.tolist() == [mood] * 3
        np.testing.assert_array_equal(run(X)[0], 2 * X)


def test_threads_get_their_own_results_and_complaints(build, edges):
    run = build(lambda x: edges.moody(x) + 1, VECTOR)

    def work(length):
        x = np.full(length, -length, np.float32)
        for _ in range(50):
            np.testing.assert_array_equal(run(x)[0], x + 1)
            with pytest.raises(OutboardError, match=f" has {length} elements"):
                run(np.ones_like(x))

    with ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(work, [3, 5000, 70, 40000]))) == 4


def allocated_bytes():
    class Totals(ctypes.Structure):
        _fields_ = (("words", ctypes.c_size_t * 10),)

    totals = ctypes.CFUNCTYPE(Totals)(("mallinfo2", ctypes.CDLL(None)))().words
    return totals[4] + totals[7]  # Mapped, and in use on the heap.


def test_nothing_leaks(build, edges):
    run = build(lambda x: edges.moody(edges.moody(x - 100) + 100), VECTOR)
    x = np.zeros(2**18, np.float32)

    def work():
        for x[0] in (0, 1, 8, 10, 13, 0):
            try:
                run(x)
            except OutboardError:
                assert x[0]
        return allocated_bytes()

    before = work()
    assert [work() for _ in range(10)][-1] - before < x.nbytes
