"""Compiles a saved file's portable graph: for this release, or for targets that the file lacks."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from outboard.errors import ModelFileError
from outboard.program import Program
from outboard.runtime.saved import SavedFile, Section
from outboard.store import entries
from outboard.system import install
from outboard.system.forking import holding_off_forks
from outboard.system.headroom import reporting_memory
from outboard.system.instruction_sets import find_instruction_set

if TYPE_CHECKING:
    from outboard.pipeline import Progress


def silent(activity: str, fraction: float) -> None:
    pass


def read_program(file: SavedFile) -> Program:
    from outboard.store.portable.decoding import GraphError, decode

    try:
        return decode(bytes(file.read(Section.GRAPH)), file.read(Section.TENSORS))
    except GraphError as error:
        raise ModelFileError(
            f"{file.label} cannot be rebuilt: {error}. It was saved by Outboard {file.release}; "
            "use that release or a later one, or save it again."
        ) from None


def identity_of(file: SavedFile) -> list[str]:
    digests = {section: hashlib.sha256() for section in (Section.GRAPH, Section.TENSORS)}
    for section, digest in digests.items():
        for chunk in file.chunks(section):
            digest.update(chunk)
    return [digest.hexdigest() for digest in digests.values()]


def recall_or_build(
    identity: object, read: Callable[[], Program], target: str, progress: Progress = silent
) -> SavedFile:
    """Compile what `read` returns, but do not call it if the cache has seen `identity` before."""
    if not (file := entries.recall(identity, target)):
        program = read()
        from outboard.store.building import fetch_or_build

        file, key = fetch_or_build(program, target, progress)
        for name in {target, *file.targets}:  # The small install may look for the second.
            entries.remember(identity, name, key)
    return file


def rebuilt(
    file: SavedFile, targets: Iterable[str], progress: Progress, program: Program | None = None
) -> dict[str, SavedFile]:
    read = functools.cache(lambda: program or read_program(file))
    if file.is_private:
        from outboard.store.building import build

        return {target: build(read(), target, progress, on_disk=False) for target in targets}
    identity = identity_of(file)
    return {target: recall_or_build(identity, read, target, progress) for target in targets}


@holding_off_forks()
@reporting_memory("compile the model for other targets")
def with_every_target(file: SavedFile, progress: Progress = silent) -> SavedFile:
    """Of its architecture. The small install can add none."""
    if not install.has_compiler():
        return file
    from outboard.pipeline import target_for
    from outboard.store.merging import merge

    program, family = read_program(file), find_instruction_set(file.targets[0]).family
    names = [name for name in family if target_for(program, name).name == name]
    if not (missing := [name for name in names if name not in file.targets]):
        return file
    added = rebuilt(file, missing, progress, program)
    artifact = merge({name: added.get(name, file) for name in names})
    return SavedFile.assemble(artifact, file.portable, file.compiler)
