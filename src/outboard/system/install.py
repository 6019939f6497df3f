"""Which of the two installs this is: `outboard`, or `outboard-runtime` with no compiler."""

from __future__ import annotations

import functools
import hashlib
from importlib.util import find_spec
from pathlib import Path

from outboard._version import __version__
from outboard.errors import UnsupportedError

INSTALL_ADVICE = "Install the package `outboard`, which adds the compiler to `outboard-runtime`"


class NoCompilerError(UnsupportedError, AttributeError):
    """It is an AttributeError too, so that `hasattr` can ask for the compiler's functions."""


def has_compiler() -> bool:
    return all(map(find_spec, ["outboard.pipeline", "tvm"]))


@functools.cache
def compiler_identity() -> str:
    """The version and the source, since installs from two commits can share a version."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
