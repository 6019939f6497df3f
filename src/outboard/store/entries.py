"""Finds compiled models in the cache, by a key or by what they were compiled from."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Sequence

from outboard.errors import ModelFileError
from outboard.runtime import abi
from outboard.runtime.saved import SavedFile
from outboard.system import cache, install
from outboard.system.instruction_sets import stand_ins


def fetch(key: str, target: str) -> SavedFile | None:
    """The full install takes only what it would make itself; the small one, what it can run."""
    with contextlib.suppress(ModelFileError):
        file = SavedFile.open(cache.model_path(key), usable := stand_ins(target))
        is_current = not install.has_compiler() or file.compiler == install.compiler_identity()
        return file if is_current and file.targets and file.targets[0] in usable else None
    return None


def _alias(identity: object, target: str) -> str:
    return hashlib.sha256(ascii([identity, target, abi.VERSION]).encode()).hexdigest()


def recall(identity: object, target: str) -> SavedFile | None:
    key = cache.resolve(_alias(identity, target))
    return fetch(key, target) if key else None


def remember(identity: object, target: str, key: str) -> None:
    cache.link(_alias(identity, target), key)


def recall_any(identity: object, targets: Sequence[str]) -> SavedFile | None:
    return next(filter(None, (recall(identity, target) for target in targets)), None)
