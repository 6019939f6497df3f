"""Puts several targets' code in one file. Weights that they pack alike are held once."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from outboard.runtime.artifact import Artifact, Extent, padded
from outboard.runtime.saved import SavedFile


def merge(files: Mapping[str, SavedFile]) -> Artifact:
    """Each bank holds what one set of targets uses."""
    variants = {target: file.manifest.targets[target] for target, file in files.items()}
    digests: dict[str, dict[Extent, bytes]] = {target: {} for target in files}
    contents, users = dict[bytes, memoryview](), dict[bytes, dict[str, None]]()
    for target, file in files.items():
        for extent in variants[target].extents:
            digest = digests[target][extent] = hashlib.sha256(view := file.view(extent)).digest()
            contents[digest] = view
            users.setdefault(digest, {})[target] = None
    groups: dict[tuple[str, ...], list[bytes]] = {}
    for digest, targets in users.items():
        groups.setdefault(tuple(targets), []).append(digest)
    banks, places = [], dict[bytes, Extent]()
    for bank, group in enumerate(groups.values()):
        pieces, extents = padded(bank, (contents[digest] for digest in group))
        banks.append(pieces)
        places.update(zip(group, extents, strict=True))
    moved = {
        target: variant.moved({old: places[digest] for old, digest in digests[target].items()})
        for target, variant in variants.items()
    }
    return Artifact(replace(next(iter(files.values())).manifest, targets=moved), banks)
