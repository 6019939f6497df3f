"""When a model's guards refuse the inputs' shapes, finds the nearest shapes that they accept."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from outboard import prims
from outboard.errors import OperandError, printable
from outboard.ir import Array, Dim, Shape, Symbol, dims
from outboard.program import Program, graph_of
from outboard.runtime.feeds import Shapes

_REACH = 2048  # How far from a given size the search goes.
_MOST_POINTS = 1 << 14  # Combinations of sizes that are tried at once.
_MOST_CELLS = 1 << 23  # Those times the terms of the guards, which bounds time and memory.
_LARGEST_MULTIPLE, _MULTIPLES_TRIED = 128, 32

_Point = dict[Symbol, int]
_Group = Sequence[Symbol]  # Sizes that move together.

_FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    "floordiv": lambda a, b: np.where(b == 0, 0, np.floor_divide(a, b)),
    "max": np.maximum,
    "min": np.minimum,
    "choose": lambda condition, a, b: np.asarray(np.where(condition >= 0, a, b)),
    "broadcast": lambda *sizes: functools.reduce(lambda a, b: np.where(a == 1, b, a), sizes),
}


@dataclass(frozen=True)
class Constraints:
    """The inputs' shapes by name, and the margins of the guards that every run meets."""

    inputs: Mapping[str, Shape]
    margins: Sequence[Dim]

    @staticmethod
    def of(program: Program) -> Constraints:
        graph = graph_of(program)
        inputs = {s.name: x.shape for s, x in zip(program.inputs, graph.inputs, strict=True)}
        guards = (x for node in graph.nodes if isinstance(x := node.primitive, prims.Guard))
        return Constraints(inputs, [dims.margin(guard.condition) for guard in guards])


def with_nearest(error: OperandError, constraints: Constraints, shapes: Shapes) -> OperandError:
    """`error`, with the shapes that would work, if shapes are the fault and some are near."""
    given = {
        symbol: int(size)
        for name, shape in shapes.items()
        for dim, size in zip(constraints.inputs[name], shape, strict=True)
        if (symbol := dims.as_symbol(dim)) and size is not None and size >= 0
    }
    with np.errstate(all="ignore"):
        found, multiple = _Search(constraints.margins, given).run()
    if not found:
        return error

    def describe(point: _Point) -> str:
        parts = []
        for name, shape in shapes.items():
            symbols = list(map(dims.as_symbol, constraints.inputs[name]))
            if any(symbol in given and point[symbol] != given[symbol] for symbol in symbols):
                sizes = [point.get(s, n) if s else n for s, n in zip(symbols, shape, strict=True)]
                parts.append(f"{name}={','.join(str(-1 if n is None else n) for n in sizes)}")
        return printable(" with ".join(parts))

    nearest = "shapes that work are" if found[1:] else "shape that works is"
    advice = f"The nearest {nearest} {' and '.join(map(describe, found))}."
    if multiple:
        advice += f" Multiples of {multiple[0]} work, as in {describe(multiple[1])}."
    error.args = (f"{error}\n{advice}",)
    return error


def _calls_in(margins: Sequence[Dim]) -> list[dims.Call]:
    """Innermost first. Sizes nest as deep as a network is long, so this does not recurse."""

    def inside(sizes: Sequence[Dim]) -> Iterator[dims.Call]:
        atoms = (atom for size in sizes for atom in itertools.chain(*dims.terms(size)))
        return (atom for atom in atoms if isinstance(atom, dims.Call) and atom not in done)

    done: dict[dims.Call, None] = {}
    waiting = list(inside(margins))
    while waiting:
        if inner := list(inside(waiting[-1].arguments)):
            waiting += inner
        else:
            done[waiting.pop()] = None
    return list(done)


