"""The digit reader that ships with the project. test_ppocr.py covers the other example."""

import subprocess
import sys

import numpy as np
import pytest

import outboard
import read_digits
from handwriting import HEIGHT, draw


def run_script(*arguments, cwd):
    command = [sys.executable, read_digits.__file__, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.fixture(scope="module")
def model():
    return outboard.compile(read_digits.MODEL)


@pytest.mark.parametrize("digits", ["7", "0123456789", "11000", "9081726354" * 6])
def test_one_compile_reads_lines_of_any_width(model, digits):
    assert read_digits.read(model, draw(digits, np.random.default_rng(1))) == digits


def test_the_script_shows_the_picture_and_the_reading(tmp_path):
    done = run_script("2718", cwd=tmp_path)
    *picture, reading = done.stdout.splitlines()
    assert (done.returncode, done.stderr, reading) == (0, "", "The model reads: 2718")
    assert len(picture) == HEIGHT
    assert "@" in "".join(picture)


def test_the_script_draws_digits_only(tmp_path):
    done = run_script("pi", cwd=tmp_path)
    assert done.returncode == 2
    assert "give 1 to 100 digits" in done.stderr
