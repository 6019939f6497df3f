"""Runs export.py under both Paddle releases."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "support"), str(HERE.parent.parent / "tools")]

from environments import paddle_python  # noqa: E402

RELEASES = ("2.6.2", "3.3.1")


def export(source, folder, *options, releases=RELEASES, quiet=False):
    """Whether every case was written."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    statuses = [
        subprocess.run(
            [paddle_python(release), HERE / "export.py", source, folder, *map(str, options)],
            env=environment,
            stderr=subprocess.DEVNULL if quiet else None,
        ).returncode
        for release in releases
    ]
    return not any(statuses)
