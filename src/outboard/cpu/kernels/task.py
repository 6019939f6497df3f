"""Generates a kernel's function: it finds its task's box of each stage, and computes that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from outboard.cpu.emit.kernel import KernelCode
from outboard.cpu.emit.memory import Memory
from outboard.cpu.kernels import matmul, reductions, sequential
from outboard.cpu.kernels.conv import emit_conv
from outboard.cpu.kernels.elements import Elements, Scratch
from outboard.cpu.kernels.elementwise import emit_map
from outboard.cpu.kernels.solve import emit_solve
from outboard.cpu.kernels.sparse import emit_sparse
from outboard.cpu.kernels.stencil import emit_stencil
from outboard.cpu.kernels.winograd import emit_winograd
from outboard.cpu.schedule.steps import Kernel, Split, aligned_bytes
from outboard.cpu.select.algorithms import Algorithm, Box, Range
from outboard.cpu.target import Target
from outboard.ir import Dim, dims
from outboard.ir.shapes import unravel

_EMITTERS: dict[str, Callable[[Elements, Any, Box, Scratch], None]] = {
    "map": emit_map,
    "packed_matmul": matmul.emit_matmul,
    "packed_conv": emit_conv,
    "winograd_conv": emit_winograd,
    "sparse_matmul": emit_sparse,
    "sparse_conv": emit_sparse,
    "pack_columns": matmul.emit_pack,
    "depthwise_conv": emit_stencil,
    "pool": emit_stencil,
    "reduce": reductions.emit_reduce,
    "softmax": reductions.emit_softmax,
    "normalize": reductions.emit_normalize,
    "accumulate": sequential.emit_accumulate,
    "scatter": sequential.emit_scatter,
    "argsort": sequential.emit_argsort,
    "top_k": sequential.emit_top_k,
    "solve": emit_solve,
    "uniform": sequential.emit_uniform,
}


def _emit(code: KernelCode, algorithm: Algorithm, box: Box, scratch: Scratch) -> None:
    _EMITTERS[algorithm.name](Elements(code, algorithm.group), algorithm, box, scratch)


def _range(code: KernelCode, split: Split, index: Dim) -> Range:
    """The sizes are passed even if they are known, so that more layers share the code."""
    if split.parts == 1:
        return Range(0, split.extent)
    granule = split.granule if isinstance(split.granule, int) else code.passed(split.granule)
    passed = Split(code.passed(split.extent), 0, granule)
    parts = passed.granules if split.parts == split.granules else code.passed(split.parts)
    part = replace(passed, parts=parts).part(index)
    return Range(code.name(part.start // granule) * granule, code.name(part.count))


def emit_kernel(kernel: Kernel, target: Target) -> KernelCode:
    code = KernelCode(target)
    offset: Dim = 0

    @cache
    def box_of(splits: tuple[Split, ...]) -> Box:
        grid = tuple(1 if split.parts == 1 else code.passed(split.parts) for split in splits)
        indices = map(code.name, unravel(code.task, grid))
        return tuple(_range(code, *pair) for pair in zip(splits, indices, strict=True))

    for stage in kernel.stages:
        box, scratch, tasks = box_of(stage.splits), {}, dims.product(stage.grid)
        for name, type in stage.scratch.items():
            scratch[name], offset = code.scratch(offset, type), offset + aligned_bytes(type)
        with code.when(tasks == kernel.task_count or code.task < tasks):
            if producer := stage.producer:
                x, needed = producer.group.root, stage.algorithm.input_range(box)
                origin = scratch["produced"].address - code.integer(needed.start * x.dtype.itemsize)
                code.local[x] = Memory.at(code, code.let(origin), x.dtype)
                _emit(code, producer, producer.box_for(needed), {})
            _emit(code, stage.algorithm, box, scratch)
    return code
