"""Generates the code that words a run's error, in the caller's buffer."""

from __future__ import annotations

import struct

from outboard.cpu.emit.code import Code
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec
from outboard.cpu.frame import MOST_DETAILS
from outboard.cpu.host.intrinsics import Record, records
from outboard.ir import Dim
from outboard.ir.types import INT64, UINT8
from outboard.runtime.abi import Call


def _on_stack(code: Code, words: list[Vec | Dim]) -> Vec:
    record = Record(code, Memory.on_stack(code, len(words), INT64).address)
    for place, word in enumerate(words):
        record[place] = word
    return record.address


def _text(code: Code, words: str) -> Vec:
    """The address of a C string."""
    data = words.encode()
    data += bytes(8 - len(data) % 8)
    return _on_stack(code, [word for (word,) in struct.iter_unpack("<q", data)])


def say(code: Code, call: Record, format: str, *details: Vec | Dim) -> None:
    """Adds to the error. `format` is as for printf."""
    padded = [*details, *[0] * (MOST_DETAILS - len(details))]
    code.call("append_error", call.address, _text(code, format), _on_stack(code, padded))


def clear_error(code: Code, call: Record) -> None:
    with code.when(call[Call.ERROR_SIZE] > 0):
        Memory.at(code, call[Call.ERROR], UINT8)[0] = 0


def append_function() -> Code:
    """(call, format, details)"""
    code, (call, format, details) = records(3)
    with code.when(call[Call.ERROR_SIZE] > 0):
        used = code.call("strlen", call[Call.ERROR], returns=INT64)
        room = call[Call.ERROR] + used, call[Call.ERROR_SIZE] - used
        code.call("format_text", *room, format.address, details.address)
    return code
