"""Code for CPUs that this machine may lack, run by the real loader on emulators."""

import json
import platform
import random
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import emulators
import every_primitive
import outboard
from graphs import conv, normal, spec, weights
from narrow_layers import float_layers, quantized_layers, quantized_stems, rounded_at_every_step
from outboard import ops
from outboard.cpu.target import find_target
from outboard.store import building
from random_layers import attention, chained, pick, product, transposition
from recordings import case_names, check_outputs, unpack

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulators are set up for x86"),
]


def network(rng):
    """Each kind of product, at sizes that several threads share."""

    def function(x):
        x = ops.relu(conv(x, weights(rng, 40, 3, 3, 3), stride=2, padding=1))
        x = x + conv(x, weights(rng, 40, 40, 3, 3), padding=1)
        x = conv(conv(x, weights(rng, 40, 1, 3, 3), groups=40), weights(rng, 18, 40, 1, 1))
        return ops.flatten(x, 0, 2) @ weights(rng, x.shape[3], 70)

    return outboard.trace(function, [spec("x", None, 3, None, 60)])


def own_case(folder, program, feeds, tolerance=1e-5):
    """A case like the recorded ones, whose answers are the interpreter's."""
    folder.mkdir()
    (folder / "case.json").write_text(json.dumps({"tol": tolerance}))
    np.savez(folder / "input_0.npz", **feeds)
    results = outboard.interpret(program, feeds)
    np.savez(folder / "expected_0.npz", **{f"out{k}": x for k, x in enumerate(results)})
    return folder, program


def random_case(folder, makers, seed=0):
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    shapes, functions = zip(*(make(choose, rng) for make in makers), strict=True)
    inputs = [
        spec(f"x{k}", *(None if isinstance(n, range) else n for n in shape))
        for k, shape in enumerate(shapes)
    ]
    program = outboard.trace(lambda *xs: [f(x) for f, x in zip(functions, xs, strict=True)], inputs)
    arrays = (normal(rng, *pick(choose, shape)) for shape in shapes)
    return own_case(folder, program, {port.name: x for port, x in zip(inputs, arrays, strict=True)})


def check_on(python, cases, target, expected_target=None, precision="exact"):
    for folder, program in cases:
        outboard.compile(program, target=target, precision=precision).save(
            folder / "model.outboard"
        )
    command = [*python, Path(__file__).with_name("run_saved.py"), *(case for case, _ in cases)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == [expected_target or target] * len(cases)
    for folder, _ in cases:
        outputs = (list(np.load(path).values()) for path in sorted(folder.glob("output_*")))
        check_outputs(folder, lambda _, outputs=outputs: next(outputs))


@pytest.fixture
def layers(tmp_path):
    rng = np.random.default_rng(0)
    return own_case(tmp_path / "network", network(rng), {"x": normal(rng, 2, 3, 50, 60)})


@pytest.mark.parametrize(
    ("target", "python", "first"),
    [
        ("neon", emulators.aarch64_python, 0),
        ("avx512", emulators.avx512_python, 1),
        ("x86-64", lambda: emulators.x86_python("Nehalem"), 2),
    ],
    ids=["neon", "avx512", "x86-64"],
)
def test_target(target, python, first, layers, tmp_path):
    recorded = [unpack(name, tmp_path) for name in case_names()[first::80]]
    cases = [
        own_case(tmp_path / "every", every_primitive.program(), every_primitive.feeds()),
        layers,
        random_case(tmp_path / "random", [attention, chained, product, transposition] * 2),
        *((case, outboard.load(case / "model")) for case in recorded),
    ]
    check_on(python(), cases, target)


@pytest.mark.parametrize(
    ("target", "python"),
    [
        ("neon-dot", lambda: emulators.aarch64_python("cortex-a76")),
        ("avx512-vnni", emulators.avx512_python),
    ],
    ids=["neon-dot", "avx512-vnni"],
)
def test_integer_products(target, python, tmp_path):
    cases = [
        own_case(tmp_path / str(seed), *make(random.Random(seed), np.random.default_rng(seed)), 0)
        for seed, make in enumerate(
            [quantized_layers, quantized_layers, quantized_stems, rounded_at_every_step]
        )
    ]
    if target == "avx512-vnni":
        cases.append(
            own_case(
                tmp_path / "fast", *float_layers(random.Random(0), np.random.default_rng(0)), 1e-3
            )
        )
    check_on(python(), cases, target, precision="fast")


def test_the_kernels_of_avx2_vnni(tmp_path, monkeypatch):
    """No emulator has AVX-VNNI, so they take AVX-512's encoding of the same instructions."""
    wide, narrow = map(find_target, ["avx512-vnni", "avx2-vnni"])
    shape = {x: getattr(narrow, x) for x in ("vector_bytes", "registers", "microkernels")}
    monkeypatch.setattr(building, "target_for", lambda *_: replace(wide, **shape, precision="fast"))
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    cases = [
        own_case(tmp_path / str(error), *make(random.Random(0), np.random.default_rng(0)), error)
        for make, error in [(quantized_layers, 0), (float_layers, 1e-3)]
    ]
    check_on(emulators.avx512_python(), cases, wide.name, precision="fast")


def test_avx2_code_runs_on_the_first_cpu_that_had_it(layers):
    check_on(emulators.x86_python("Haswell-noTSX,check=off"), [layers], "avx2")


def test_an_older_cpu_rebuilds_what_it_cannot_run(tmp_path):
    case = unpack("nn.linear.pir", tmp_path)
    cases = [(case, outboard.load(case / "model"))]
    # Into the cache, where the rebuild will find it: the compiler is slow on an emulator.
    outboard.compile(case / "model", target="avx2").save(case / "model.outboard")
    outboard.load_compiled(case / "model.outboard", target="x86-64")
    check_on(emulators.x86_python("Nehalem"), cases, "avx2", expected_target="x86-64")
