"""Making a Model."""

from __future__ import annotations

from outboard import compiler
from outboard.program import PathLike, Program, Shapes
from outboard.runtime.model import Model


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
