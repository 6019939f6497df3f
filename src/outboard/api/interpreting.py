"""Running a Program with NumPy."""

from __future__ import annotations

from outboard.errors import OperandError
from outboard.ir import Array
from outboard.program import Program, graph_of, require_program
from outboard.runtime.entropy import entropy_from
from outboard.runtime.feeds import Feeds, bind_feeds


def interpret(program: Program, feeds: Feeds, *, seed: int | None = None) -> list[Array]:
    """Run `program` with NumPy alone: slowly, but with nothing to compile.

    `seed` repeats the random draws that have no seed of their own, as in `Model.run`.
    """
    require_program(program, "interpret")
    from outboard import interpreter
    from outboard.nearest_shapes import Constraints, with_nearest

    graph, arguments = graph_of(program), bind_feeds(program.inputs, feeds)
    try:
        return interpreter.copied(graph, interpreter.evaluate(graph, arguments, entropy_from(seed)))
    except OperandError as error:
        shapes = {spec.name: x.shape for spec, x in zip(program.inputs, arguments, strict=True)}
        raise with_nearest(error, Constraints.of(program), shapes) from None
