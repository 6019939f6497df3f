"""Reading a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from outboard.errors import InputError
from outboard.lowering import loading
from outboard.lowering.loading import CustomOps
from outboard.program import Program
from outboard.runtime.feeds import Shapes
from outboard.system.files import PathLike
from outboard.system.forking import holding_off_forks
from outboard.system.headroom import reporting_memory

if TYPE_CHECKING:
    from outboard.lowering.custom import CustomOperators


@holding_off_forks()
@reporting_memory("read the model")
def load(
    path: PathLike, *, shapes: Shapes | None = None, custom_ops: CustomOps | None = None
) -> Program:
    """Read a Paddle inference model: a folder, graph file, prefix or archive. Or a .onnx file.

    `shapes` replaces what the file declares for the named inputs; None or -1 is a size that
    varies from call to call. `custom_ops` lists the C++ sources of the model's custom operators,
    or what `load_custom_ops` returned.
    """
    return loading.load(path, shapes, custom_ops)


@holding_off_forks()
@reporting_memory("build the operators")
def load_custom_ops(sources: CustomOps, *, flags: Sequence[str] = ()) -> CustomOperators:
    """Build C++ operators that were written for Paddle. `flags` go to the compiler and linker.

    The result has a function for each operator, to call inside `trace`. It can also be given as
    `custom_ops`.
    """
    from outboard.lowering.custom import CustomOperators

    if not isinstance(flags, list | tuple) or not all(isinstance(flag, str) for flag in flags):
        raise InputError(f"`flags` is {flags!r}, but must be a list of strings, like ['-O3'].")
    return CustomOperators(loading.custom_libraries(sources, flags))
