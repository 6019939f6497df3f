"""Copies a product's inputs to scratch memory, computing and padding them on the way."""

from __future__ import annotations

from collections.abc import Iterator

from outboard.cpu.emit.memory import Memory
from outboard.cpu.kernels.elements import Elements
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.shapes import is_inside, ravel, shifted


def stage_row(elements: Elements, x: Value, index: Shape, staged: Memory, offset: Dim) -> None:
    """Copy all of the last axis of `x` at `index`."""
    for origin, piece in elements.group.pieces(x):
        for position in elements.code.vectors(piece.shape[-1], elements.code.lanes(x.dtype)):
            staged[offset + origin[-1] + position] = elements.read(piece, (*index, position))


class Patch:
    """A box of one image, with zeros where it sticks out. Channels are last, unless in `planes`."""

    def __init__(
        self, elements: Elements, x: Value, memory: Memory, *, planes: bool = False
    ) -> None:
        shape, channels = memory.shape[:-1], memory.shape[-1]
        self._elements, self._x, self._shape, self._channels = elements, x, shape, channels
        self.memory = memory
        self._planes = planes
        self.channel_step = dims.product(shape) if planes else 1
        self._place_step = 1 if planes else channels

    def offset(self, place: Shape) -> Dim:
        return ravel(place, self._shape) * self._place_step

    def fill(self, image: Dim, corner: Shape, extent: Shape, group: Dim = 0) -> None:
        """Stage the `extent` positions from `corner`, with the channels of one group."""
        code, x, length = self._elements.code, self._x, extent[-1]
        shape = code.shape(x.shape)
        begin = code.name(dims.clamp(-corner[-1], 0, length))
        end = code.name(dims.clamp(shape[-2] - corner[-1], begin, length))
        with code.loops(extent[:-1]) as outer:
            source = shifted(outer, corner[:-1])
            real = code.name(dims.choose(is_inside(source, shape[1:-2]), end - begin, 0))
            start, row = code.name(self.offset((*outer, 0))), (image, *map(code.name, source))
            with code.loop(length - real) as blank:
                first = start + dims.choose(blank >= begin, blank + real, blank) * self._place_step
                for channel in self._channel_vectors():
                    self.memory[first + channel * self.channel_step] = 0
            for place in code.vectors(real, code.lanes(x.dtype) if self._planes else 1, begin):
                self._copy((*row, corner[-1] + place), start + place * self._place_step, group)

    def _channel_vectors(self) -> Iterator[Dim]:
        code = self._elements.code
        return code.vectors(self._channels, 1 if self._planes else code.lanes(self._x.dtype))

    def _copy(self, index: Shape, offset: Dim, group: Dim) -> None:
        elements, x = self._elements, self._x
        if self._channels == x.shape[-1] and not self._planes:
            index = (*index[:-1], elements.code.name(index[-1]))
            stage_row(elements, x, index, self.memory, offset)
            return
        for channel in self._channel_vectors():
            value = elements.read(x, (*index, group * self._channels + channel))
            self.memory[offset + channel * self.channel_step] = value
