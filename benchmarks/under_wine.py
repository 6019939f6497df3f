"""Times PP-OCRv4 under Wine against Linux, in turns, and checks that their answers agree."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from engines import Settings
from workloads import HOME, MAIN

import wine  # isort: skip

_TURNS, _TURN_SECONDS = 16, 0.25


def ask(engine: subprocess.Popen[str], inputs: list[Path], save: Path | None = None) -> float:
    request = {"inputs": inputs, "seconds": _TURN_SECONDS, "save": save}
    print(json.dumps(request, default=str), file=engine.stdin, flush=True)
    return float(np.median(json.loads(engine.stdout.readline())["seconds"]))


def main() -> None:
    print("| Model | Linux, ms | Wine, ms | Ratio | Difference |\n|---|--:|--:|--:|--:|")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    for workload in MAIN[:3]:
        inputs, settings = workload.prepare(), Settings(str(workload.folder), 2)
        script = Path(__file__).with_name("engines.py"), json.dumps(["outboard", *settings])
        engines, results = [], []
        for python in [sys.executable], wine.windows_python():
            engines.append(subprocess.Popen([*python, *script], text=True, **pipes))
            ask(engines[-1], inputs, HOME / "result.npy")
            results.append(np.load(HOME / "result.npy"))
        turns = np.array([[ask(engine, inputs) for engine in engines] for _ in range(_TURNS)])
        times = " | ".join(f"{seconds * 1e3:.1f}" for seconds in np.median(turns, 0))
        ratio, difference = (
            np.median(turns[:, 1] / turns[:, 0]),
            np.abs(np.subtract(*results)).max(),
        )
        print(f"| {workload.label} | {times} | {ratio:.2f} | {difference:.0e} |", flush=True)
        for engine in engines:
            engine.communicate()


if __name__ == "__main__":
    main()
