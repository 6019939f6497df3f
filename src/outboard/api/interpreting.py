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

    arguments = bind_feeds(program.inputs, feeds)
    results = interpreter.evaluate(graph_of(program), arguments, entropy_from(seed))
    # A result may be a view of an input or a weight.
    return [result.copy() for result in results]