class _Search:
    def __init__(self, margins: Sequence[Dim], given: _Point) -> None:
        # A condition on a size that data decides cannot be judged here.
        self._margins = [c for c in margins if dims.symbols(c) <= given.keys()]
        self._given, self._calls = given, _calls_in(self._margins)

    def _verdicts(self, columns: Mapping[Symbol, Array]) -> Iterator[tuple[Dim, Array]]:
        """Each condition, and where it holds. Floats do not wrap round, as integers would."""
        values: dict[dims.Atom, Array] = {
            symbol: np.asarray(columns.get(symbol, size), float)
            for symbol, size in self._given.items()
        }

        def value(dim: Dim) -> Array:
            terms = dims.terms(dim).items()
            return np.asarray(sum(float(f) * math.prod(values[a] for a in x) for x, f in terms))

        for call in self._calls:
            values[call] = _FUNCTIONS[call.function](*map(value, call.arguments))
        return ((margin, value(margin) >= 0) for margin in self._margins)

    def _accepted(self, groups: Sequence[_Group], sizes: Array, *, alone: bool = False) -> Array:
        """For each column of `sizes`, which has a row for each group, whether it works.

        With `alone`, guards that involve other sizes do not count.
        """
        moved = {symbol for group in groups for symbol in group}
        accepted = np.ones(sizes.shape[1], bool)
        step = max(1, _MOST_CELLS // max(1, len(self._calls)))
        for start in range(0, len(accepted), step):
            rows = zip(groups, sizes[:, start : start + step], strict=True)
            for condition, holds in self._verdicts({s: row for group, row in rows for s in group}):
                if not alone or dims.symbols(condition) <= moved:
                    accepted[start : start + step] &= holds
        return accepted

    def run(self) -> tuple[list[_Point], tuple[int, _Point] | None]:
        """The nearest points, and perhaps a number whose multiples work, with one of them."""
        failed = (dims.symbols(condition) for condition, holds in self._verdicts({}) if not holds)
        suspects = sorted(frozenset().union(*failed))
        if not suspects or max(map(self._given.__getitem__, suspects)) >= 2**31:
            return [], None
        values = sorted({self._given[symbol] for symbol in suspects})
        # A square stays square if it can. Other inputs may have to follow, as an image's mask does.
        attempts = [
            [[symbol for symbol in symbols if self._given[symbol] == value] for value in values]
            for symbols in (suspects, self._given)
        ]
        for groups in (*attempts, [[symbol] for symbol in suspects]):
            if found := self._nearest(groups):
                points = [self._least_changed(self._point(groups, x)) for x in found]
                return points, self._multiple(groups, found[-1])
        return [], None

    def _point(self, groups: Sequence[_Group], sizes: Array) -> _Point:
        return self._given | {s: int(n) for x, n in zip(groups, sizes, strict=True) for s in x}

    def _least_changed(self, point: _Point) -> _Point:
        """A size may have moved only because it was equal to another."""
        for symbol, size in self._given.items():
            if point[symbol] != size:
                columns = {s: np.asarray(n) for s, n in (point | {symbol: size}).items()}
                if all(holds for _, holds in self._verdicts(columns)):
                    point[symbol] = size
        return point

    def _nearest(self, groups: Sequence[_Group]) -> list[Array]:
        """The nearest smaller sizes and the nearest larger ones, or else the nearest of any."""
        if (count := int(_MOST_POINTS ** (1 / len(groups)))) < 2:
            return []
        given, choices = np.array([[self._given[group[0]]] for group in groups]), []
        for group, (size,) in zip(groups, given, strict=True):
            near = np.arange(max(1, size - _REACH), size + _REACH)
            near = near[self._accepted([group], near[None], alone=True)]
            choices.append(near[np.argsort(abs(near - size), kind="stable")[:count]])
        points = np.stack([axis.ravel() for axis in np.meshgrid(*choices)])
        points = points[:, self._accepted(groups, points)]
        points = points[:, np.argsort(((points - given) ** 2).sum(0), kind="stable")]
        sides = (
            points[:, side(points, given).all(0)] for side in (np.less_equal, np.greater_equal)
        )
        return [side[:, 0] for side in sides if side.size] or list(points.T[:1])

    def _multiple(self, groups: Sequence[_Group], start: Array) -> tuple[int, _Point] | None:
        factors = np.arange(1, _LARGEST_MULTIPLE + 1)[:, None]
        sizes = (-(-start[:, None, None] // factors) + np.arange(_MULTIPLES_TRIED)) * factors
        works = self._accepted(groups, sizes.reshape(len(groups), -1)).reshape(sizes.shape[1:])
        index = int(works.all(1).argmax())  # Zero if every size works, and if none does.
        return (index + 1, self._point(groups, sizes[:, index, 0])) if index else None
