"""From a saved file to a Model. The compiler is imported only if the machine code does not suit."""

from __future__ import annotations

import functools
import hashlib

from outboard.cpu.target import TARGETS, find_target
from outboard.errors import ModelFileError, UnsupportedError
from outboard.program import Program
from outboard.runtime import saved
from outboard.runtime.model import Model, check_threads
from outboard.runtime.saved import SavedFile, Section
from outboard.store.advice import advised
from outboard.system.files import PathLike, as_path


def restore(
    source: PathLike | bytes, threads: int | None, target: str | None, rebuild: bool
) -> Model:
    check_threads(threads)
    if isinstance(source, bytes | bytearray | memoryview):
        file = SavedFile.in_memory(source)
    else:
        file = SavedFile.open(as_path(source, "a saved model"))
    usable = [find_target(target)] if target else [t for t in TARGETS if t.runs_here]
    suited = [candidate for candidate in usable if candidate.name == file.target]
    if suited and file.compiler == saved.compiler_identity():
        return Model(file, suited[0], threads, advised)

    if suited:
        reason = f"was saved by another build of Outboard ({file.release})"
    else:
        other = f"not {usable[0].name}" if target else "which this CPU cannot run"
        reason = f"holds code for {file.target}, {other}"
    advice = "Save it again with this release, for this CPU"
    if not rebuild:
        raise UnsupportedError(f"{file.label} {reason}. {advice}, or allow a rebuild.")
    try:
        return _rebuilt(file, threads, target or "native")
    except ModuleNotFoundError as error:
        raise UnsupportedError(
            f"{file.label} {reason}, and rebuilding it needs the module {error.name}. "
            f"{advice}, or install Outboard with all its dependencies."
        ) from None


def read_program(file: SavedFile) -> Program:
    from outboard.store.portable.decoding import GraphError, decode

    try:
        return decode(bytes(file.read(Section.GRAPH)), file.read(Section.TENSORS))
    except GraphError as error:
        raise ModelFileError(
            f"{file.label} cannot be rebuilt: {error}. It was saved by Outboard {file.release}; "
            "use that release or a later one, or save it again."
        ) from None


def _rebuilt(file: SavedFile, threads: int | None, target: str) -> Model:
    from outboard.store import compiled

    if file.is_private:
        return compiled.compile_in_memory(read_program(file), threads, target)
    digests = {section: hashlib.sha256() for section in (Section.GRAPH, Section.TENSORS)}
    for section, digest in digests.items():
        for chunk in file.chunks(section):
            digest.update(chunk)
    identity = [digest.hexdigest() for digest in digests.values()]
    read = functools.partial(read_program, file)
    return compiled.compile_known(identity, read, threads, target)
