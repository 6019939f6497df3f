"""Compiles a program to a saved file, or finds that in the cache. It needs the compiler."""

from __future__ import annotations

import hashlib

from outboard.ir.printer import fingerprint
from outboard.pipeline import Progress, build_artifact, target_for
from outboard.program import Program, graph_of, precision_of
from outboard.runtime.saved import Portable, SavedFile
from outboard.store.entries import fetch
from outboard.store.portable.encoding import encode
from outboard.system import cache, install
from outboard.system.collector import collecting_rarely
from outboard.system.headroom import helper_thread


@collecting_rarely()
def build(program: Program, target: str, progress: Progress, *, on_disk: bool) -> SavedFile:
    with helper_thread() as helper:
        portable = helper.submit(Portable.of, *encode(program), on_disk=on_disk)
        artifact = build_artifact(program, target_for(program, target), progress)
    return SavedFile.assemble(artifact, portable.result(), install.compiler_identity())


def fetch_or_build(program: Program, target: str, progress: Progress) -> tuple[SavedFile, str]:
    """Also gives its key in the cache."""
    identity = (
        fingerprint(graph_of(program)),
        program.inputs,
        program.outputs,
        precision_of(program),
    )
    target = target_for(program, target).name
    key = hashlib.sha256(
        ascii([identity, target, install.compiler_identity()]).encode()
    ).hexdigest()
    if not (file := fetch(key, target)):
        file = build(program, target, progress, on_disk=cache.limit() > 0)
        cache.store_model(key, file.pieces())
    return file, key
