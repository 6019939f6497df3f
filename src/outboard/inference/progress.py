"""Tells whoever waits for another tool's first start why it is slow."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from outboard.errors import printable

# Seconds. A model from the cache is ready before the first.
_FIRST_NOTICE, _BETWEEN_NOTICES = 2.0, 10.0


def _say(text: str) -> None:
    with contextlib.suppress(AttributeError, OSError, ValueError):  # There may be no such stream.
        sys.stderr.write(f"Outboard: {printable(text)}\n")


@contextlib.contextmanager
def announcing(model: str) -> Iterator[None]:
    """Writes whole lines, since several models may compile at once, and into a log."""
    start, finished, announced = time.monotonic(), threading.Event(), threading.Event()

    def report() -> None:
        if not finished.wait(_FIRST_NOTICE):
            announced.set()
            _say(f"preparing {model}. A first start compiles it, and later ones use the cache.")
        while not finished.wait(_BETWEEN_NOTICES):
            _say(f"still preparing {model}, after {time.monotonic() - start:.0f} s.")

    with contextlib.suppress(RuntimeError):  # No more threads may be allowed.
        threading.Thread(target=report, name="outboard-progress", daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    if announced.is_set():
        _say(f"{model} is ready, after {time.monotonic() - start:.0f} s.")
