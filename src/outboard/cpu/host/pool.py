"""Generates the worker threads. One pool can serve every model and every caller.

A caller never waits for a worker to arrive: it takes whatever tasks nobody else has. So a busy or
slow worker costs speed, and nothing more. An inbox names the process that its worker runs in, so a
forked child starts workers of its own, and needs no lock that the parent may have held.
"""

from __future__ import annotations

from collections.abc import Iterator

from outboard.cpu import frame
from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.vectors import Vec, number
from outboard.cpu.host.intrinsics import Record, records
from outboard.cpu.host.tasks import wait
from outboard.ir import Dim
from outboard.ir.types import INT64
from outboard.runtime.abi import Inbox, Model

# About 0.1 ms, which bridges the gap between calls in a loop and costs the host's own work little.
_IDLE_SPINS = 3000


def _serve() -> Code:
    """(inbox): a worker's whole life."""
    code, (inbox,) = records(1)
    mutex, condition = inbox.at(Inbox.MUTEX), inbox.at(Inbox.CONDITION)
    with code.repeat_while(inbox.live(Inbox.INDEX) > 0):
        spins = Register(code, number(0))
        with code.repeat_while(inbox.live(Inbox.JOB).equals(0) & (spins.live < _IDLE_SPINS)):
            wait(code, spins)
        with code.when(inbox[Inbox.JOB].equals(0)):
            code.call("acquire_mutex", mutex)
            inbox.exchange(Inbox.IS_ASLEEP, 1)
            with code.repeat_while(inbox.live(Inbox.JOB).equals(0)):
                code.call("await_condition", condition, mutex)
            inbox[Inbox.IS_ASLEEP] = 0
            code.call("release_mutex", mutex)
        # It names the frame before taking it, so that `dismiss` sees it in one word or the other.
        job = inbox.follow(Inbox.JOB)
        inbox.exchange(Inbox.CURRENT, job.address)
        with code.when(inbox.replace(Inbox.JOB, job.address, 0) & ~job.address.equals(0)):
            assist = job[frame.ASSIST]
            code.call("call_address", assist, job.address, inbox[Inbox.INDEX], returns=INT64)
        inbox[Inbox.CURRENT] = 0
    return code


def _inboxes(code: Code, model: Record) -> Iterator[tuple[Dim, Record]]:
    pool = model.follow(Model.POOL)
    with code.loop(code.name(model[Model.THREADS] - 1), 1) as index:
        yield index, pool.part(index * Inbox.WORDS)


def _start(code: Code, model: Record, inbox: Record, index: Dim) -> Vec:
    """Whether the system allows another thread."""
    for word in (Inbox.JOB, Inbox.CURRENT, Inbox.IS_ASLEEP):
        inbox[word] = 0
    inbox[Inbox.INDEX] = index
    code.call("new_mutex", inbox.at(Inbox.MUTEX))
    code.call("new_condition", inbox.at(Inbox.CONDITION))
    return ~code.call("start_thread", model[Model.SERVE], inbox.address).equals(0)


def _invite() -> Code:
    """(frame): asks workers to assist, if they are free in time."""
    code, (words,) = records(1)
    model, process = words.follow(frame.MODEL), code.call("process_id").cast(INT64)
    for index, inbox in _inboxes(code, model):
        owner = inbox[Inbox.OWNER]
        is_vacant = ~owner.equals(process) & ~owner.equals(-process)
        with code.when(is_vacant), code.when(inbox.replace(Inbox.OWNER, owner, -process)):
            inbox[Inbox.OWNER] = _start(code, model, inbox, index).cast(INT64) * process
        with code.when(inbox[Inbox.OWNER].equals(process)):
            inbox.exchange(Inbox.JOB, words.address)
            with code.when(inbox[Inbox.IS_ASLEEP] > 0):
                code.call("acquire_mutex", inbox.at(Inbox.MUTEX))
                code.call("release_mutex", inbox.at(Inbox.MUTEX))
                code.call("signal_condition", inbox.at(Inbox.CONDITION))
    return code


def _dismiss() -> Code:
    """(frame): returns once no worker will touch it again."""
    code, (words,) = records(1)
    process = code.call("process_id").cast(INT64)
    for _, inbox in _inboxes(code, words.follow(frame.MODEL)):
        with code.when(inbox[Inbox.OWNER].equals(process)):
            inbox.replace(Inbox.JOB, words.address, 0)
            with code.repeat_while(inbox.live(Inbox.CURRENT).equals(words.address)):
                code.call("yield_thread")
    return code


def pool_functions() -> dict[str, Code]:
    return {"outboard_serve": _serve(), "invite": _invite(), "dismiss": _dismiss()}
