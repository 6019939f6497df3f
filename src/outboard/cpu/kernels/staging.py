"""Copies a product's inputs to scratch memory, computing and padding them on the way."""

from __future__ import annotations

from collections.abc import Iterator

from outboard.cpu.emit.memory import Memory
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.lanes import lanes
from outboard.ir import Dim, Shape, Symbol, Value, dims
from outboard.ir.shapes import ravel, shifted

_MOST_PLANES = 4


def stage_row(elements: Elements, x: Value, index: Shape, staged: Memory, offset: Dim) -> None:
    """Copy all of the last axis of `x` at `index`."""
    for origin, piece in elements.pieces(x):
        for position in elements.kernel.vectors(piece.shape[-1], elements.kernel.lanes(x.dtype)):
            staged[offset + origin[-1] + position] = elements.read(piece, (*index, position))


def comes_in_planes(elements: Elements, x: Value) -> bool:
    """Whether an image has few channels, which lie apart in memory as a model's input's do."""
    width = elements.kernel.lanes(x.dtype)
    *outer, column, channel = (Symbol(f"#axis{axis}").dim for axis in range(x.rank))
    along_row = (*outer, column + lanes(width), channel)
    return dims.proven(_MOST_PLANES - x.shape[-1]) and elements.is_contiguous(x, along_row)


class Patch:
    """A box of one image, with zeros where it sticks out. Channels are last, unless in `planes`."""

    def __init__(
        self, elements: Elements, x: Value, shape: Shape, channels: Dim, *, planes: bool = False
    ) -> None:
        self._elements, self._x, self._shape, self._channels = elements, x, shape, channels
        self.memory = elements.kernel.scratch(dims.product(shape) * channels, x.dtype)
        self._planes = planes
        self.channel_step = dims.product(shape) if planes else 1
        self._place_step = 1 if planes else channels

    def offset(self, place: Shape) -> Dim:
        return ravel(place, self._shape) * self._place_step

    def fill(self, image: Dim, corner: Shape, extent: Shape, group: Dim = 0) -> None:
        """Stage the `extent` positions from `corner`, with the channels of one group."""
        kernel, x, length = self._elements.kernel, self._x, extent[-1]
        begin = kernel.name(dims.clamp(-corner[-1], 0, length))
        end = kernel.name(dims.clamp(x.shape[-2] - corner[-1], begin, length))
        with kernel.loops(extent[:-1]) as outer:
            source = shifted(outer, corner[:-1])
            limits = (size - 1 - at for at, size in zip(source, x.shape[1:-2], strict=True))
            real = kernel.name(dims.choose(dims.all_of(*source, *limits), end - begin, 0))
            start, row = kernel.name(self.offset((*outer, 0))), (image, *map(kernel.name, source))
            with kernel.loop(length - real) as blank:
                first = start + dims.choose(blank - begin, blank + real, blank) * self._place_step
                for channel in self._channel_vectors():
                    self.memory[first + channel * self.channel_step] = 0
            for place in kernel.vectors(real, kernel.lanes(x.dtype) if self._planes else 1, begin):
                self._copy((*row, corner[-1] + place), start + place * self._place_step, group)

    def _channel_vectors(self) -> Iterator[Dim]:
        kernel = self._elements.kernel
        return kernel.vectors(self._channels, 1 if self._planes else kernel.lanes(self._x.dtype))

    def _copy(self, index: Shape, offset: Dim, group: Dim) -> None:
        elements, x = self._elements, self._x
        if self._channels == x.shape[-1] and not self._planes:
            index = (*index[:-1], elements.kernel.name(index[-1]))
            stage_row(elements, x, index, self.memory, offset)
            return
        for channel in self._channel_vectors():
            value = elements.read(x, (*index, group * self._channels + channel))
            self.memory[offset + channel * self.channel_step] = value
