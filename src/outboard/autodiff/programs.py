"""Derivatives of whole Programs, with respect to inputs and weights by name."""

from __future__ import annotations

import contextlib
import difflib
import itertools
from collections.abc import Iterator, Sequence

from outboard import prims
from outboard.autodiff.canonicalize import canonicalize
from outboard.autodiff.control import require_no_random
from outboard.autodiff.forward import Forward, graph_of_function
from outboard.autodiff.reverse import Pullback, linearize
from outboard.autodiff.rules import Tangent, dense
from outboard.errors import InputError, OperandError, printable
from outboard.ir import Builder, Value, dims
from outboard.prims.inlining import Reweighting, weights_of
from outboard.prims.random import streams
from outboard.program import Program, graph_of

Names = str | Sequence[str] | None

_MOST_LISTED = 8


def _unused(name: str, taken: Sequence[str]) -> str:
    numbered = (f"{name}{number}" for number in itertools.count(2))
    return next(new for new in itertools.chain([name], numbered) if new not in taken)


def _listing(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MOST_LISTED], *["…"] * (len(names) > _MOST_LISTED)]) or "none"


class _Derivation:
    """A new Program under construction, which starts with the inputs of the old one."""

    def __init__(self, program: Program, builder: Builder, wrt: Names) -> None:
        self._program, self._builder, old = program, builder, graph_of(program)
        self._input_names = [spec.name for spec in program.inputs]
        for symbol in old.input_symbols:
            builder.symbol(symbol.name)
        self._inputs = [builder.input(value.type) for value in old.inputs]
        self._weights = weights_of(old)
        self.names = self._checked(wrt)
        weights = {n: self._weight(n) for n in self.names if n not in self._input_names}
        self._by_name = dict(zip(self._input_names, self._inputs, strict=True)) | weights
        self.variables = [self._by_name[name] for name in self.names]
        self.arguments = list(self._by_name.values())
        self.wanted = [name in self.names for name in self._by_name]
        count = len(self._inputs)

        def with_weights_as_inputs(*values: Value) -> list[Value]:
            lifted = dict(zip(weights, values[count:], strict=True))
            return Reweighting(lifted).inline(old, values[:count])

        self.graph = graph_of_function(with_weights_as_inputs, self.arguments) if weights else old

    def _checked(self, wrt: Names) -> list[str]:
        specs = {spec.name: spec for spec in self._program.inputs}
        if wrt is None:
            wrt = [name for name, spec in specs.items() if spec.dtype.kind == "f"]
        names = [wrt] if isinstance(wrt, str) else list(wrt) if hasattr(wrt, "__iter__") else []
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError(
                f"`wrt` is {wrt!r}, but must name floating-point inputs or weights. The inputs are "
                f"{'; '.join(map(str, specs.values())) or 'none'}."
            )
        if len(set(names)) < len(names):
            raise InputError(f"`wrt` is {names!r}, which has a name twice. Give each once.")
        for spec in filter(None, map(specs.get, names)):
            if spec.dtype.kind != "f":
                raise InputError(
                    f"input {spec} is not floating-point, so nothing has a derivative with respect "
                    "to it. Choose another input, or a weight that it selects from."
                )
        return names

    def _weight(self, name: str) -> Value:
        if len(matches := [weight for weight in self._weights if weight.label == name]) == 1:
            return prims.emit(matches[0])
        if matches:
            raise InputError(
                f"{len(matches)} different weights are named {name!r}. Pass the one that you mean "
                "as an input, with `program(x, weights={name: tensor})`."
            )
        labels = [weight.label for weight in self._weights]
        nearest = difflib.get_close_matches(name, labels, _MOST_LISTED + 1, 0)
        raise InputError(
            printable(
                f"there is no input or floating-point weight {name!r}. The inputs are "
                f"{_listing(self._input_names)}; the weights are {_listing(nearest)}."
            )
        )

    def output_index(self, output: int | str) -> int:
        specs = self._program.outputs
        names, positions = [spec.name for spec in specs], range(-len(specs), len(specs))
        if output not in (names if isinstance(output, str) else positions):
            raise InputError(
                f"there is no output {output!r}. The program gives {'; '.join(map(str, specs))}."
            )
        index = names.index(output) if isinstance(output, str) else int(output) % len(specs)
        if specs[index].dtype.kind != "f":
            raise InputError(
                f"output {specs[index]} is not floating-point, so it has no derivative. Choose "
                "another with `output`, or export the model without its last step."
            )
        return index

    def float_outputs(self) -> list[int]:
        found = [i for i, spec in enumerate(self._program.outputs) if spec.dtype.kind == "f"]
        return found or [self.output_index(0)]

    def output_name(self, index: int) -> str:
        return self._program.outputs[index].name

    def input_like(self, name: str, like: Value) -> Value:
        """A new input, which must have the shape of `like` on each run."""
        name = _unused(name, self._input_names)
        self._input_names.append(name)
        plain = {size for value in self._inputs for size in value.shape}
        shape = [
            size
            if isinstance(size, int) or size in plain
            else self._builder.symbol(f"{name}.{axis}").dim
            for axis, size in enumerate(like.shape)
        ]
        return prims.conform(
            self._builder.input(like.type.with_shape(shape)), like.shape, "a cotangent"
        )

    def linearize(self) -> tuple[Sequence[Value], Pullback]:
        return linearize(self.graph, self.arguments, self.wanted)

    def push(self, tangents: Sequence[Tangent]) -> tuple[Sequence[Value], list[Value]]:
        """The outputs and their tangents, given a tangent for each variable."""
        given = dict(zip(self.names, tangents, strict=True))
        outputs, found = Forward().push(
            self.graph, self.arguments, list(map(given.get, self._by_name))
        )
        return outputs, list(map(dense, found, outputs))

    def pull(self, pullback: Pullback, cotangents: dict[int, Value]) -> list[Value]:
        """The cotangent of each variable, given those of some outputs."""
        found = pullback([cotangents.get(index) for index in range(len(self.graph.outputs))])
        by_name = dict(zip(self._by_name, found, strict=True))
        return [dense(by_name[name], self._by_name[name]) for name in self.names]

    def finish(
        self, names: Sequence[str], derivatives: Sequence[Value], kept: Sequence[Value]
    ) -> Program:
        """The derivatives come first, so that the next order differentiates them."""
        old = [spec.name for spec in self._program.outputs[: len(kept)]]
        new: list[str] = []
        for name in names:
            new.append(_unused(name, [*new, *old, *self._input_names]))
        graph = canonicalize(self._builder.finish([*derivatives, *kept]))
        return Program(graph, self._input_names, [*new, *old])


