"""Making a Model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from outboard.errors import InputError, OperandError
from outboard.program import Precision, Program, check_precision, with_precision
from outboard.runtime.feeds import Shapes
from outboard.runtime.model import Model
from outboard.system.files import PathLike
from outboard.system.forking import holding_off_forks
from outboard.system.headroom import reporting_memory

if TYPE_CHECKING:
    from outboard.lowering.loading import CustomOps


@holding_off_forks()
@reporting_memory("compile the model")
def compile(
    model: Program | PathLike,
    *,
    shapes: Shapes | None = None,
    custom_ops: CustomOps | None = None,
    threads: int | None = None,
    target: str = "native",
    precision: Precision = "exact",
) -> Model:
    """Compile a Program, or the model at a path, to native code. The result is cached on disk.

    One compile serves every input size; `shapes` fixes those of the named inputs. `threads`
    defaults to OUTBOARD_THREADS, OMP_NUM_THREADS or the usable CPUs. `target` is "native",
    "avx512", "avx2", "x86-64" or "neon"; a model for one that this CPU lacks can only be saved.
    `custom_ops` goes with a path, as in `load`. With `precision="fast"`, products take 16-bit
    operands where the CPU is faster at those.
    """
    from outboard.store import compiled

    precision = check_precision(precision)
    if not isinstance(model, Program):
        return compiled.compile_path(model, shapes, custom_ops, threads, target, precision)
    if custom_ops:
        raise InputError("a Program has its custom operators already: give them to outboard.load.")
    from outboard.nearest_shapes import Constraints, with_nearest
    from outboard.passes.specialization import specialize

    try:
        program = specialize(model, shapes or {})
    except OperandError as error:
        raise with_nearest(error, Constraints.of(model), shapes or {}) from None
    return compiled.compile_program(with_precision(program, precision), threads, target)


@holding_off_forks()
@reporting_memory("load the model")
def load_compiled(
    source: PathLike | bytes,
    *,
    threads: int | None = None,
    target: str | None = None,
    rebuild: bool = True,
) -> Model:
    """Open what `Model.save` wrote, given its path or its bytes. Trust it as you would a library.

    If its machine code is for another runtime, or does not suit this CPU or `target`, the model
    is compiled again from the graph inside, and cached unless it came as bytes. With
    `rebuild=False` that is an error.
    """
    from outboard.store import restoring

    return restoring.restore(source, threads, target, rebuild)
