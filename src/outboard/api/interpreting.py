"""Running a Program with NumPy."""

from __future__ import annotations

from outboard.ir import Array
from outboard.program import Feeds, Program, bind_feeds, graph_of, require_program


def interpret(program: Program, feeds: Feeds) -> list[Array]:
    """Run `program` with NumPy alone: slowly, but with nothing to compile."""
    require_program(program, "interpret")
    from outboard import interpreter

    results = interpreter.evaluate(graph_of(program), bind_feeds(program.inputs, feeds))
    # A result may be a view of an input or a weight.
    return [result.copy() for result in results]
