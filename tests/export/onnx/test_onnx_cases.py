"""Exports give real Paddle's answers on the recorded cases, or are refused as documented.

Each runs under ONNX Runtime, and is then read back.
"""

import functools
import json
import re
import zlib
from fnmatch import fnmatch
from pathlib import Path

import pytest

import outboard
from onnx_runs import runner
from recordings import case_names, check_outputs, unpack

PAGE = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
# For each pattern of cases that the manual lists, the operators that it says are refused.
REFUSED = {
    pattern: re.findall(r"`(\w+)`", operators)
    for operators, cases in re.findall(r"^\| ([^|]*) \|[^|]*\| (`[^|]*\*`) \|$", PAGE, re.MULTILINE)
    for pattern in re.findall(r"`(\w+\.[\w*]+)`", cases)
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


def refused_in(name):
    return [op for pattern, ops in REFUSED.items() if fnmatch(name, pattern) for op in ops]


@pytest.mark.parametrize("name", [n for n in one_format_of_each(case_names()) if not refused_in(n)])
def test_case(name, tmp_path):
    case = unpack(name, tmp_path)
    check_outputs(case, runner(model := exported(case)))
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    check_outputs(case, functools.partial(outboard.interpret, outboard.load(path)))


@pytest.mark.parametrize("name", list(filter(refused_in, case_names())))
def test_refusal_names_the_operator(name, tmp_path):
    operators = "|".join(refused_in(name))
    with pytest.raises(outboard.OutboardError, match=rf"operator \d+ \(({operators}) -> .*seeded"):
        exported(unpack(name, tmp_path))


def test_the_manual_lists_cases_that_exist():
    names = case_names()
    assert REFUSED and all(any(fnmatch(name, pattern) for name in names) for pattern in REFUSED)
