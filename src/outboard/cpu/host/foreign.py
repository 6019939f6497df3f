"""Generates the driver's ways out of its own code: to custom operators, and to its caller."""

from __future__ import annotations

from outboard.cpu import frame
from outboard.cpu.emit.code import Code
from outboard.cpu.emit.memory import Memory
from outboard.cpu.host.tasks import timed
from outboard.ir.types import INT64

# A short trip costs little more than reading the clock, and a poll may wait 5 ms for the GIL.
_TRIPS_PER_READING = 16
_NANOSECONDS_PER_POLL = 100_000_000


def _call_library() -> Code:
    """(frame, library, plan, step): runs a custom operator on the frame's arguments."""
    code = Code(4)
    base, library, plan, step = code.parameters
    words = Memory.at(code, base, INT64)
    address = Memory.at(code, words[frame.LIBRARIES], INT64)[code.name(library)]
    for _ in timed(code, base, step, 0):
        arguments = address, plan, words[frame.ARGUMENTS]
        words[frame.COMPLAINT] = code.call("call_address", *arguments, returns=INT64)
    return code


def _poll() -> Code:
    """(frame): for each trip of a loop. Now and then it lets the caller handle signals."""
    code = Code(1)
    words = Memory.at(code, code.parameters[0], INT64)
    words[frame.TRIPS] += 1
    with code.when((words[frame.TRIPS] % _TRIPS_PER_READING).equals(0) & (words[frame.POLL] > 0)):
        now = code.call("nanoseconds", returns=INT64)
        elapsed = code.let(now - words[frame.POLLED_AT])
        with code.when((elapsed < 0) | (elapsed > _NANOSECONDS_PER_POLL)):
            words[frame.POLLED_AT] = now
            words[frame.STOPPED] = code.call("call_address", words[frame.POLL], 0, 0, returns=INT64)
    return code


def foreign_functions() -> dict[str, Code]:
    return {"call_library": _call_library(), "poll_caller": _poll()}
