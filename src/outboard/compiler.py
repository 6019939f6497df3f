"""Compiles a model, or finds it in the cache.

What only a compile needs is imported late, so that a cached model starts quickly.
"""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from outboard._version import __version__
from outboard.formats.locate import locate
from outboard.ir.printer import fingerprint
from outboard.loading import load
from outboard.program import Program, Shapes, graph_of, with_graph
from outboard.runtime import cache
from outboard.runtime.artifact import Artifact
from outboard.runtime.model import Model, check_threads
from outboard.runtime.targets import Target, find_target

# Takes what is being done, and the fraction of the whole compilation that is finished.
Progress = Callable[[str, float], None]


def _silent(activity: str, fraction: float) -> None:
    pass


@functools.cache
def _compiler_identity() -> str:
    """The version and the source, since installs from two commits can share a version."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _build(program: Program, target: Target, progress: Progress) -> Artifact:
    progress("Simplifying", 0)
    from outboard.backends.tvm.build import build
    from outboard.stages import STAGES, graph_at

    graph = graph_at(STAGES[-1], graph_of(program), target)
    progress("Generating kernels", 0.3)

    def report(done: int, total: int) -> None:
        progress("Building", 0.7 + 0.3 * done / total)

    return build(with_graph(program, graph), target, report)


def _cached(
    identity: str,
    program: Callable[[], Program],
    threads: int | None,
    name: str,
    progress: Progress,
) -> Model:
    target, thread_count = find_target(name), check_threads(threads)
    key = hashlib.sha256(ascii([identity, target.name, _compiler_identity()]).encode()).hexdigest()
    if (artifact := cache.fetch(key)) is None:
        artifact = _build(program(), target, progress)
        cache.store(key, artifact)
    return Model(artifact, thread_count)


def compile_program(
    program: Program, threads: int | None, target: str, progress: Progress = _silent
) -> Model:
    identity = repr([fingerprint(graph_of(program)), program.inputs, program.outputs])
    return _cached(identity, lambda: program, threads, target, progress)


def compile_path(
    path: str | os.PathLike[str], shapes: Shapes | None, threads: int | None, target: str
) -> Model:
    files = locate(path)
    with closing(files.storage):
        digest = files.digest()
    if digest is None or not isinstance(shapes, dict | None):
        return compile_program(load(path, shapes), threads, target)
    return _cached(f"{digest} {shapes!r}", lambda: load(path, shapes), threads, target, _silent)
