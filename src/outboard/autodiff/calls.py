"""Derivatives of custom operators, through the backward and double backward that they register."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from outboard import prims
from outboard.autodiff import rules
from outboard.autodiff.reverse import tangents_by_transpose
from outboard.autodiff.rules import Push, Tangent, dense, total
from outboard.custom.attributes import Attributes
from outboard.custom.checks import check_declaration
from outboard.custom.declarations import GRADIENT, MACROS, ORDERS, Operator, Slot, grouped
from outboard.custom.library import Library
from outboard.errors import OperandError
from outboard.ir import Value

# By the name of an input or output.
_Values = dict[str, Sequence[Value]]
_Tangents = dict[str, Sequence[Tangent]]


@dataclass(frozen=True)
class _Site:
    """A call in the open graph."""

    library: Library
    operator: Operator
    attributes: Attributes
    inputs: _Values
    outputs: _Values

    def _next_order(self) -> Operator:
        name, order = self.operator.name, self.operator.order + 1
        if order == len(ORDERS):
            raise OperandError(
                f"custom operator {name} has no third derivative: Paddle's API ends at the double "
                "backward. Write it with built-in operators to go further."
            )
        if (found := self.library.find(name, order)) is None:
            raise OperandError(
                f"custom operator {name} has no {ORDERS[order]}, which this derivative needs. "
                f"Declare one with {MACROS[order]}({name})."
            )
        check_declaration(found, self.library.operators)
        if missing := dict(found.attributes).keys() - dict(self.attributes).keys():
            raise OperandError(f"{found} needs attribute {min(missing)!r}, which this call lacks.")
        return found

    def backward(self, cotangents: _Tangents) -> _Site:
        """Calls the next order. Outputs that have no `cotangents` get zeros."""
        backward, own = self._next_order(), self.operator
        # As in Paddle, an input that was overwritten now holds its result.
        known = self.inputs | self.outputs
        known |= {source.name: self.outputs[output.name] for source, output in own.in_place}
        for name, group in self.outputs.items():
            given = cotangents.get(name) or [None] * len(group)
            known.setdefault(name + GRADIENT, list(map(dense, given, group)))
        inputs = {slot.name: known[slot.name] for slot in backward.inputs}
        for slot in backward.inputs:
            if not slot.takes(len(inputs[slot.name])):
                raise OperandError(f"{backward} needs {slot.name!r}, which this call lacks.")
        wanted = [[x.type for x in self._differentiable(slot)] for slot in backward.outputs]
        made = prims.custom_call(
            self.library, backward, self.attributes, [*inputs.values()], wanted
        )
        outputs: _Values = dict(zip((slot.name for slot in backward.outputs), made, strict=True))
        return _Site(self.library, backward, self.attributes, inputs, outputs)

    def _differentiable(self, gradient: Slot) -> Sequence[Value]:
        group = self.inputs[gradient.gradient_of or ""]
        return group if gradient.is_list or all(x.dtype.kind == "f" for x in group) else ()

    def gradients(self) -> _Tangents:
        """A backward's results, by the name of what each is the gradient of."""
        found: dict[str, list[Sequence[Value]]] = {}
        for slot in self.operator.outputs:
            found.setdefault(slot.gradient_of or "", []).append(self.outputs[slot.name])
        return {name: list(map(total, zip(*terms, strict=True))) for name, terms in found.items()}


def _named(slots: Sequence[Slot], items: Sequence[Tangent], counts: Sequence[int]) -> _Tangents:
    return dict(zip((slot.name for slot in slots), grouped(items, counts), strict=True))


def _in_a_row(found: _Tangents, like: _Values, suffix: str = "") -> list[Tangent]:
    """As in Paddle, a gradient that an operator does not declare is zero."""
    groups = (found.get(name + suffix) or [None] * len(group) for name, group in like.items())
    return list(itertools.chain(*groups))


@rules.jvp.register
def _custom_call(call: prims.CustomCall, at: Push) -> Sequence[Tangent]:
    operator = call.declaration
    inputs = _named(operator.inputs, at.operands, call.input_counts)
    outputs = _named(operator.outputs, at.results, call.output_counts)
    site = _Site(call.library, operator, call.attributes, inputs, outputs)  # type: ignore[arg-type]

    def transposed(cotangents: Sequence[Tangent]) -> list[Tangent]:
        backward = site.backward(_named(operator.outputs, cotangents, call.output_counts))
        return _in_a_row(backward.gradients(), site.inputs)

    if at.for_reverse:
        return tangents_by_transpose(at, transposed)
    pushed = _pushed(site, _named(operator.inputs, at.tangents, call.input_counts))
    return [t if x.dtype.kind == "f" else None for t, x in zip(pushed, at.results, strict=True)]


def _pushed(site: _Site, tangents: _Tangents) -> list[Tangent]:
    """A backward is linear in its cotangents, so its own backward is the forward derivative."""
    operator = site.operator
    double = site.library.find(operator.name, operator.order + 2)
    if double is None:
        raise OperandError(
            f"forward mode cannot pass through {operator}. It needs the double backward of a "
            f"forward operator, which {MACROS[2]} declares. Use vjp or grad instead."
        )
    backward = site.backward({})
    given = {slot.name: tangents[slot.gradient_of or ""] for slot in backward.operator.outputs}
    found = backward.backward(given).gradients()
    for name, group in site.outputs.items():
        is_needed = name + GRADIENT in backward.inputs and any(x.dtype.kind == "f" for x in group)
        if is_needed and name + GRADIENT not in found:
            raise OperandError(
                f"forward mode needs {double} to give {name + 2 * GRADIENT!r}. Declare that "
                "output, or use vjp or grad instead."
            )
    return _in_a_row(found, site.outputs, GRADIENT)
