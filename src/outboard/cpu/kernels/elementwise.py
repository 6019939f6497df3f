"""Groups with no anchor: chains of elementwise work, copies and concatenations."""

from __future__ import annotations

from outboard.cpu.kernels.elements import Elements, Scratch
from outboard.cpu.kernels.loops import sweep
from outboard.cpu.select.algorithms import Box, Map
from outboard.ir.shapes import shifted


def emit_map(elements: Elements, map: Map, box: Box, scratch: Scratch) -> None:
    for index in sweep(elements.code, map, box, elements.code.lanes(map.piece.dtype)):
        elements.store(shifted(index, map.origin), elements.read(map.piece, index))
