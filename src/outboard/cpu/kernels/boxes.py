"""Generates the function by which a kernel finds its task's box. Its divisions are long in code."""

from __future__ import annotations

from collections.abc import Sequence

from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.kernel import KernelCode
from outboard.cpu.emit.memory import Memory
from outboard.cpu.schedule.steps import Split
from outboard.cpu.select.algorithms import Box, Range
from outboard.ir import dims
from outboard.ir.types import INT64


def find_box(code: KernelCode, splits: Sequence[Split]) -> Box:
    """The sizes are passed even if they are known, so that more layers share the code."""
    cut = [axis for axis, split in enumerate(splits) if split.parts != 1]
    box = [Range(0, split.extent) for split in splits]
    if cut:
        fields = ((splits[a].extent, splits[a].parts, splits[a].granule) for a in cut)
        table = code.passed_table([size for three in fields for size in three])
        found = Memory.on_stack(code, 2 * len(cut), INT64)
        code.call("find_box", table, len(cut), code.task, found.address)
        for place, axis in enumerate(cut):
            first, count = (code.name(found[2 * place + k]) for k in (0, 1))
            granule = splits[axis].granule
            start = (
                first * granule
                if isinstance(granule, int)
                else code.name(first * code.passed(granule))
            )
            box[axis] = Range(start, count)
    return tuple(box)


def box_function() -> Code:
    """(splits, rank, task, result): stores each axis's first granule and its count of positions."""
    code = Code(4)
    splits, result = (Memory.at(code, code.parameters[k], INT64) for k in (0, 3))
    rank, rest = code.name(code.parameters[1]), Register(code, code.parameters[2])
    with code.loop(rank) as step:
        axis, task = rank - 1 - step, code.name(rest.get())
        split = Split(*(code.name(splits[3 * axis + k]) for k in range(3)))
        index = code.name(task % split.parts)
        result[2 * axis] = index * split.granules // split.parts
        result[2 * axis + 1] = dims.maximum(split.part(index).count, 0)
        rest.set(code.integer(task // split.parts))
    return code
