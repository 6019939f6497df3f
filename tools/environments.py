"""Python environments that hold real Paddle, for the oracle and the benchmarks."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

HOME = Path.home() / ".cache" / "paddle-oracles"
_NUMPY = {"2": "numpy==1.26.4", "3": "numpy>=2"}


def environment(name: str, *requirements: str) -> Path:
    """The Python of an environment with these packages, installed on first use."""
    python, ready = HOME / name / "bin" / "python", HOME / name / "ready"
    if not ready.exists():
        print(f"installing {' '.join(requirements)} in {HOME / name}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", HOME / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        ready.touch()
    return python


def paddle_python(version: str) -> Path:
    return environment(version, f"paddlepaddle=={version}", _NUMPY[version[0]], "setuptools")
