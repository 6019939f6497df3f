"""Makes a Model from a program or from a model's files, through the cache.

What only a compile needs is imported late, so that a cached model starts quickly, and in the small
install at all.
"""

from __future__ import annotations

import contextlib
import importlib
from typing import TYPE_CHECKING

from outboard.errors import UnsupportedError, printable
from outboard.formats.locate import ModelFiles, locate
from outboard.formats.storage import changed
from outboard.program import Precision, Program, with_precision
from outboard.runtime.feeds import Shapes
from outboard.runtime.model import Model
from outboard.runtime.threads import check_threads
from outboard.store import entries
from outboard.store.models import model_of
from outboard.store.rebuilding import recall_or_build, silent
from outboard.system import cache, install
from outboard.system.collector import collecting_rarely
from outboard.system.files import PathLike
from outboard.system.headroom import helper_thread
from outboard.system.instruction_sets import (
    GENERAL_NAMES,
    HOST_SYSTEM,
    find_instruction_set,
    stand_ins,
    usable_here,
)

if TYPE_CHECKING:
    from outboard.lowering.loading import CustomOps
    from outboard.pipeline import Progress


def compile_program(
    program: Program, threads: int | None, name: str, progress: Progress = silent
) -> Model:
    from outboard.store.building import fetch_or_build

    check_threads(threads)
    file, _ = fetch_or_build(program, name, progress)
    return model_of(file, file.targets[0], threads, is_general=name in GENERAL_NAMES)


def _from_cache_alone(files: ModelFiles, identity: object, threads: int | None, name: str) -> Model:
    """The cache may have been filled on another CPU, so any target that runs here will do."""
    targets = usable_here() if name in ("native", HOST_SYSTEM) else stand_ins(name)
    if identity and (file := entries.recall_any(identity, targets)):
        return model_of(file, file.targets[0], threads, is_general=False)
    raise UnsupportedError(
        f"{files.label} is not in the cache ({printable(str(cache.folder()))}) for this CPU. "
        f"{install.INSTALL_ADVICE}, or use it elsewhere to fill the cache or to save the model."
    )


@collecting_rarely()
def compile_path(
    path: PathLike,
    shapes: Shapes | None,
    custom_ops: CustomOps | None,
    threads: int | None,
    name: str,
    precision: Precision,
) -> Model:
    def load(source: PathLike) -> Program:
        from outboard.lowering import loading

        return with_precision(loading.load(source, shapes, custom_ops), precision)

    def read() -> Program:
        kept = files.snapshot(on_disk=False)
        with helper_thread() as helper:
            again = helper.submit(kept.digest)
            importlib.import_module("outboard.lowering")
        # Without this check, the old files would stand for the new model from now on.
        if again.result() != digest:
            raise changed(files.label)
        return load(kept)

    check_threads(threads)
    target, files = find_instruction_set(name).name, locate(path)
    with contextlib.closing(files.storage):
        # Only the build of custom operators knows which headers they depend on.
        is_plain = not custom_ops and isinstance(shapes, dict | None)
        digest = is_plain and not files.storage.is_private and files.digest()
        identity = digest and (digest, shapes or {}, *{precision} - {"exact"})
        if not install.has_compiler():
            return _from_cache_alone(files, identity, threads, name)
        if identity:
            file = recall_or_build(identity, read, target)
        elif files.storage.is_private:  # It was given as bytes, perhaps decrypted.
            from outboard.store.building import build

            file = build(load(files), target, silent, on_disk=False)
        else:
            return compile_program(load(files), threads, name)
    return model_of(file, file.targets[0], threads, is_general=name in GENERAL_NAMES)
