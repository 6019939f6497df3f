"""Convolutions."""

from outboard import prims
from outboard.ir import Dim, Value, dims
from outboard.ir.shapes import window_span
from outboard.lowering import images
from outboard.lowering.images import Slide
from outboard.ops.dispatch import lowers
from outboard.ops.records import convolution as ops

# A transposed convolution is compiled with a set of filters for each place within a stride.
_MOST_PHASES = 1 << 12


def _slides(op: ops.Convolution | ops.TransposedConvolution) -> list[Slide]:
    rank = 5 if isinstance(op, ops.Conv3d | ops.Conv3dTranspose) else 4
    prims.require_rank(op.x, rank, what="the input")
    prims.require_rank(op.weight, rank, what="the filter")
    sizes = [op.x.shape[axis] for axis in images.spatial_axes(op.x, op.data_format)]
    window = op.weight.shape[2:]
    return images.slides(sizes, window, op.stride, op.padding, op.dilation, op.padding_algorithm)


@lowers(ops.Conv2d, ops.DepthwiseConv2d, ops.Conv3d)
def convolution(op: ops.Convolution) -> Value:
    # An overhang that depends on the run would make every later size harder to reason about.
    slides = [s.with_overhang() if isinstance(s.size, int) else s for s in _slides(op)]
    out = prims.conv(
        op.x,
        op.weight,
        strides=[slide.stride for slide in slides],
        padding=[(slide.before, slide.after) for slide in slides],
        dilations=[slide.dilation for slide in slides],
        groups=op.groups,
        channels_last=images.is_channels_last(op.data_format),
    )
    return images.scale_and_shift(out, None, op.bias, images.channel_axis(out, op.data_format))


def _extension(slide: Slide, size: Dim) -> Dim:
    """How far a requested output size goes beyond the natural one."""
    natural = (
        window_span(slide.window, slide.dilation, slide.size, slide.stride)
        - slide.before
        - slide.after
    )
    largest = natural + slide.stride - 1
    fits = dims.all_of(size >= natural, largest >= size)
    prims.require(fits, "`output_size` is {}, but must be from {} to {}.", size, natural, largest)
    return size - natural


def require_few_phases(slides: list[Slide]) -> None:
    phases = dims.product(slide.stride for slide in slides)
    most = dims.maximum(dims.product(slide.window for slide in slides), _MOST_PHASES)
    prims.require(most >= phases, "its strides multiply to {}, but can reach {}.", phases, most)


@lowers(ops.Conv2dTranspose, ops.DepthwiseConv2dTranspose, ops.Conv3dTranspose)
def transposed_convolution(op: ops.TransposedConvolution) -> Value:
    slides = _slides(op)
    require_few_phases(slides)
    extensions: tuple[Dim, ...]
    if op.output_size:
        sizes = images.per_axis(op.output_size, len(slides), "output_size")
        extensions = tuple(map(_extension, slides, sizes))
    else:
        extensions = images.per_axis(op.output_padding or (0,), len(slides), "output_padding")
        for slide, extension in zip(slides, extensions, strict=True):
            largest = max(slide.stride, slide.dilation) - 1
            message = "`output_padding` is {}, but must be from 0 to {}."
            prims.require(
                dims.all_of(extension >= 0, largest >= extension), message, extension, largest
            )
    images.divide_evenly(op.weight.shape[0], op.groups, "the filter's input channel count")
    out = prims.conv(
        op.x,
        prims.transposed_filters(op.weight, op.groups),
        strides=[1] * len(slides),
        padding=[
            (slide.reach - 1 - slide.before, slide.reach - 1 - slide.after + extension)
            for slide, extension in zip(slides, extensions, strict=True)
        ],
        dilations=[slide.dilation for slide in slides],
        groups=op.groups,
        spacing=[slide.stride for slide in slides],
        channels_last=images.is_channels_last(op.data_format),
    )
    return images.scale_and_shift(out, None, op.bias, images.channel_axis(out, op.data_format))
