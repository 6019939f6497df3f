"""What can be told from an ONNX file's bytes with no parser, as a cached model's start must."""

from __future__ import annotations

import re
from collections.abc import Iterable

from outboard.errors import ModelFileError
from outboard.system.stash import Bytes

# A model starts with its IR version, and then one of the other fields.
START = rb"\x08[\1-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]"
# The entry of a tensor that names its data file: the key, and the length of the value.
_LOCATION = re.compile(rb"\n\x08location\x12([\0-\x7f]|[\x80-\xff][\1-\x1f])")
_LONGEST_ENTRY = 1 << 13
_METADATA, _KEY, _VALUE = 14, 1, 2


def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """A number, and where it ends."""
    number = 0
    for shift in range(0, 70, 7):
        number, at = number | (data[at] & 0x7F) << shift, at + 1
        if data[at - 1] < 0x80:
            return number, at
    raise IndexError


def _fields(data: memoryview) -> Iterable[tuple[int, memoryview]]:
    """The texts and messages within a message, by field number."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 2:
            size, at = _varint(data, at)
            yield tag >> 3, data[at : (at := at + size)]
        else:
            at = _varint(data, at)[1] if tag & 7 == 0 else at + (8, 4)[(1, 5).index(tag & 7)]
    if at > len(data):
        raise IndexError


def text(raw: Bytes) -> str:
    return bytes(raw).decode(errors="backslashreplace")


def metadata_in(data: Bytes, label: str) -> dict[str, str]:
    try:
        entries = [dict(_fields(x)) for n, x in _fields(memoryview(data)) if n == _METADATA]
    except (IndexError, ValueError):
        raise ModelFileError(
            f"{label} is damaged, or is no ONNX model. Download or export it again."
        ) from None
    return {text(entry.get(_KEY, b"")): text(entry.get(_VALUE, b"")) for entry in entries}


def locations_in(chunks: Iterable[Bytes]) -> set[str]:
    """The data files that tensors name, and perhaps other text that looks like such a name."""
    found, tail = set(), b""
    for chunk in chunks:
        window = tail + chunk
        for entry in _LOCATION.finditer(window):
            size, start = _varint(window, entry.start(1))
            if start + size <= len(window):
                found.add(text(window[start : start + size]))
        tail = window[-_LONGEST_ENTRY:]
    return found
