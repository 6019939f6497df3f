"""Shows how the code that Outboard generates for some models differs between two commits.

    python tools/diff_code.py HEAD~1 HEAD ppocr/det examples/digits --target avx512

A refactoring should show no difference. The exit status is 1 if there is one.
"""

from __future__ import annotations

import argparse
import difflib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
WORKING_TREE = "."


def source_at(commit: str, scratch: str) -> Path:
    if commit == WORKING_TREE:
        return ROOT / "src"
    folder = Path(tempfile.mkdtemp(dir=scratch))
    packed = subprocess.check_output(
        ["git", "archive", "--end-of-options", commit, "src"], cwd=ROOT
    )
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "src"


def listing(source: Path, arguments: list[str]) -> list[str]:
    command = [sys.executable, "-m", "outboard", "inspect", *arguments]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return subprocess.check_output(command, env=environment, text=True).splitlines(keepends=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commits", nargs=2, help=f"'{WORKING_TREE}' is the working tree")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--stage", default="asm", help="any stage of `outboard inspect`")
    parser.add_argument("--target", default="native")
    given, status = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as threads:
        sources = [source_at(commit, scratch) for commit in given.commits]
        for model in given.models:
            arguments = [model, "--stage", given.stage, "--target", given.target]
            old, new = threads.map(listing, sources, [arguments] * 2)
            print(f"{model}: {'the same' if old == new else 'differs'}", file=sys.stderr)
            if old != new:
                before, after = (f"{model} at {commit}" for commit in given.commits)
                sys.stdout.writelines(difflib.unified_diff(old, new, before, after))
                status = 1
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError:
        sys.exit(2)  # The command has said why.
