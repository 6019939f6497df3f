"""The public functions. `outboard` exports them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from outboard import interpreter
from outboard.compiler import compile_program
from outboard.errors import InputError
from outboard.formats import read_model
from outboard.ir import Array
from outboard.lowering import lower_model
from outboard.program import Feeds, Program, Shapes, bind_feeds, graph_of, specialize
from outboard.runtime.model import Model

if TYPE_CHECKING:
    import tvm

PathLike = str | os.PathLike[str]


def load(path: PathLike, *, shapes: Shapes | None = None) -> Program:
    """Read a Paddle inference model: a folder, a graph file, a path prefix or an archive.

    `shapes` replaces what the file declares for the named inputs; None or -1 is a size that
    varies from call to call.
    """
    return lower_model(read_model(path), shapes)


def interpret(program: Program, feeds: Feeds) -> list[Array]:
    """Run `program` with NumPy alone: slowly, but with nothing to compile."""
    if not isinstance(program, Program):
        raise InputError("`interpret` takes a Program. Call outboard.load on the path first.")
    results = interpreter.evaluate(graph_of(program), bind_feeds(program.inputs, feeds))
    # A result may be a view of an input or a weight.
    return [result.copy() for result in results]


def compile(
    model: Program | PathLike,
    *,
    shapes: Shapes | None = None,
    threads: int | None = None,
    target: str = "native",
) -> Model:
    """Compile a Program, or the model at a path, to native code. The result is cached on disk.

    One compile serves every input size; `shapes` fixes those of the named inputs. `threads`
    defaults to the CPUs that the process may use. `target` is "native", "avx512", "avx2",
    "x86-64" or "neon".
    """
    if isinstance(model, Program):
        return compile_program(specialize(model, shapes or {}), threads, target)
    return compile_program(load(model, shapes=shapes), threads, target)


def to_relax(program: Program) -> tvm.IRModule:
    """`program` as a Relax module. `main` takes `program.inputs` in order; weights are bound.

    It returns a tensor if the program has one output, and otherwise a tuple.
    """
    if not isinstance(program, Program):
        raise InputError("`to_relax` takes a Program. Call outboard.load on the path first.")
    from outboard.backends.relax.module import build_module  # TVM is slow to import.

    return build_module(graph_of(program), [spec.name for spec in program.inputs])
