"""Export to TVM's Relax."""

from __future__ import annotations

from typing import TYPE_CHECKING

from outboard.cpu import ffi
from outboard.program import Program, graph_of, require_program

if TYPE_CHECKING:
    import tvm


def to_relax(program: Program) -> tvm.IRModule:
    """`program` as a Relax module. `main` takes `program.inputs` in order; weights are bound.

    It returns a tensor if the program has one output, and otherwise a tuple.
    """
    require_program(program, "to_relax")
    ffi.import_quietly()
    from outboard.export.relax.module import build_module

    return build_module(graph_of(program), [spec.name for spec in program.inputs])
