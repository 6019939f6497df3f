"""Recorded cases: a model, inputs, and the outputs that real Paddle gave."""

import functools
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import outboard

ARCHIVES = Path(__file__).parents[1] / "cases" / "recorded"
ENGINES = {
    "interpret": lambda program: functools.partial(outboard.interpret, program),
    "compile": lambda program: outboard.compile(program).run,
}


def relax_runner(program):
    import tvm

    executable = tvm.compile(outboard.to_relax(program), "llvm")
    main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]

    def run(feeds):
        results = main(*(tvm.runtime.tensor(feeds[spec.name]) for spec in program.inputs))
        return [result.numpy() for result in ([results] if len(program.outputs) == 1 else results)]

    return run


# TVM's own pipeline is too slow to build every case on each run of the tests.
ALL_ENGINES = ENGINES | {"relax": relax_runner}


@functools.cache
def _archive(family):
    with tarfile.open(ARCHIVES / f"{family}.tar.xz") as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def case_names():
    families = sorted(path.name.partition(".")[0] for path in ARCHIVES.glob("*.tar.xz"))
    return sorted({name.partition("/")[0] for family in families for name in _archive(family)})


def runs_of(names):
    """Every case on the interpreter, and one format of each on the compiler.

    Compiling takes far longer, so two in three of those runs wait for the integration tests.
    """
    compiled = {name.rpartition(".")[0]: name for name in names}.values()
    return [(name, "interpret") for name in names] + [
        pytest.param(name, "compile", marks=[pytest.mark.integration] * (index % 3 > 0))
        for index, name in enumerate(compiled)
    ]


def unpack(name, folder):
    """Write a recorded case under `folder`, and return its path."""
    for member, data in _archive(name.partition(".")[0]).items():
        if member.startswith(f"{name}/"):
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            (folder / member).write_bytes(data)
    return folder / name


def assert_agrees(got, expected, tolerance=1e-5):
    """Finite floats may differ by `tolerance` of the largest; all else must be equal."""
    described = (f"{x.dtype}{list(x.shape)}" for x in (got, expected))
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), " is not ".join(described)
    if expected.dtype.kind == "f":
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * float(largest))
    else:
        np.testing.assert_array_equal(got, expected)


def check_outputs(case, run):
    tolerance = json.loads((case / "case.json").read_text())["tol"]
    inputs = sorted(case.glob("input_*.npz"))
    assert inputs
    for path in inputs:
        expected = np.load(path.with_name(path.name.replace("input", "expected")))
        outputs = run(dict(np.load(path)))
        assert len(outputs) == len(expected)
        for index, got in enumerate(outputs):
            try:
                assert_agrees(got, expected[f"out{index}"], tolerance)
            except AssertionError as error:
                raise AssertionError(f"{path.stem}, out{index}: {error}") from None


def check_case(case, engine):
    check_outputs(case, ALL_ENGINES[engine](outboard.load(case / "model")))
