"""Makes `fork` wait for loads and compiles on other threads.

They take locks in Python's importer, in LLVM and in the JIT, which a child would never get.
"""

from __future__ import annotations

# Its own hook, and that of `logging`, take locks that a compile needs. Later hooks run first.
import concurrent.futures.thread  # noqa: F401
import contextlib
import os
import threading
from collections.abc import Iterator

_changed = threading.Condition()
# The threads that hold forks off, and those that are about to fork.
_busy: set[int] = set()
_forking: set[int] = set()


@contextlib.contextmanager
def holding_off_forks() -> Iterator[None]:
    if (thread := threading.get_ident()) in _busy:
        yield
        return
    try:
        with _changed:
            _changed.wait_for(lambda: not _forking)
            _busy.add(thread)
        yield
    finally:
        _leave(_busy)


def _leave(threads: set[int]) -> None:
    with _changed:
        threads.discard(threading.get_ident())
        _changed.notify_all()


def _before_fork() -> None:
    with _changed:
        _forking.add(thread := threading.get_ident())
        _changed.wait_for(lambda: _busy <= {thread})


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _forking.clear()
    _busy.intersection_update([threading.get_ident()])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _leave(_forking), after_in_child=_in_child
    )
