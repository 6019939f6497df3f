"""Finds a compiled model in the cache, or compiles it and puts it there.

What only a compile needs is imported late, so that a cached model starts quickly.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from outboard.cpu.target import Target, find_target
from outboard.errors import ModelFileError
from outboard.formats.locate import locate
from outboard.formats.storage import changed
from outboard.ir.printer import fingerprint
from outboard.program import Program, graph_of
from outboard.runtime import saved
from outboard.runtime.feeds import Shapes
from outboard.runtime.model import Model, check_threads
from outboard.runtime.saved import SavedFile
from outboard.store.advice import advised
from outboard.system import cache
from outboard.system.collector import collecting_rarely
from outboard.system.files import PathLike
from outboard.system.headroom import helper_thread

if TYPE_CHECKING:
    from outboard.lowering.loading import CustomOps
    from outboard.pipeline import Progress


def _silent(activity: str, fraction: float) -> None:
    pass


def _key(target: Target, *identity: object) -> str:
    text = ascii([identity, target.name, saved.compiler_identity()])
    return hashlib.sha256(text.encode()).hexdigest()


def _key_of(program: Program, target: Target) -> str:
    return _key(target, fingerprint(graph_of(program)), program.inputs, program.outputs)


@collecting_rarely()
def _build(program: Program, target: Target, progress: Progress, *, on_disk: bool) -> SavedFile:
    from outboard.pipeline import build_artifact
    from outboard.store.portable.encoding import encode

    with helper_thread() as helper:
        draft = helper.submit(saved.Draft, target.name, *encode(program), on_disk=on_disk)
        code = build_artifact(program, target, progress).pieces()
    return draft.result().completed(code)


def _fetch(key: str) -> SavedFile | None:
    with contextlib.suppress(ModelFileError):
        return SavedFile.open(cache.model_path(key))
    return None


def _fetch_or_build(
    program: Program, target: Target, threads: int | None, progress: Progress
) -> tuple[Model, str]:
    if file := _fetch(key := _key_of(program, target)):
        return Model(file, target, threads, advised), key
    file = _build(program, target, progress, on_disk=cache.limit() > 0)
    with helper_thread() as helper:  # While the code is linked.
        helper.submit(cache.store_model, key, file.pieces())
        return Model(file, target, threads, advised), key


def compile_program(
    program: Program, threads: int | None, name: str, progress: Progress = _silent
) -> Model:
    check_threads(threads)
    return _fetch_or_build(program, find_target(name), threads, progress)[0]


def compile_in_memory(program: Program, threads: int | None, name: str) -> Model:
    """For a model that was given as bytes, perhaps decrypted. It does not reach the disk."""
    check_threads(threads)
    target = find_target(name)
    return Model(_build(program, target, _silent, on_disk=False), target, threads, advised)


def compile_known(
    identity: object, read: Callable[[], Program], threads: int | None, name: str
) -> Model:
    """Compile what `read` returns, but do not call it if the cache has seen `identity` before."""
    check_threads(threads)
    target = find_target(name)
    alias = _key(target, identity)
    if (key := cache.resolve(alias)) and (file := _fetch(key)):
        return Model(file, target, threads, advised)
    model, key = _fetch_or_build(read(), target, threads, _silent)
    cache.link(alias, key)
    return model


@collecting_rarely()
def compile_path(
    path: PathLike,
    shapes: Shapes | None,
    custom_ops: CustomOps | None,
    threads: int | None,
    target: str,
) -> Model:
    def load(source: PathLike) -> Program:
        from outboard.lowering import loading

        return loading.load(source, shapes, custom_ops)

    def read() -> Program:
        kept = files.snapshot(on_disk=False)
        with helper_thread() as helper:
            again = helper.submit(kept.digest)
            importlib.import_module("outboard.lowering")
        # Without this check, the old files would stand for the new model from now on.
        if again.result() != digest:
            raise changed(files.label)
        return load(kept)

    files = locate(path)
    with contextlib.closing(files.storage):
        if files.storage.is_private:
            return compile_in_memory(load(files), threads, target)
        # Only the build of custom operators knows which headers they depend on.
        is_plain = not custom_ops and isinstance(shapes, dict | None)
        if is_plain and (digest := files.digest()):
            return compile_known((digest, shapes or {}), read, threads, target)
        return compile_program(load(files), threads, target)
