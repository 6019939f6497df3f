"""Reading a model."""

from __future__ import annotations

from outboard import loading
from outboard.loading import CustomOps
from outboard.program import PathLike, Program, Shapes


def load(
    path: PathLike, *, shapes: Shapes | None = None, custom_ops: CustomOps | None = None
) -> Program:
    """Read a Paddle inference model: a folder, a graph file, a path prefix or an archive.

    `shapes` replaces what the file declares for the named inputs; None or -1 is a size that
    varies from call to call. `custom_ops` lists the C++ sources of the model's custom operators.
    """
    return loading.load(path, shapes, custom_ops)
