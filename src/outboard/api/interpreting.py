"""Running a Program with NumPy."""

from __future__ import annotations

from outboard.ir import Array
from outboard.program import Feeds, Program, bind_feeds, graph_of, require_program
from outboard.runtime.entropy import entropy_from


def interpret(program: Program, feeds: Feeds, *, seed: int | None = None) -> list[Array]:
    """Run `program` with NumPy alone: slowly, but with nothing to compile.

    `seed` repeats the random draws that have no seed of their own, as in `Model.run`.
    """
    require_program(program, "interpret")
    from outboard import interpreter

    graph, arguments = graph_of(program), bind_feeds(program.inputs, feeds)
    return interpreter.copied(graph, interpreter.evaluate(graph, arguments, entropy_from(seed)))
