"""Exports give real Paddle's answers on the recorded cases, or are refused as documented."""

import json
import re
import zlib
from pathlib import Path

import pytest

import outboard
from onnx_runs import runner
from recordings import case_names, check_outputs, unpack

PAGE = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
# For each case that the manual lists, the operators that it says are refused.
REFUSED = {
    case: re.findall(r"`(\w+)`", operators)
    for operators, case in re.findall(r"^\| ([^|]*) \|[^|]*\| `(\w+\.\w+)` \|$", PAGE, re.MULTILINE)
}


def one_format_of_each(names):
    """Both formats lower to nearly the same primitives, so that one will do."""
    formats = {}
    for name in names:
        formats.setdefault(name.rpartition(".")[0], []).append(name)
    return [found[zlib.crc32(case.encode()) % len(found)] for case, found in formats.items()]


def exported(case):
    program = outboard.load(case / "model")
    for name in json.loads((case / "case.json").read_text()).get("grad", []):
        program = outboard.grad(program, wrt=name)
    return outboard.to_onnx(program)


def is_refused(name):
    return name.rpartition(".")[0] in REFUSED


@pytest.mark.parametrize("name", [n for n in one_format_of_each(case_names()) if not is_refused(n)])
def test_case(name, tmp_path):
    case = unpack(name, tmp_path)
    check_outputs(case, runner(exported(case)))


@pytest.mark.parametrize("name", list(filter(is_refused, case_names())))
def test_refusal_names_the_operator(name, tmp_path):
    operators = "|".join(REFUSED[name.rpartition(".")[0]])
    with pytest.raises(outboard.OutboardError, match=rf"operator \d+ \(({operators}) -> .*seeded"):
        exported(unpack(name, tmp_path))


def test_the_manual_lists_cases_that_exist():
    assert REFUSED and REFUSED.keys() <= {name.rpartition(".")[0] for name in case_names()}
