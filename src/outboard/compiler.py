"""Compiles a model, or finds it in the cache.

What only a compile needs is imported late, so that a cached model starts quickly.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import weakref
from collections.abc import Callable, Iterator

from outboard.errors import ModelFileError, OutboardError
from outboard.formats.archives import Archive
from outboard.formats.locate import locate
from outboard.ir.printer import fingerprint
from outboard.loading import CustomOps, load
from outboard.program import PathLike, Program, Shapes, graph_of, with_graph
from outboard.runtime import cache, ffi, saved
from outboard.runtime.artifact import Artifact
from outboard.runtime.model import Model, check_threads
from outboard.runtime.saved import SavedFile
from outboard.runtime.targets import Target, find_target

# Takes what is being done, and the fraction of the whole compilation that is finished.
Progress = Callable[[str, float], None]
# Gets a model's program back, if that can still be done. A model does not hold it: it is large.
_Recall = Callable[[], Program | None]

_YOUNG_OBJECTS = 100_000


def _silent(activity: str, fraction: float) -> None:
    pass


@contextlib.contextmanager
def _collecting_rarely() -> Iterator[None]:
    """A compile makes a million lasting objects, which Python's collector would scan many times."""
    young, *older = gc.get_threshold()
    if is_raised := 0 < young < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *older)
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(young, *older)


@_collecting_rarely()
def _build(program: Program, target: Target, progress: Progress) -> Artifact:
    progress("Simplifying", 0)
    with ffi.preparing_errors():
        from outboard.stages import STAGES, graph_at

        graph = graph_at(STAGES[-1], graph_of(program), target)
    progress("Generating kernels", 0.3)
    from outboard.cpu.build import build

    def report(done: int, total: int) -> None:
        progress("Building", 0.7 + 0.3 * done / total)

    return build(with_graph(program, graph), target, report)


def _key(target: Target, *identity: object) -> str:
    text = ascii([identity, target.name, saved.compiler_identity()])
    return hashlib.sha256(text.encode()).hexdigest()


def _key_of(program: Program, target: Target) -> str:
    return _key(target, fingerprint(graph_of(program)), program.inputs, program.outputs)


def _store(key: str, program: Program, target: Target, artifact: Artifact) -> SavedFile:
    from outboard.portable.encoding import encode

    return cache.store(key, saved.assemble(artifact, target.name, *encode(program)))


def _model(
    key: str,
    file: SavedFile,
    artifact: Artifact,
    target: Target,
    threads: int | None,
    recall: _Recall,
) -> Model:
    def mend() -> SavedFile:
        """A start reads only the code, so damage to the rest comes to light on saving."""
        cache.discard(key)
        with contextlib.suppress(OutboardError):
            if (program := recall()) and _key_of(program, target) == key:
                return _store(key, program, target, _build(program, target, _silent))
        raise ModelFileError(
            f"the cache's copy of the model, {file.label}, was damaged, and is now deleted. "
            "Compile the model again."
        )

    return Model(artifact, target, threads, file, mend)


def _fetch(key: str | None, target: Target, threads: int | None, recall: _Recall) -> Model | None:
    with contextlib.suppress(ModelFileError):
        if key and (file := cache.fetch(key)):
            return _model(key, file, file.artifact(copy=False), target, threads, recall)
    return None


def _fetch_or_build(
    program: Program, target: Target, threads: int | None, progress: Progress, recall: _Recall
) -> tuple[Model, str]:
    key = _key_of(program, target)
    if (model := _fetch(key, target, threads, recall)) is None:
        artifact = _build(program, target, progress)
        file = _store(key, program, target, artifact)
        model = _model(key, file, artifact, target, threads, recall)
    return model, key


def compile_program(
    program: Program, threads: int | None, target: str, progress: Progress = _silent
) -> Model:
    check_threads(threads)
    return _fetch_or_build(program, find_target(target), threads, progress, weakref.ref(program))[0]


def compile_known(
    identity: object,
    read: Callable[[], Program],
    recall: _Recall,
    threads: int | None,
    name: str,
) -> Model:
    """Compile what `read` returns, but do not call it if the cache has seen `identity` before."""
    check_threads(threads)
    target = find_target(name)
    alias = _key(target, identity)
    if (model := _fetch(cache.resolve(alias), target, threads, recall)) is None:
        model, key = _fetch_or_build(read(), target, threads, _silent, recall)
        cache.link(alias, key)
    return model


def compile_path(
    path: PathLike,
    shapes: Shapes | None,
    custom_ops: CustomOps | None,
    threads: int | None,
    target: str,
) -> Model:
    def read() -> Program:
        program = load(files, shapes)
        # Otherwise the old files would stand for the new model from now on.
        if not isinstance(files.storage, Archive) and files.digest() != digest:
            raise ModelFileError(f"{files.label} changed while it was being read. Try again.")
        return program

    files = locate(path)
    with contextlib.closing(files.storage):
        # Only the build of custom operators knows which headers they depend on.
        is_plain = not custom_ops and isinstance(shapes, dict | None)
        if is_plain and (digest := files.digest()):
            recall = functools.partial(load, path, shapes)
            return compile_known((digest, shapes or {}), read, recall, threads, target)
        return compile_program(load(files, shapes, custom_ops), threads, target)
