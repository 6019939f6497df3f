"""Copies a product's inputs to scratch memory, computing and padding them on the way."""

from __future__ import annotations

from outboard.backends.tvm.kernels.elements import Elements
from outboard.backends.tvm.tir.memory import Memory
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.shapes import ravel, shifted


def stage_row(elements: Elements, x: Value, index: Shape, staged: Memory, offset: Dim) -> None:
    """Copy all of the last axis of `x` at `index`."""
    for origin, piece in elements.pieces(x):
        for position in elements.kernel.vectors(piece.shape[-1], elements.kernel.lanes(x.dtype)):
            staged[offset + origin[-1] + position] = elements.read(piece, (*index, position))


class Patch:
    """A box of one channels-last image, with zeros where it sticks out."""

    def __init__(self, elements: Elements, x: Value, shape: Shape, channels: Dim) -> None:
        self._elements, self._x, self._shape, self._channels = elements, x, shape, channels
        self.memory = elements.kernel.scratch(dims.product(shape) * channels, x.dtype)

    def offset(self, place: Shape) -> Dim:
        return ravel(place, self._shape) * self._channels

    def fill(self, image: Dim, corner: Shape, extent: Shape, group: Dim = 0) -> None:
        """Stage the `extent` positions from `corner`, with the channels of one group."""
        kernel, x, length = self._elements.kernel, self._x, extent[-1]
        width = kernel.lanes(x.dtype)
        begin = kernel.name(dims.clamp(-corner[-1], 0, length))
        end = kernel.name(dims.clamp(x.shape[-2] - corner[-1], begin, length))
        with kernel.loops(extent[:-1]) as outer:
            source = shifted(outer, corner[:-1])
            limits = (size - 1 - at for at, size in zip(source, x.shape[1:-2], strict=True))
            real = kernel.name(dims.choose(dims.all_of(*source, *limits), end - begin, 0))
            start, row = kernel.name(self.offset((*outer, 0))), (image, *map(kernel.name, source))
            with kernel.loop(length - real) as blank:
                place = dims.choose(blank - begin, blank + real, blank)
                for channel in kernel.vectors(self._channels, width):
                    self.memory[start + place * self._channels + channel] = 0
            with kernel.loop(real, begin) as place:
                index = (*row, kernel.name(corner[-1] + place))
                self._copy(index, start + place * self._channels, group)

    def _copy(self, index: Shape, offset: Dim, group: Dim) -> None:
        elements, x = self._elements, self._x
        if self._channels == x.shape[-1]:
            stage_row(elements, x, index, self.memory, offset)
            return
        for channel in elements.kernel.vectors(self._channels, elements.kernel.lanes(x.dtype)):
            own = group * self._channels + channel
            self.memory[offset + channel] = elements.read(x, (*index, own))
