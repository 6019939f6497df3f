"""Reverse mode: push stand-in tangents forward, then transpose the nodes that they reached.

Those nodes stay in the open graph, but nothing reads them, so it drops them when it is finished.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from outboard import prims
from outboard.autodiff import rules
from outboard.autodiff.forward import Forward, graph_of_function
from outboard.autodiff.rules import Pull, Push, Tangent
from outboard.errors import OperandError
from outboard.ir import Graph, Node, Primitive, TensorType, Value, current_builder, dims
from outboard.passes.patterns import uniform_value

# From a cotangent for each result to one for each operand.
Transposed = Callable[[Sequence[Tangent]], Sequence[Tangent]]


class Pullback(Protocol):
    def __call__(
        self, cotangents: Sequence[Tangent], totals: Sequence[Tangent] = ()
    ) -> list[Tangent]:
        """From the outputs' cotangents to the inputs', which are added to `totals`."""


@dataclass(frozen=True, eq=False)
class _StandIn(Primitive):
    """A linear function that is known only by its transpose. With no operands, a free tangent."""

    pure: ClassVar[bool] = False
    types: tuple[TensorType, ...]
    transposed: Transposed | None = None

    def infer(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return self.types


@rules.transpose.register
def _stand_in(primitive: _StandIn, at: Pull) -> Sequence[Tangent]:
    return primitive.transposed(at.cotangents) if primitive.transposed else ()


def tangents_by_transpose(at: Push, transposed: Transposed) -> Sequence[Tangent]:
    """A jvp rule for a node whose reverse mode is given. It must not need the tangents."""
    active = [index for index, tangent in enumerate(at.tangents) if tangent is not None]

    def of_active(cotangents: Sequence[Tangent]) -> list[Tangent]:
        pulled = transposed(cotangents)
        return [pulled[index] for index in active]

    types = tuple(result.type for result in at.results)
    node = current_builder().add(_StandIn(types, of_active), map(at.tangent, active))
    return [result if result.dtype.kind == "f" else None for result in node.results]


def _linear_nodes(outputs: Sequence[Tangent], seeds: Sequence[Tangent]) -> list[Node]:
    """The nodes between `seeds` and `outputs`, each after those that it reads."""
    is_linear = {seed.node: True for seed in seeds if seed is not None} | {None: False}
    pending, ordered = [output.node for output in outputs if output is not None], []
    while pending:
        if (node := pending[-1]) is None or node in is_linear:
            pending.pop()
        elif unknown := [x.node for x in node.operands if x.node not in is_linear]:
            pending += unknown
        else:
            is_linear[node] = any(is_linear[operand.node] for operand in node.operands)
            ordered += [node] * is_linear[node]
    return ordered


def _add(total: Tangent, term: Value) -> Value:
    if total is None:
        return term
    for one, other in ((term, total), (total, term)):
        # Adding to a few rows costs less than adding a tensor that is zero elsewhere.
        match one.primitive:
            case prims.Scatter("add") as scatter if uniform_value(one.operands[0]) == 0:
                return prims.emit(scatter, other, *one.operands[1:])
    return total + term


def _pull(nodes: Sequence[Node], linear: set[Value], cotangents: dict[Value, Tangent]) -> None:
    for node in reversed(nodes):
        given = [cotangents.pop(result, None) for result in node.results]
        if all(cotangent is None for cotangent in given):
            continue
        at = Pull(node.operands, [operand in linear for operand in node.operands], given)
        with current_builder().originating(node.origin):
            try:
                terms = rules.listed(rules.transpose(node.primitive, at))
            except prims.LocatedError:
                raise
            except OperandError as error:
                raise prims.LocatedError(node.origin, error) from None
            for operand, term in zip(node.operands, terms, strict=False):
                if term is not None and operand in linear:
                    term = prims.reshape(term, operand.shape)
                    cotangents[operand] = _add(cotangents.get(operand), term)


def linearize(
    graph: Graph,
    arguments: Sequence[Value],
    wanted: Sequence[bool],
    sizes: dims.Substitution | None = None,
) -> tuple[Sequence[Value], Pullback]:
    """The outputs of `graph`, and a function that gives the cotangents of the `wanted` inputs."""
    seeds = [
        current_builder().add(_StandIn((argument.type,)), ()).result if is_wanted else None
        for argument, is_wanted in zip(arguments, wanted, strict=True)
    ]
    outputs, tangents = Forward(sizes, for_reverse=True).push(graph, arguments, seeds)
    nodes = _linear_nodes(tangents, seeds)
    linear = {x for node in nodes for x in node.results} | {x for x in seeds if x is not None}

    def pullback(cotangents: Sequence[Tangent], totals: Sequence[Tangent] = ()) -> list[Tangent]:
        found = {x: t for x, t in zip(seeds, totals, strict=False) if x is not None}
        for tangent, cotangent in zip(tangents, cotangents, strict=True):
            if tangent is not None and cotangent is not None:
                found[tangent] = _add(found.get(tangent), prims.reshape(cotangent, tangent.shape))
        _pull(nodes, linear, found)
        return [None if seed is None else found.get(seed) for seed in seeds]

    return outputs, pullback


def transpose_of(function: Callable[[Value], Value], like: Value, cotangent: Value) -> Tangent:
    """Transpose a linear function of a tensor such as `like`."""
    graph = graph_of_function(lambda x: [function(x)], [like])
    return linearize(graph, [prims.full_like(like, 0)], [True])[1]([cotangent])[0]
