"""Times a first build of custom operators, in Outboard and in Paddle: custom_build.py [SOURCE].

Each build runs in a new process with nothing cached, and is timed until its operators can be
called. Neither `import paddle` nor `import outboard` is counted.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tools"))

from environments import paddle_python  # noqa: E402

CASES = ROOT / "tests" / "custom" / "recorded" / "custom.tar.xz"
OUTBOARD = """
import outboard
start = time.perf_counter()
outboard.load_custom_ops(source)
"""
PADDLE = """
from paddle.utils import cpp_extension
start = time.perf_counter()
cpp_extension.load("operators", [source], build_directory=folder)
"""


def seconds(python: Path, script: str, source: Path, folder: str) -> float:
    before = "import sys, time\nsource, folder = sys.argv[1:]"
    after = "print(time.perf_counter() - start)"
    done = subprocess.run(
        [python, "-c", before + script + after, source, folder],
        env=os.environ | {"OUTBOARD_CACHE": folder, "CCACHE_DISABLE": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.split()[-1])


def source_of_cases(folder: str) -> Path:
    with tarfile.open(CASES) as archive:
        member = next(member for member in archive if member.name.endswith("ops.cc"))
        archive.extract(member, folder, filter="data")
    return Path(folder, member.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="by default, that of the test cases")
    parser.add_argument("--paddle", default="3.3.1", help="the release to compare with")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    paddle, ours = paddle_python(args.paddle), Path(sys.executable)
    rounds = []
    with tempfile.TemporaryDirectory() as scratch:
        source = args.source.resolve() if args.source else source_of_cases(scratch)
        for _ in range(args.runs):
            theirs, cache = tempfile.mkdtemp(dir=scratch), tempfile.mkdtemp(dir=scratch)
            builds = (paddle, PADDLE, theirs), (ours, OUTBOARD, cache), (ours, OUTBOARD, cache)
            rounds.append([seconds(python, code, source, place) for python, code, place in builds])
    slow, first, cached = map(statistics.median, zip(*rounds, strict=True))
    print(f"Medians of {args.runs} runs")
    print(f"Paddle {args.paddle}, first build  {slow:5.1f} s")
    print(f"Outboard, first build      {first:5.1f} s  ({slow / first:.1f}× faster)")
    print(f"Outboard, cached           {cached:5.1f} s")


if __name__ == "__main__":
    main()
