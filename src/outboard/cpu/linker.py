"""Links LLVM's ELF objects into one image, which needs no writable memory and runs at any page.

Each import is called through a stub, which whoever loads the image puts after it.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from outboard.runtime.abi import STUB_BYTES

_PROGBITS, _SYMTAB, _RELA = 1, 2, 4
_WRITABLE, _ALLOCATED = 1, 2
# The relocations of the x86-64 and AArch64 ABIs.
_PC32, _PLT32, _PREL32 = 2, 4, 261
_PAGE, _JUMP26, _CALL26 = 275, 282, 283
# These fill in the place within a page, counted in units of so many bytes.
_LOW12 = {277: 1, 278: 1, 284: 2, 285: 4, 286: 8, 299: 16}


class Image(NamedTuple):
    code: bytes
    symbols: dict[str, int]
    imports: list[str]


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class _Object:
    def __init__(self, data: bytes, code: bytearray) -> None:
        """Appends its code and read-only data to `code`."""
        self._data = data
        start, count, names = struct.unpack_from("<40xQ12xHH", data)
        headers = struct.iter_unpack("<IIQQQQIIQQ", data[start : start + 64 * count])
        self._sections = sections = list(map(_Section._make, headers))
        self._starts: dict[int, int] = {}
        for index, section in enumerate(sections):
            is_loaded = section.flags & (_ALLOCATED | _WRITABLE) == _ALLOCATED
            is_unwinding = self._text(names, section.name) == ".eh_frame"
            if section.type == _PROGBITS and is_loaded and not is_unwinding:
                code += bytes(-len(code) % max(section.alignment, 1))
                self._starts[index] = len(code)
                code += self._contents(section)
        (table,) = (section for section in sections if section.type == _SYMTAB)
        # Each has its name, and its place in the image if this object defines it.
        starts = self._starts
        self.symbols = [
            (self._text(table.link, name), starts[home] + at if home in starts else None)
            for name, home, at in struct.iter_unpack("<I2xHQ8x", self._contents(table))
        ]
        self.exports = {name: at for name, at in self.symbols[table.info :] if at is not None}

    def _contents(self, section: _Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def _text(self, table: int, offset: int) -> str:
        start = self._sections[table].offset + offset
        return self._data[start : self._data.index(0, start)].decode()

    def relocations(self) -> Iterator[tuple[int, int, int, int]]:
        """The place in the image, the type, the symbol and the addend of each."""
        for section in self._sections:
            if section.type == _RELA and section.info in self._starts:
                for offset, *rest in struct.iter_unpack("<QIIq", self._contents(section)):
                    yield self._starts[section.info] + offset, *rest


def _relocated(word: int, type: int, place: int, target: int) -> int:
    if type in (_PC32, _PLT32, _PREL32):
        return (target - place) % 2**32
    if type in (_JUMP26, _CALL26):
        return word | (target - place) // 4 % 2**26
    if type == _PAGE:
        pages = (target >> 12) - (place >> 12)
        return word | (pages & 3) << 29 | (pages >> 2) % 2**19 << 5
    return word | (target & 0xFFF) // _LOW12[type] << 10


def link(objects: Sequence[bytes]) -> Image:
    code, imports = bytearray(), dict[str, int]()
    parsed = [_Object(data, code) for data in objects]
    code += bytes(-len(code) % STUB_BYTES)
    symbols = {name: place for each in parsed for name, place in each.exports.items()}
    for each in parsed:
        for place, type, symbol, addend in each.relocations():
            name, target = each.symbols[symbol]
            if target is None and (target := symbols.get(name)) is None:
                target = len(code) + STUB_BYTES * imports.setdefault(name, len(imports))
            (word,) = struct.unpack_from("<I", code, place)
            struct.pack_into("<I", code, place, _relocated(word, type, place, target + addend))
    return Image(bytes(code), symbols, list(imports))
