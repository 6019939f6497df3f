"""Small files that ask for a great deal. Each is refused, in little memory."""

import gzip
import io
import json
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import outboard
import tiny_model as tiny
from graphs import spec
from outboard import OutboardError, ops
from outboard.formats import limits
from outboard.formats.protos import message_class
from outboard.ir import dims
from tiny_model import pir_files, pir_op, write

LOAD_EACH = """
import json, sys
import outboard
from trials import cap_memory

cap_memory(400 << 20)
for path in sys.argv[1:]:
    try:
        outboard.interpret(outboard.load(path), {"x": [[1, 2]]})
    except outboard.OutboardError as error:
        print(json.dumps(str(error)))
"""
GIBIBYTE_OF_ZEROS = gzip.compress(bytes(1 << 20)) * 1024


def header(size, type=tarfile.REGTYPE):
    member = tarfile.TarInfo("inference.json")
    member.size, member.type = size, type
    return member.tobuf(tarfile.GNU_FORMAT)


def zipped(data, method=zipfile.ZIP_DEFLATED, **claims):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("inference.json", data)
        for name, value in claims.items():
            setattr(archive.filelist[0], name, value)
    return file.getvalue()


def parameter(*shape):
    description = message_class("Tensor")(dtype=5, dims=shape).SerializeToString()
    document = tiny.pir_ops()
    document[1]["O"]["TT"]["D"][1] = list(shape)
    record = bytes(16) + len(description).to_bytes(4, "little") + description
    return pir_files(document) | {"inference.pdiparams": record}


def filled(number, shape, dtype="float32"):
    op = pir_op("full", [], number, shape, value=0.0, dtype=dtype)
    op["A"].append({"N": "shape", "AT": {"#": "1.a_intarray", "D": list(shape)}})
    return op


def ending_with(*more):
    """The small model, then `more`, whose last result is %100."""
    return pir_files([*tiny.pir_ops()[:-1], *more, tiny.pir_port("fetch", "y", [100], 7, col=0)])


def growing_loops(depth, x=6, level=0):
    """Nested loops, each of which makes its tensor longer."""
    carried, result = -1 - level, 100 + 10 * level
    inner = [pir_op("relu", [carried], result + 10)]
    inner = growing_loops(depth, carried, level + 1) if level + 1 < depth else inner
    pair = pir_op("", [result + 10, carried], result + 1) | {"#": "0.combine"}
    closing = pir_op("", [51, result + 2]) | {"#": "2.yield"}
    body = tiny.pir_region([*inner, pair, pir_op("concat", [result + 1, 50], result + 2), closing])
    body["blocks"][0]["args"] = [{"#": carried, "TT": pair["O"][0]["TT"]}]
    before = [] if level else [filled(50, [1], "int32"), tiny.pir_port("data", "go", [], 51, ())]
    return [*before, pir_op("while", [51, x], result) | {"regions": [body]}]


