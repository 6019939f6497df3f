"""Derivatives. Each takes a Program and returns one, so they can be applied again and again.

`wrt` names inputs or weights: one, a list, or by default every floating-point input.
"""

from __future__ import annotations

from outboard.autodiff import programs
from outboard.autodiff.programs import Names
from outboard.program import Program, require_program


def grad(
    program: Program, wrt: Names = None, *, output: int | str = 0, keep_outputs: bool = False
) -> Program:
    """The gradient of the sum of one output's elements: an output for each of `wrt`.

    With `keep_outputs`, the program's own outputs follow.
    """
    require_program(program, "grad")
    return programs.grad(program, wrt, output, keep_outputs)


def jvp(program: Program, wrt: Names = None, *, keep_outputs: bool = False) -> Program:
    """Forward mode. It takes one more input for each of `wrt`: the direction to move in.

    It gives the rate at which each floating-point output changes.
    """
    require_program(program, "jvp")
    return programs.jvp(program, wrt, keep_outputs)


def vjp(program: Program, wrt: Names = None, *, keep_outputs: bool = False) -> Program:
    """Reverse mode. It takes one more input for each floating-point output: its elements' weights.

    It gives the gradient of the weighted sum for each of `wrt`.
    """
    require_program(program, "vjp")
    return programs.vjp(program, wrt, keep_outputs)


def jacobian(program: Program, wrt: str | None = None, *, output: int | str = 0) -> Program:
    """Every first derivative of one output. The result has its axes, and then those of `wrt`."""
    require_program(program, "jacobian")
    return programs.jacobian(program, wrt, output)


def hessian(program: Program, wrt: str | None = None, *, output: int | str = 0) -> Program:
    """Every second derivative of the sum of one output's elements, with the axes of `wrt` twice."""
    require_program(program, "hessian")
    return programs.jacobian(programs.grad(program, wrt, output, False), wrt, 0, order=2)
