"""The threads that help with kernels. One set serves every model and every caller.

A caller never waits for a worker to arrive: it takes whatever tasks nobody else has. So a busy or
slow worker costs speed, and nothing more.
"""

from __future__ import annotations

import contextlib
import os
import queue
import threading
from collections.abc import Callable

Job = Callable[[int], object]

# Several busy callers invite a worker faster than it can come. The oldest calls are over by then.
_LONGEST_BACKLOG = 16

_inboxes: list[queue.SimpleQueue[Job]] = []
_lock = threading.Lock()


def _serve(inbox: queue.SimpleQueue[Job], index: int) -> None:
    while True:
        inbox.get()(index)


def invite(count: int, job: Job) -> None:
    """Have workers 1 to `count` each call `job` with their index, if they are free in time."""
    if len(_inboxes) < count:
        _start(count)
    for inbox in _inboxes[:count]:
        if inbox.qsize() >= _LONGEST_BACKLOG:
            with contextlib.suppress(queue.Empty):
                inbox.get_nowait()
        inbox.put(job)


def _start(count: int) -> None:
    with _lock:
        for index in range(len(_inboxes) + 1, count + 1):
            inbox: queue.SimpleQueue[Job] = queue.SimpleQueue()
            name = f"outboard-{index}"
            try:
                threading.Thread(None, _serve, name, (inbox, index), daemon=True).start()
            except RuntimeError:
                return  # No more threads are allowed, so the caller does their share.
            _inboxes.append(inbox)


def _forget() -> None:
    """Threads do not survive a fork."""
    global _lock
    _inboxes.clear()
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
