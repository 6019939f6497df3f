"""The public functions. `outboard` exports them. Each imports only what it needs."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from outboard import compiler
from outboard.errors import InputError
from outboard.ir import Array
from outboard.program import Feeds, Program, Shapes, bind_feeds, graph_of
from outboard.runtime.model import Model

if TYPE_CHECKING:
    import tvm

PathLike = str | os.PathLike[str]


def load(path: PathLike, *, shapes: Shapes | None = None) -> Program:
    """Read a Paddle inference model: a folder, a graph file, a path prefix or an archive.

    `shapes` replaces what the file declares for the named inputs; None or -1 is a size that
    varies from call to call.
    """
    return compiler.load(path, shapes)


def interpret(program: Program, feeds: Feeds) -> list[Array]:
    """Run `program` with NumPy alone: slowly, but with nothing to compile."""
    if not isinstance(program, Program):
        raise InputError("`interpret` takes a Program. Call outboard.load on the path first.")
    from outboard import interpreter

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
    if not isinstance(model, Program):
        return compiler.compile_path(model, shapes, threads, target)
    from outboard.passes.specialization import specialize

    return compiler.compile_program(specialize(model, shapes or {}), threads, target)


def to_relax(program: Program) -> tvm.IRModule:
    """`program` as a Relax module. `main` takes `program.inputs` in order; weights are bound.

    It returns a tensor if the program has one output, and otherwise a tuple.
    """
    if not isinstance(program, Program):
        raise InputError("`to_relax` takes a Program. Call outboard.load on the path first.")
    from outboard.backends.relax.module import build_module

    return build_module(graph_of(program), [spec.name for spec in program.inputs])
