"""LLVM's own verifier accepts every kernel, so none reads a register that nothing wrote."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import outboard
from narrow_layers import float_layers, quantized_layers, rounded_at_every_step
from outboard.cpu.target import ALL_TARGETS, TARGETS
from recordings import case_names, unpack


@pytest.mark.integration
@pytest.mark.parametrize(("number", "target"), list(enumerate(x.name for x in TARGETS)))
def test_the_kernels_of_the_recorded_cases(number, target, tmp_path):
    """All of them take twenty minutes, so that needs VERIFY_ALL=1. LLVM has got AVX-512 wrong."""
    names = list({name.rpartition(".")[0]: name for name in case_names()}.values())
    sample = [*names[::3], "collected.pad3d_reflect_dynamic.pir"]
    sample = sample if target == "avx512" else names[number - 1 :: 12]
    own = names if os.environ.get("VERIFY_ALL") else sample
    models = [unpack(name, tmp_path) / "model" for name in own]
    command = [sys.executable, Path(__file__).with_name("verify_machine_code.py"), target, *models]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert "Verify generated machine code" in done.stderr
    assert int(done.stdout) > len(models) // 2


@pytest.mark.integration
@pytest.mark.parametrize("target", [x.name for x in ALL_TARGETS if len(x.microkernels) > 1])
def test_the_integer_kernels(target, tmp_path):
    for make in quantized_layers, float_layers, rounded_at_every_step:
        program, _ = make(random.Random(0), np.random.default_rng(0))
        outboard.to_onnx(program, tmp_path / f"{make.__name__}.onnx")
    script = Path(__file__).with_name("verify_machine_code.py")
    command = [sys.executable, script, target, *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
