"""Races engines on a workload: checks their answers, then times them in turns."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engines import Settings
from workloads import HOME, Workload, python_for

_TURN_SECONDS = 0.25
# Of the largest output. It is wide enough for every engine's order of summation.
_TOLERANCE = 1e-3
# A peer may be less exact than that, but past this it computes something else.
_WRONG = 0.5


class StoppedError(Exception):
    """An engine cannot run the model."""


class Contestant:
    """The process is frozen between its turns, so that its idle threads cannot spin."""

    def __init__(self, engine: str, settings: Settings) -> None:
        self.start(python_for(engine), "engines.py", [engine, *settings], settings.threads)

    def start(self, python: Path, script: str, settings: list[Any], threads: int) -> None:
        """`settings` start with the engine's name."""
        self._log = HOME / f"{settings[0]}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, Path(__file__).with_name(script), json.dumps(settings)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"},
            )

    def __enter__(self) -> Contestant:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def run(self, inputs: Sequence[Path], seconds: float = 0, save: Path | None = None) -> Any:
        request = {"inputs": inputs, "seconds": seconds, "save": save}
        self._process.send_signal(signal.SIGCONT)
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            ending = f"{self._log.stem} stopped with status {self._process.wait()}; see {self._log}"
            raise StoppedError(f"{ending}:\n{self._log.read_text()[-2000:]}")
        self._process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def result(self, inputs: Sequence[Path]) -> np.ndarray:
        self.run(inputs, save=HOME / "result.npy")
        return np.load(HOME / "result.npy")


@dataclass
class Score:
    # The largest difference from Paddle, as a fraction of the largest output. With narrow
    # arithmetic, it is the root mean square of the differences over that of the outputs.
    error: float
    seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def spread(self) -> float:
        """Half the range between the quartiles, as a fraction of the median."""
        low, high = np.percentile(self.seconds, [25, 75])
        return float(high - low) / 2 / self.median


def _error(result: np.ndarray, expected: np.ndarray, is_narrow: bool) -> float:
    size = partial(np.linalg.norm, ord=2 if is_narrow else np.inf)
    is_alike = result.shape == expected.shape
    return float(size((result - expected).ravel()) / size(expected.ravel())) if is_alike else np.inf


def race(
    workload: Workload,
    engines: Sequence[str],
    threads: int,
    fixed: bool,
    rounds: int,
    is_fast: bool = False,
) -> dict[str, Score]:
    """The first engine must give Paddle's answers. Another that fails or is far off is left out."""
    inputs, is_narrow = workload.prepare(), is_fast or bool(workload.twin)
    shapes = {name: list(x.shape) for name, x in np.load(inputs[0]).items()} if fixed else None
    settings = Settings(str(workload.folder), threads, shapes, is_fast)
    plain = settings._replace(folder=str(workload.twin or workload.folder), is_fast=False)
    with Contestant("oracle", plain) as oracle:
        expected = oracle.result(inputs[-1:])
    with ExitStack() as stack:
        contestants, scores = {}, {}
        for engine in engines:
            contestants[engine] = stack.enter_context(
                Contestant(engine, plain if engine == "float32" else settings)
            )
            try:
                error = _error(contestants[engine].result(inputs), expected, is_narrow)
                if not error <= (_WRONG if is_narrow or engine != engines[0] else _TOLERANCE):
                    raise StoppedError(f"{engine} is off by {error:.1g}")
                scores[engine] = Score(error)
            except StoppedError as fault:
                if engine == engines[0]:
                    raise
                print(f"{workload.label}: {str(fault).splitlines()[0]}", file=sys.stderr)
        engines = list(scores)
        for turn in range(rounds):
            first = turn % len(engines)
            for engine in (*engines[first:], *engines[:first]):
                seconds = contestants[engine].run(inputs, _TURN_SECONDS)["seconds"]
                # The first pass of a turn finds the caches full of another engine's data.
                scores[engine].seconds += seconds[1:] or seconds
    return scores


def start_up(workload: Workload, engine: str, threads: int) -> tuple[float, float]:
    """Seconds from process start to first result, and peak megabytes, with warm disk caches."""
    inputs, trials = workload.prepare(), []
    for _ in range(4):
        start = time.perf_counter()
        with Contestant(engine, Settings(str(workload.folder), threads)) as contestant:
            contestant.run(inputs)
            seconds = time.perf_counter() - start
            trials.append((seconds, contestant.run(inputs, _TURN_SECONDS)["megabytes"]))
    seconds, megabytes = np.median(trials[1:], axis=0)
    return float(seconds), float(megabytes)
