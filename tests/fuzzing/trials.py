"""Damages recorded models, and lists what ends otherwise than in a result or an OutboardError.

    python tests/fuzzing/trials.py --count 10
    python tests/fuzzing/trials.py --engine compile --damage feeds --only 'moving.*'
    python tests/fuzzing/trials.py --onnx

It needs Linux. Each model's trials run in a child process, under limits on memory and CPU time.
"""

import argparse
import collections
import fnmatch
import math
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "support"))

import damage
import outboard
import outboard.api.loading
import outboard.lowering
from recordings import case_names, unpack

MEMORY = 1 << 30  # More than the process has already.
SECONDS = {"interpret": 10, "compile": 60}
_LARGEST_FEED = 1 << 16


class Overtime(BaseException):
    pass


def cap_memory(room=MEMORY):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limit = pages * resource.getpagesize() + room
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _fitted(program, feeds):
    """Feeds for whatever inputs a damaged model has, or None if they would be large."""
    fitted = {}
    for spec in program.inputs:
        old = feeds.get(spec.name, np.ones(1))
        sizes = old.shape if old.ndim == len(spec.shape) else [2] * len(spec.shape)
        shape = [n if isinstance(n, int) else m for n, m in zip(spec.shape, sizes, strict=True)]
        if math.prod(max(n, 1) for n in shape) > _LARGEST_FEED:
            return None
        with np.errstate(all="ignore"):
            fitted[spec.name] = np.resize(old, shape).astype(spec.dtype)
    return fitted


def _shapes(run):
    try:
        return [result.shape for result in run()]
    except outboard.OutboardError as error:
        if not all(line.isprintable() for line in str(error).split("\n")):
            raise AssertionError(f"a file's text is not escaped in {error!r}") from None
        return "no memory" if "memory" in str(error) else "refused"


def _run(program, model, feeds):
    expected = _shapes(lambda: outboard.interpret(program, feeds))
    # The engines need different amounts of memory.
    if model and expected != "no memory":
        got = _shapes(lambda: model.run(feeds))
        assert got in (expected, "no memory"), f"compiled: {got}, interpreted: {expected}"
    return "refused" if isinstance(expected, str) else "ran"


class Trials:
    def __init__(self, case, engine, as_onnx=False):
        self.folder, self.engine = case / "model", engine
        if as_onnx:
            program, self.folder = outboard.load(self.folder), case / "onnx"
            self.folder.mkdir()
            outboard.to_onnx(program, self.folder / "model.onnx")
        self.feeds = dict(np.load(case / "input_0.npz"))
        self.files = {path: path.read_bytes() for path in sorted(self.folder.iterdir())}
        (self.graph,) = (
            x for x in self.files if x.name.endswith((".json", ".pdmodel", "__model__", ".onnx"))
        )
        # A damaged loop may never end, which is no fault of Outboard's.
        self.loops = any(word in self.files[self.graph] for word in (b"while", b"Loop"))
        self._intact = None

    def _load(self):
        program = outboard.load(self.folder)
        return program, outboard.compile(program, threads=2) if self.engine == "compile" else None

    def damage_feeds(self, rng):
        if self.loops or not self.feeds:
            return "skipped"
        self._intact = self._intact or self._load()
        return _run(*self._intact, damage.feeds(self.feeds, rng))

    def damage_files(self, rng):
        path = self.graph
        way = {".json": damage.pir_graph, ".onnx": damage.onnx_graph}.get(
            path.suffix, damage.legacy_graph
        )
        if rng.random() < 0.1:
            path, way = (
                rng.choice([path for path in self.files if self.files[path]]),
                damage.any_bytes,
            )
        for file, data in self.files.items():
            file.unlink()  # An earlier trial may still have the old file mapped.
            file.write_bytes(way(data, rng) if file == path else data)
        loaded = []
        if isinstance(_shapes(lambda: loaded.extend(self._load()) or []), str):
            return "refused"
        feeds = None if self.loops else _fitted(loaded[0], self.feeds)
        return "loaded" if feeds is None else _run(*loaded, feeds)


def _interrupt(*_):
    raise Overtime


def _describe(error):
    frames = traceback.extract_tb(error.__traceback__)
    own = [f"{Path(f.filename).name}:{f.lineno}" for f in frames if "/outboard/" in f.filename]
    return f"{type(error).__name__}: {error!s:.150} at {' '.join(own[-8:])}"


def _work(case, options, seeds, sender):
    cap_memory()
    warnings.simplefilter("error", RuntimeWarning)
    signal.signal(signal.SIGPROF, _interrupt)
    seconds = options.seconds or SECONDS[options.engine]
    try:
        trials = Trials(case, options.engine, options.onnx)
    except outboard.OutboardError:  # It has no ONNX form.
        for _ in seeds:
            sender.send(("skipped", None))
        os._exit(0)
    for seed in seeds:
        # Python's handler says where a trial was stuck, but cannot stop machine code.
        signal.setitimer(signal.ITIMER_VIRTUAL, 2 * seconds)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            rng = random.Random(f"{case.name} {seed}")
            sender.send((getattr(trials, f"damage_{options.damage}")(rng), None))
        except (Exception, Overtime) as error:
            sender.send(("faults", _describe(error)))
    os._exit(0)


def try_case(name, options):
    """(seed, outcome, fault or None) for each trial."""
    seeds = collections.deque(range(options.seed, options.seed + options.count))
    while seeds:
        with tempfile.TemporaryDirectory() as folder:
            receiver, sender = multiprocessing.Pipe(duplex=False)
            arguments = unpack(name, Path(folder)), options, list(seeds), sender
            child = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
            child.start()
            sender.close()
            try:
                while seeds:
                    outcome = receiver.recv()
                    yield seeds.popleft(), *outcome
            except EOFError:
                child.join()
                yield seeds.popleft(), "faults", f"the process ended with {child.exitcode}"
            child.join()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns for the cases' names")
    parser.add_argument(
        "--sample", type=int, default=math.inf, help="how many of those cases to take"
    )
    parser.add_argument("--count", type=int, default=10, help="trials for each case")
    parser.add_argument("--seed", type=int, default=0, help="the first trial's seed")
    parser.add_argument("--damage", choices=["files", "feeds"], default="files")
    parser.add_argument("--onnx", action="store_true", help="damage each model's ONNX form")
    parser.add_argument("--engine", choices=list(SECONDS), default="interpret")
    parser.add_argument("--seconds", type=float, help="the CPU time that a trial may take")
    options = parser.parse_args()
    names = [n for n in case_names() if any(fnmatch.fnmatch(n, glob) for glob in options.only)]
    if options.engine == "compile":  # Once, and not in each child.
        import outboard.cpu.build
    if options.onnx:
        import outboard.export.onnx.model
        import outboard.formats.onnx.reader
        import outboard.lowering.onnx  # noqa: F401
    tally = collections.Counter()
    for name in random.Random(options.seed).sample(names, min(options.sample, len(names))):
        for seed, outcome, fault in try_case(name, options):
            tally[outcome] += 1
            if fault:
                print(f"{name} --seed {seed}: {fault}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(tally.items())))
    sys.exit(tally["faults"] > 0)


if __name__ == "__main__":
    main()
