"""CPU kernels. Each module generates the loops for one kind of fused group."""

from __future__ import annotations

from collections.abc import Callable

from outboard import prims
from outboard.cpu import packed
from outboard.cpu.kernels import matmul, reductions, sequential
from outboard.cpu.kernels.conv import conv_kernel
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.kernel import Kernel
from outboard.cpu.kernels.maps import map_kernel
from outboard.cpu.kernels.sparse import sparse_kernel
from outboard.cpu.kernels.stencil import window_kernel
from outboard.cpu.kernels.winograd import winograd_kernel
from outboard.cpu.schedule.fusion import Group
from outboard.ir import Node, Primitive
from outboard.runtime.targets import Target

_GENERATORS: dict[type[Primitive], Callable[[Elements, Node], None]] = {
    packed.PackedMatmul: matmul.matmul_kernel,
    packed.PackedConv: conv_kernel,
    packed.WinogradConv: winograd_kernel,
    packed.PackColumns: matmul.pack_kernel,
    packed.DepthwiseConv: window_kernel,
    prims.Pool: window_kernel,
    prims.Reduce: reductions.reduce_kernel,
    prims.Softmax: reductions.softmax_kernel,
    prims.Normalize: reductions.normalize_kernel,
    prims.Accumulate: sequential.accumulate_kernel,
    prims.Scatter: sequential.scatter_kernel,
    prims.Argsort: sequential.argsort_kernel,
    prims.Uniform: sequential.uniform_kernel,
}


def generate_kernel(group: Group, target: Target, *, skips_zeros: bool) -> Kernel:
    elements = Elements(Kernel(target), group)
    if group.anchor is None:
        map_kernel(elements)
    elif skips_zeros:
        sparse_kernel(elements, group.anchor)
    else:
        _GENERATORS[type(group.anchor.primitive)](elements, group.anchor)
    return elements.kernel
