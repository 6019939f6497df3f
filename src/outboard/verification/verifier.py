"""Compares compiled results with a reference, and finds the operator at which they part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from outboard.api.interpreting import interpret
from outboard.errors import UnsupportedError
from outboard.formats.operator_graph import OperatorGraph
from outboard.ir import Array, Origin
from outboard.prims.random import Uniform
from outboard.program import Program, graph_of
from outboard.runtime.feeds import Shapes
from outboard.verification.agreement import Comparison, compare
from outboard.verification.probes import Probe, find_probes, program_for
from outboard.verification.real_paddle import Paddle

_Difference = tuple[Probe, Comparison]


@dataclass(frozen=True)
class Divergence:
    origin: Origin
    variable: str
    comparison: Comparison
    # Whether it disappears when every operator is compiled apart from its neighbours.
    only_when_fused: bool
    # None when the interpreter is the reference.
    interpreter_differs: bool | None


def _require_repeatable(program: Program) -> None:
    for node in graph_of(program).walk():
        if isinstance(node.primitive, Uniform) and not node.primitive.seed:
            raise UnsupportedError(
                f"{node.origin}: it draws random numbers with no seed, so no two runs agree and a "
                "comparison would mean nothing. Export the model with a seed for the operator, "
                "or with its numbers as an input."
            )


@dataclass(frozen=True)
class Verifier:
    model: OperatorGraph
    program: Program
    feeds: Mapping[str, Array]
    run_compiled: Callable[[Program], Sequence[Array]]
    # With none, the interpreter is the reference.
    paddle: Paddle | None
    tolerance: float

    def compare_outputs(self) -> list[Comparison]:
        _require_repeatable(self.program)
        expected = self._expected(self.program)
        pairs = zip(self.run_compiled(self.program), expected, strict=True)
        return [compare(got, wanted, self.tolerance) for got, wanted in pairs]

    def first_divergence(self) -> Divergence | None:
        if not (probes := find_probes(self.model, self._shapes)):
            return None
        exposed = self._program_for(probes)
        _require_repeatable(exposed)
        expected = dict(zip(probes, self._expected(exposed, probes), strict=True))
        apart = self._differences(probes, self.run_compiled(exposed), expected)
        if (found := apart[0] if apart else self._bisect(expected)) is None:
            return None
        probe, comparison = found
        interpreter_differs = None
        if self.paddle:
            interpreted = interpret(self._program_for([probe]), self.feeds)
            interpreter_differs = bool(self._differences([probe], interpreted, expected))
        return Divergence(probe.origin, probe.variable, comparison, not apart, interpreter_differs)

    @property
    def _shapes(self) -> Shapes:
        """Those that the program was lowered with, so that its parts get the same kernels."""
        return {
            spec.name: [-1 if isinstance(size, str) else size for size in spec.shape]
            for spec in self.program.inputs
        }

    def _program_for(self, probes: Sequence[Probe]) -> Program:
        return program_for(self.model, self._shapes, probes)

    def _expected(self, program: Program, probes: Sequence[Probe] = ()) -> list[Array]:
        if self.paddle:
            return self.paddle.run(self.feeds, probes)
        return interpret(program, self.feeds)

    def _differences(
        self, probes: Sequence[Probe], results: Sequence[Array], expected: Mapping[Probe, Array]
    ) -> list[_Difference]:
        found = []
        for probe, got in zip(probes, results, strict=True):
            wanted, is_output = expected[probe], probe.last_reader == len(self.model.steps)
            # Scalars were vectors before Paddle 2.5, and releases differ on those of old files.
            if {got.shape, wanted.shape} == {(), (1,)} and not is_output:
                wanted = wanted.reshape(got.shape)
            if not (comparison := compare(got, wanted, self.tolerance)).agrees:
                found.append((probe, comparison))
        return found

    def _bisect(self, expected: Mapping[Probe, Array]) -> _Difference | None:
        """Cuts the model short and returns only what crosses the cut, so the rest still fuses."""
        cuts, found = sorted({probe.step for probe in expected}), None
        while cuts:
            middle = len(cuts) // 2
            crossing = [p for p in expected if p.step <= cuts[middle] < p.last_reader]
            results = self.run_compiled(self._program_for(crossing))
            if differences := self._differences(crossing, results, expected):
                cuts, found = cuts[:middle], differences[-1]
            else:
                cuts = cuts[middle + 1 :]
        return found
