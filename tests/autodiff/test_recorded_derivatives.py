"""Derivatives up to fifth order, recorded from PyTorch and central differences; Paddle's draws."""

import json
import tarfile
from pathlib import Path

import pytest

import outboard
from recordings import ENGINES, check_outputs, runs_of

ARCHIVE = Path(__file__).with_name("recorded.tar.xz")
with tarfile.open(ARCHIVE) as tar:
    NAMES = sorted(Path(name).parent.name for name in tar.getnames() if name.endswith("case.json"))


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("derivatives")
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(folder, filter="data")
    return {path.parent.name: path.parent for path in folder.rglob("case.json")}


@pytest.mark.parametrize(("name", "engine"), runs_of(NAMES))
def test_case(cases, name, engine):
    program = outboard.load(cases[name] / "model")
    for wrt in json.loads((cases[name] / "case.json").read_text()).get("grad", []):
        program = outboard.grad(program, wrt=wrt)
    check_outputs(cases[name], ENGINES[engine](program))
