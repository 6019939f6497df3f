"""Generates the code that keeps a model's memory: one workspace for each call in progress.

A workspace's slots grow to fit, and are released once calls have stopped needing them.
- PEAK is the largest request that it has met, and SMALLER counts the model's calls since one came
  near that. UNUSED counts those that went to other workspaces.
- RELEASED is the peak that it last gave up, AGE calls ago. If that was soon needed again, time
  after time, REGRETS makes it more patient.

The list of workspaces only grows, and has no lock that a fork could leave held.
"""

from __future__ import annotations

from collections.abc import Iterator

from outboard.cpu import frame
from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.vectors import Vec, larger, number, select
from outboard.cpu.host import description
from outboard.cpu.host.intrinsics import Record, records
from outboard.ir.types import INT64
from outboard.runtime.abi import ALIGNMENT, Model

# How many smaller calls release a workspace: by default, on request, and after regrets.
_PATIENCE, _PATIENCE_ON_REQUEST, _LONG_PATIENCE = 8, 1, 64
_SOON, _MOST_REGRETS = 32, 3
# How many calls may pass a workspace by, as when callers have become fewer.
_MOST_UNUSED = 256
# Less than this is not worth the page faults of growing again.
_LEAST_RELEASED = 8 << 20
_LEAST_DISCARDED, _LARGEST_PAGE = 1 << 20, 1 << 16
# A larger slot asks for huge pages, which save page faults and misses in the TLB.
_LEAST_HUGE = 4 << 20
_MADV_DONTNEED, _MADV_HUGEPAGE = 4, 14


def _advise(code: Code, slot: Record, least: int, advice: int) -> None:
    address, capacity = slot[0], slot[1]
    with code.when(capacity >= least):
        start = code.let((address + _LARGEST_PAGE) & -_LARGEST_PAGE)
        code.call("advise_pages", start, ((address + capacity) & -_LARGEST_PAGE) - start, advice)


def _discard() -> Code:
    """(slot): empties it. `free` alone would keep a block of up to 32 MB in the process."""
    code, (slot,) = records(1)
    _advise(code, slot, _LEAST_DISCARDED, _MADV_DONTNEED)
    code.call("deallocate", slot[0])
    slot[0], slot[1] = 0, 0
    return code


def _reserve() -> Code:
    """(frame, slot, bytes): makes a slot large enough. A failure, or -1, leaves it empty."""
    code = Code(3)
    (words, slot), size = (Record(code, x) for x in code.parameters[:2]), code.parameters[2]
    words[frame.LARGEST] = larger(words[frame.LARGEST], size)
    with code.when(size < 0):
        code.call("deallocate", slot[0])
        slot[0], slot[1] = 0, 0
    with code.when(size >= slot[1]):
        # A value that grows on each trip of a loop should seldom move.
        capacity = code.let((larger(size, slot[1] + slot[1] / 8) / ALIGNMENT + 1) * ALIGNMENT)
        code.call("discard", slot.address)
        slot[0] = address = code.call("allocate", capacity, returns=INT64)
        slot[1] = select(address.equals(0), 0, capacity)
        _advise(code, slot, _LEAST_HUGE, _MADV_HUGEPAGE)
    return code


def _workspaces(code: Code, model: Record) -> Iterator[Record]:
    current = Register(code, model[Model.WORKSPACES])
    with code.repeat_while(~current.live.equals(0)):
        words = Record(code, current.get())
        current.set(words[frame.NEXT])
        yield words


def _slots(code: Code, words: Record) -> Iterator[Record]:
    table = words.follow(frame.MODEL).follow(Model.DESCRIPTION)
    first = words.part(table[description.SLOTS])
    with code.loop(code.name(table[description.SLOT_COUNT])) as index:
        yield first.part(2 * index)


def _release() -> Code:
    """(frame): empties its slots."""
    code, (words,) = records(1)
    for slot in _slots(code, words):
        code.call("discard", slot.address)
    words[frame.PEAK] = 0
    return code


