"""The Ray Data example, on a local Ray of its own."""

import tempfile

import pytest

import outboard
import scale_out
from isolated import PROJECT, output_of, python_with

# What keeps Ray on loopback was read from this release's source. Read it again before upgrading.
RAY = "ray==2.61.0"
COUNT = 300


@pytest.mark.integration
def test_ray_reads_what_one_process_does(tmp_path):
    model = outboard.compile(scale_out.MODEL)
    lines = [scale_out.make_line({"id": index}) for index in range(COUNT)]
    right = sum(scale_out.read(model, line["picture"]) == line["digits"] for line in lines)
    assert right > 0.9 * COUNT
    python = python_with("ray", RAY, *PROJECT["optional-dependencies"]["ray"])
    with tempfile.TemporaryDirectory() as short:  # Ray's sockets need a short path.
        command = [python, scale_out.__file__, f"--count={COUNT}"]
        output = output_of(command, tmp_path, RAY_TMPDIR=short)
    assert output.splitlines()[-1] == f"{right} of {COUNT} lines were read correctly."
