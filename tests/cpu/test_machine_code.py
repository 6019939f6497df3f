"""LLVM's own verifier accepts every kernel, so none reads a register that nothing wrote."""

import subprocess
import sys
from pathlib import Path

import pytest

from outboard.cpu.target import TARGETS
from recordings import case_names, unpack


@pytest.mark.integration
@pytest.mark.parametrize("target", [target.name for target in TARGETS])
def test_the_kernels_of_all_recorded_cases(target, tmp_path):
    one_format = {name.rpartition(".")[0]: name for name in case_names()}.values()
    models = [unpack(name, tmp_path) / "model" for name in one_format]
    command = [sys.executable, Path(__file__).with_name("verify_machine_code.py"), target, *models]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert "Verify generated machine code" in done.stderr
    assert int(done.stdout) > len(models)