def _claim() -> Code:
    """(model, result): gives an idle workspace, a new one, or zero."""
    code, (model, result) = records(2)
    for words in _workspaces(code, model):
        with code.when(words.replace(frame.IS_BUSY, 0, 1)):
            result[0] = words.address
            code.exit()
    table = model.follow(Model.DESCRIPTION)
    size = table[description.FRAME_WORDS] * 8
    words = Record(code, code.call("allocate", size, returns=INT64))
    result[0] = words.address
    with code.when(~words.address.equals(0)):
        code.call("memset", words.address, 0, size)
        for word in ("ASSIST", "THREADS", "CONSTANTS", "LIBRARIES"):
            words[getattr(frame, word)] = model[getattr(Model, word)]
        words[frame.ARGUMENTS] = words.at(table[description.ARGUMENTS])
        words[frame.MODEL], words[frame.IS_BUSY] = model.address, 1
        is_pending = Register(code, number(1))
        with code.repeat_while(is_pending.live > 0):
            words[frame.NEXT] = head = model[Model.WORKSPACES]
            is_pending.set((~model.replace(Model.WORKSPACES, head, words.address)).cast(INT64))
    return code


def _is_stale(words: Record, patience: Vec | int) -> Vec:
    patience = select(words[frame.REGRETS] >= _MOST_REGRETS, number(_LONG_PATIENCE), patience)
    return (words[frame.SMALLER] >= patience) | (words[frame.UNUSED] >= _MOST_UNUSED)


def _release_stale() -> Code:
    """(model, patience)"""
    code = Code(2)
    for words in _workspaces(code, model := Record(code, code.parameters[0])):
        with (
            code.when(_is_stale(words, code.parameters[1])),
            code.when(words.replace(frame.IS_BUSY, 0, 1)),
        ):
            held = Register(code, number(0))
            for slot in _slots(code, words):
                held.set(held.get() + slot[1])
            with code.when(held.get() >= _LEAST_RELEASED):
                words[frame.RELEASED], words[frame.AGE] = words[frame.PEAK], 0
                code.call("release", words.address)
                code.call("atomic_add", model.at(Model.RELEASED), held.get(), returns=INT64)
            words[frame.SMALLER], words[frame.UNUSED], words[frame.IS_BUSY] = 0, 0, 0
    return code


def _give_back() -> Code:
    """(frame, status): ends a call's use of its workspace."""
    code = Code(2)
    own, status = Record(code, code.parameters[0]), code.parameters[1]
    model, largest, released = own.follow(frame.MODEL), own[frame.LARGEST], own[frame.RELEASED]
    for has_failed in code.either(status > 0):
        if has_failed:
            with code.when(largest > own[frame.PEAK]):
                code.call("release", own.address)
            continue
        own[frame.PEAK], own[frame.AGE] = larger(own[frame.PEAK], largest), own[frame.AGE] + 1
        with code.when((released > 0) & (2 * largest >= released)):
            own[frame.REGRETS] = select(own[frame.AGE] <= _SOON, own[frame.REGRETS] + 1, 0)
            own[frame.RELEASED] = 0
        for words in _workspaces(code, model):
            is_smaller = 2 * largest < words[frame.PEAK]
            words[frame.SMALLER] = select(is_smaller, words[frame.SMALLER] + 1, 0)
            words[frame.UNUSED] += 1
    own[frame.UNUSED], own[frame.IS_BUSY] = 0, 0
    code.call("release_stale", model.address, _PATIENCE)
    return code


def _shrink() -> Code:
    """(model): releases what the last call did not need."""
    code = Code(1)
    code.call("release_stale", code.parameters[0], _PATIENCE_ON_REQUEST)
    return code


def _close() -> Code:
    """(model): no call may be in progress."""
    code, (model,) = records(1)
    for words in _workspaces(code, model):
        code.call("dismiss", words.address)
        # After a fork it may belong to a run that stopped half way, with a slot already freed.
        with code.when(words[frame.IS_BUSY].equals(0)):
            code.call("release", words.address)
        code.call("deallocate", words.address)
    model[Model.WORKSPACES] = 0
    return code


def workspace_functions() -> dict[str, Code]:
    return {
        "discard": _discard(),
        "reserve": _reserve(),
        "release": _release(),
        "release_stale": _release_stale(),
        "claim": _claim(),
        "give_back": _give_back(),
        "outboard_shrink": _shrink(),
        "outboard_close": _close(),
    }