GREEDY = {
    "member.tar.gz": (gzip.compress(header(1 << 30)) + GIBIBYTE_OF_ZEROS, "too large to unpack"),
    "name.tar.gz": (
        gzip.compress(header(1 << 30, tarfile.GNUTYPE_LONGNAME)) + GIBIBYTE_OF_ZEROS,
        "too large to unpack",
    ),
    "name.tar": (header(1 << 60, tarfile.GNUTYPE_LONGNAME) + bytes(9999), "cannot be read"),
    "negative.tar": (header(-512) * 3 + bytes(9999), "cannot be read"),
    "claim.zip": (zipped(b"{}", file_size=1 << 33), "too large to unpack"),
    "denial.zip": (zipped(bytes(1 << 22), file_size=9), "cannot be read: Bad CRC"),
    "bzip2.zip": (zipped(b"{}", zipfile.ZIP_BZIP2), "other than deflate"),
    "lists": ({"inference.json": b"[" + b"[]," * (10 << 20) + b"0]"}, "not enough memory to read"),
    "weights": (parameter(1 << 40, 1 << 40), "ends before parameter 'w_10'"),
    "hollow": (parameter(0, 1 << 62, 1 << 62), "holds no tensor"),
    "result": (ending_with(filled(100, [1 << 31])), r"\(full -> %100\): there is not enough mem"),
    "product": (ending_with(filled(100, [1 << 32] * 2)), "not enough memory"),
    "axes": (ending_with(filled(100, [1] * 99)), "99 axes, but can have 32"),
    "attribute": (
        ending_with(filled(99, [1 << 30], "int64"), pir_op("reshape", [6, 99], 100)),
        "`shape` has 1073741824 computed values",
    ),
    "loops": (ending_with(*growing_loops(15)), r"\(while -> %\d+\): this loop is inside too many"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_greedy_files_under_a_memory_cap(tmp_path):
    for name, (files, _) in GREEDY.items():
        write(tmp_path / name, files) if isinstance(files, dict) else write(tmp_path, {name: files})
    command = [sys.executable, "-c", LOAD_EACH, *(tmp_path / name for name in GREEDY)]
    output = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[1] / "fuzzing")
    for text, (name, (_, message)) in zip(output.splitlines(), GREEDY.items(), strict=True):
        assert re.search(message, json.loads(text)), name


def test_loops_nested_as_deep_as_real_ones(tmp_path):
    program = outboard.load(write(tmp_path, ending_with(*growing_loops(5))))
    (y,) = outboard.interpret(program, {"x": tiny.X, "go": 0})
    np.testing.assert_array_equal(y, tiny.expected(tiny.X))


def test_folders_count_as_members(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_MEMBERS", 3)
    write(tmp_path, {"net.tar": header(0, tarfile.DIRTYPE) * 4 + bytes(1024)})
    with pytest.raises(OutboardError, match="has over 3 members"):
        outboard.load(tmp_path / "net.tar")


@pytest.mark.parametrize("step", [lambda n: n * n + 1, lambda n: n * 1001])
def test_arithmetic_on_sizes_wraps_as_it_does_on_data(step):
    def repeated(n):
        for _ in range(40):
            n = step(n)
        return n

    program = outboard.trace(lambda x: repeated(ops.cast(ops.shape(x), "int64")), [spec("x", None)])
    (got,) = outboard.interpret(program, {"x": np.ones(3)})
    np.testing.assert_array_equal(got, repeated(np.array([3])))


def test_an_attribute_that_overflows_machine_code():
    program = outboard.trace(lambda x: ops.roll(x, [-(2**63)], [0]), [spec("x", None)])
    with pytest.raises(OutboardError, match="a size overflows"):
        outboard.compile(program)


def test_sizes_may_nest_deeper_than_python_recurses():
    size = (symbol := dims.Symbol("n")).dim
    for step in range(3000):
        size = dims.minimum(size, 2 * step + symbol.dim // (step + 2)) + 1
    expected = 7
    for step in range(3000):
        expected = min(expected, 2 * step + 7 // (step + 2)) + 1
    assert dims.Substitution({symbol: 7})(size) == expected


IMAGE, FILTER = np.ones((1, 1, 4, 4), "float32"), np.ones((1, 1, 3, 3), "float32")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.flatten(ops.pad(x, [1, 0] * 24), 0, -1), "too intricate"),
        (lambda x: ops.conv2d(IMAGE, FILTER, stride=2**31, padding=2**31), "padding .* too large"),
        (lambda x: ops.conv2d_transpose(IMAGE, FILTER, output_padding=2**40), "from 0 to 0"),
        (lambda x: ops.conv2d_transpose(IMAGE, FILTER, stride=[1, 2**28]), "strides multiply"),
        (lambda x: ops.pad(x, [0] * 47 + [2**63 - 1]), "not enough memory"),
        (lambda x: ops.roll(x, [2**64], [0]), "`shifts` is .* but must be ints"),
        (lambda x: ops.scale(x, ops.full([2**30], 1.0)), "`scale` is .* but must be float"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_greedy_operators(function, message):
    with pytest.raises(OutboardError, match=message):
        outboard.trace(function, [spec("x", *[None] * 24)])