@contextlib.contextmanager
def _deriving(program: Program, wrt: Names) -> Iterator[_Derivation]:
    with Builder().open() as builder:
        yield _Derivation(program, builder, wrt)


def grad(program: Program, wrt: Names, output: int | str, keep_outputs: bool) -> Program:
    with _deriving(program, wrt) as new:
        index = new.output_index(output)
        outputs, pullback = new.linearize()
        gradients = new.pull(pullback, {index: prims.full_like(outputs[index], 1)})
        return new.finish(
            [f"{n}@GRAD" for n in new.names], gradients, outputs if keep_outputs else ()
        )


def vjp(program: Program, wrt: Names, keep_outputs: bool) -> Program:
    with _deriving(program, wrt) as new:
        indices = new.float_outputs()
        outputs, pullback = new.linearize()
        given = {i: new.input_like(f"{new.output_name(i)}@GRAD", outputs[i]) for i in indices}
        gradients = new.pull(pullback, given)
        return new.finish(
            [f"{n}@GRAD" for n in new.names], gradients, outputs if keep_outputs else ()
        )


def jvp(program: Program, wrt: Names, keep_outputs: bool) -> Program:
    with _deriving(program, wrt) as new:
        indices = new.float_outputs()
        given = map(new.input_like, [f"{name}@TANGENT" for name in new.names], new.variables)
        outputs, tangents = new.push(list(given))
        names = [f"{new.output_name(index)}@TANGENT" for index in indices]
        return new.finish(names, [tangents[i] for i in indices], outputs if keep_outputs else ())


def _unit(like: Value, position: Value) -> Value:
    return prims.reshape(
        prims.cast(prims.equal(prims.iota(like.size), position), like.dtype), like.shape
    )


def jacobian(program: Program, wrt: Names, output: int | str, order: int = 1) -> Program:
    """A loop over the elements of the output or of the variables, whichever are surely fewer."""
    with _deriving(program, wrt) as new:
        index = new.output_index(output)
        if len(new.names) != 1:
            raise InputError(f"`wrt` must be one name. Choose among {_listing(new.names)}.")
        (x,), (outputs, pullback) = new.variables, new.linearize()
        y = outputs[index]
        # Most custom operators have reverse mode only.
        has_calls = any(isinstance(node.primitive, prims.CustomCall) for node in new.graph.walk())
        must_reverse = has_calls or streams(new.graph.walk())
        by_columns = dims.proven(y.size > x.size) and not must_reverse
        for node in new.graph.nodes:
            try:
                require_no_random(node.primitive)
            except OperandError as error:
                raise prims.LocatedError(node.origin, error) from None

        def write(position: Value, lines: Value) -> list[Value]:
            if by_columns:
                line = new.push([_unit(x, position)])[1][index]
            else:
                (line,) = new.pull(pullback, {index: _unit(y, position)})
            line = prims.reshape(prims.cast(line, x.dtype), lines.shape[1:])
            return [prims.scatter("set", lines, line, position)]

        shape = (x.size, y.size) if by_columns else (y.size, x.size)
        (lines,) = prims.repeat(shape[0], [prims.full(shape, 0, x.dtype)], write)
        matrix = prims.transpose(lines, (1, 0)) if by_columns else lines
        name = f"{new.names[0]}@{'JACOBIAN' if order == 1 else 'HESSIAN'}"
        return new.finish([name], [prims.reshape(matrix, y.shape + x.shape)], ())
