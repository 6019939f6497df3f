"""However a model is damaged, it either runs or is refused with an OutboardError."""

import random
import subprocess
import sys

import pytest

import damage
import outboard
import trials
from archiving import pack
from tiny_model import legacy_files, pir_files


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize(
    "options",
    [
        "--only *.pir --sample 16 --count 20",
        "--only *.legacy --sample 16 --count 20",
        "--onnx --sample 10 --count 20",
        "--only index.* shape.* --sample 2 --count 4 --engine compile",
        "--only index.* shape.* --sample 2 --count 50 --engine compile --damage feeds",
    ],
)
def test_damaged_recordings(options):
    command = [sys.executable, trials.__file__, *options.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " ran" in done.stdout or " refused" in done.stdout


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".zip"])
def test_damaged_archives(tmp_path, suffix):
    whole = [pack(tmp_path / f"net{suffix}", f()).read_bytes() for f in (legacy_files, pir_files)]
    refusals = 0
    for seed in range(150):
        rng = random.Random(seed)
        data = rng.choice(whole).rstrip(b"\0") if suffix == ".tar" else rng.choice(whole)
        (path := tmp_path / f"{seed}{suffix}").write_bytes(damage.any_bytes(data, rng))
        try:
            outboard.load(path)
        except outboard.OutboardError:
            refusals += 1
    assert refusals > 0
