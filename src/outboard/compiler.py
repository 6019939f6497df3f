"""The order of the stages, and the cache around them."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

from outboard import passes
from outboard._version import __version__
from outboard.backends.tvm.legalize import legalize
from outboard.ir import Graph
from outboard.ir.printer import fingerprint
from outboard.program import Program, graph_of
from outboard.runtime import cache
from outboard.runtime.artifact import Artifact
from outboard.runtime.model import Model, check_threads
from outboard.runtime.targets import Target, find_target

# Takes what is being done, and the fraction of the whole compilation that is finished.
Progress = Callable[[str, float], None]

_STAGES: dict[str, Callable[[Graph, Target], Graph]] = {
    "primitives": lambda graph, _: graph,
    "simplified": lambda graph, _: passes.absorb_affine(passes.simplify(graph)),
    "layout": lambda graph, _: passes.simplify(passes.put_channels_last(graph)),
    "packed": lambda graph, target: passes.simplify(legalize(graph, target)),
}
STAGES = tuple(_STAGES)


def graph_at(stage: str, graph: Graph, target: Target) -> Graph:
    for name in STAGES[: STAGES.index(stage) + 1]:
        graph = _STAGES[name](graph, target)
    return graph


@functools.cache
def _compiler_identity() -> str:
    """The version and the source, since installs from two commits can share a version."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _build(graph: Graph, target: Target, progress: Progress) -> Artifact:
    progress("Simplifying", 0)
    graph = graph_at(STAGES[-1], graph, target)
    progress("Generating kernels", 0.2)
    from outboard.backends.tvm.build import build  # TVM takes a second or two to import.

    return build(graph, target, lambda done, all: progress("Building", 0.5 + 0.5 * done / all))


def compile_program(
    program: Program, threads: int | None, target_name: str, progress: Progress = lambda *_: None
) -> Model:
    graph, target, thread_count = (
        graph_of(program),
        find_target(target_name),
        check_threads(threads),
    )
    identity = f"{fingerprint(graph)} {target.name} {_compiler_identity()}"
    key = hashlib.sha256(identity.encode()).hexdigest()
    if (artifact := cache.fetch(key)) is None:
        artifact = _build(graph, target, progress)
        cache.store(key, artifact)
    return Model(artifact, program.inputs, program.outputs, thread_count)
