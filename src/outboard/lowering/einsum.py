"""Einstein summation, as transposes and matrix products."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Shape, Value, dims
from outboard.ops.dispatch import lowers
from outboard.ops.records import einsum as ops

# The axes that "..." stands for are labelled -1, -2, ... from the last, so that they broadcast.
Label = str | int
_TERM = re.compile(r"([a-zA-Z]*)(?:(\.\.\.)([a-zA-Z]*))?")


class _Term(NamedTuple):
    tensor: Value
    labels: list[Label]

    def sizes(self, labels: Sequence[Label]) -> Shape:
        return tuple(self.tensor.shape[self.labels.index(label)] for label in labels)

    def ordered(self, labels: Sequence[Label]) -> Value:
        return prims.transpose(self.tensor, map(self.labels.index, labels))


def _labels(text: str, rank: int) -> list[Label]:
    if not (match := _TERM.fullmatch(text)):
        raise OperandError(f"{text[:40]!r} in `equation` must be letters, with at most one '...'.")
    before, dots, after = match.groups("")
    unnamed = rank - len(before) - len(after)
    if unnamed < 0 or (unnamed and not dots):
        raise OperandError(f"{text[:40]!r} in `equation` does not fit a tensor of rank {rank}.")
    return [*before, *range(-unnamed, 0), *after]


def _result_labels(text: str | None, terms: Sequence[_Term]) -> list[Label]:
    given = [label for term in terms for label in term.labels]
    if text is None:
        once = (label for label in given if isinstance(label, str) and given.count(label) == 1)
        text = "..." + "".join(sorted(once))
    unnamed = len({label for label in given if isinstance(label, int)}) if "..." in text else 0
    labels = _labels(text, len(text.replace("...", "")) + unnamed)
    if len(set(labels)) < len(labels) or not set(labels) <= set(given):
        raise OperandError("the result in `equation` must name axes of the operands, once each.")
    return labels


def _diagonals(term: _Term) -> _Term:
    """Axes with one label become one axis."""
    x, labels = term
    while repeated := [label for label in labels if labels.count(label) > 1]:
        pair = [axis for axis, label in enumerate(labels) if label == repeated[0]][:2]
        others = [axis for axis in range(x.rank) if axis not in pair]
        x = prims.transpose(x, others + pair)
        *leading, size, width = x.shape
        prims.require_equal(width, size, "the size of a repeated axis")
        x = prims.narrow(prims.reshape(x, (*leading, size * size)), -1, 0, size, size + 1)
        labels = [*(labels[axis] for axis in others), repeated[0]]
    return _Term(x, labels)


def _summed(term: _Term, kept: Collection[Label]) -> _Term:
    axes = (axis for axis, label in enumerate(term.labels) if label not in kept)
    return _Term(prims.reduce("add", term.tensor, axes), [n for n in term.labels if n in kept])


def _product(left: _Term, right: _Term, kept: set[Label]) -> _Term:
    left, right = _summed(left, kept | {*right.labels}), _summed(right, kept | {*left.labels})
    batch = [label for label in left.labels if label in right.labels and label in kept]
    inner = [label for label in left.labels if label not in kept]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    depths = prims.broadcast_shapes(left.sizes(inner), right.sizes(inner))

    def matrices(term: _Term, free: list[Label]) -> Value:
        leading, sizes = term.sizes(batch), term.sizes(free)
        x = prims.broadcast_to(term.ordered(batch + free + inner), leading + sizes + depths)
        return prims.reshape(x, (*leading, dims.product(sizes), dims.product(depths)))

    x, y = matrices(left, rows), prims.move_axis(matrices(right, columns), -1, -2)
    product = x @ y if inner else x * y
    shape = product.shape[:-2] + left.sizes(rows) + right.sizes(columns)
    return _Term(prims.reshape(product, shape), batch + rows + columns)


@lowers(ops.Einsum)
def einsum(op: ops.Einsum) -> Value:
    inputs, arrow, output = op.equation.replace(" ", "").partition("->")
    if len(texts := inputs.split(",")) != len(op.operands):
        raise OperandError(f"`equation` has {len(texts)} terms for {len(op.operands)} operands.")
    terms = [_Term(x, _labels(text, x.rank)) for x, text in zip(op.operands, texts, strict=True)]
    wanted = _result_labels(output if arrow else None, terms)
    result, *rest = map(_diagonals, terms)
    while rest:
        following, *rest = rest
        result = _product(result, following, set(wanted).union(*(term.labels for term in rest)))
    return _summed(result, wanted).ordered(wanted)
