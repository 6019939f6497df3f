"""Compiles a model, or finds it in the cache.

What only a compile needs is imported late, so that a cached model starts quickly.
"""

from __future__ import annotations

import contextlib
import gc
import hashlib
from collections.abc import Callable, Iterator

from outboard.cpu.target import Target, find_target
from outboard.formats.locate import locate
from outboard.formats.storage import changed
from outboard.ir.printer import fingerprint
from outboard.loading import CustomOps, load
from outboard.program import PathLike, Program, Shapes, graph_of
from outboard.runtime import cache, ffi, saved
from outboard.runtime.artifact import Artifact
from outboard.runtime.model import Model, check_threads
from outboard.runtime.saved import SavedFile
from outboard.stash import Bytes

# Takes what is being done, and the fraction of the whole compilation that is finished.
Progress = Callable[[str, float], None]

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
        from outboard.pipeline import schedule_for

        schedule = schedule_for(graph_of(program), target)
    progress("Generating kernels", 0.3)
    from outboard.cpu.build import build

    def report(done: int, total: int) -> None:
        progress("Building", 0.7 + 0.3 * done / total)

    return build(program, schedule, report)


def _key(target: Target, *identity: object) -> str:
    text = ascii([identity, target.name, saved.compiler_identity()])
    return hashlib.sha256(text.encode()).hexdigest()


def _key_of(program: Program, target: Target) -> str:
    return _key(target, fingerprint(graph_of(program)), program.inputs, program.outputs)


def _assemble(program: Program, target: Target, progress: Progress) -> list[Bytes]:
    from outboard.portable.encoding import encode

    return saved.assemble(_build(program, target, progress), target.name, *encode(program))


def _fetch_or_build(program: Program, target: Target, progress: Progress) -> tuple[SavedFile, str]:
    key = _key_of(program, target)
    return cache.fetch(key) or cache.store(key, _assemble(program, target, progress)), key


def compile_program(
    program: Program, threads: int | None, name: str, progress: Progress = _silent
) -> Model:
    check_threads(threads)
    target = find_target(name)
    file, _ = _fetch_or_build(program, target, progress)
    return Model(file.artifact(), target, threads, file)


def compile_in_memory(program: Program, threads: int | None, name: str) -> Model:
    """For a model that was given as bytes, perhaps decrypted. It does not reach the disk."""
    check_threads(threads)
    target = find_target(name)
    file = SavedFile.in_memory(_assemble(program, target, _silent))
    return Model(file.artifact(), target, threads, file)


def compile_known(
    identity: object, read: Callable[[], Program], threads: int | None, name: str
) -> Model:
    """Compile what `read` returns, but do not call it if the cache has seen `identity` before."""
    check_threads(threads)
    target = find_target(name)
    alias = _key(target, identity)
    if not (key := cache.resolve(alias)) or not (file := cache.fetch(key)):
        file, key = _fetch_or_build(read(), target, _silent)
        cache.link(alias, key)
    return Model(file.artifact(), target, threads, file)


def compile_path(
    path: PathLike,
    shapes: Shapes | None,
    custom_ops: CustomOps | None,
    threads: int | None,
    target: str,
) -> Model:
    def read() -> Program:
        # Without this check, the old files would stand for the new model from now on.
        if (kept := files.snapshot(on_disk=False)).digest() != digest:
            raise changed(files.label)
        return load(kept, shapes)

    files = locate(path)
    with contextlib.closing(files.storage):
        if files.storage.is_private:
            return compile_in_memory(load(files, shapes, custom_ops), threads, target)
        # Only the build of custom operators knows which headers they depend on.
        is_plain = not custom_ops and isinstance(shapes, dict | None)
        if is_plain and (digest := files.digest()):
            return compile_known((digest, shapes or {}), read, threads, target)
        return compile_program(load(files, shapes, custom_ops), threads, target)
