"""The types of a call's results, from the operator's shape and dtype functions.

A size is taken as known only if it is the same for all input sizes. The rest are -1, and come from
the kernel. Each run checks the kernel's results against these types.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from outboard.custom.attributes import Attributes
from outboard.custom.declarations import Operator, grouped, position
from outboard.custom.library import Library
from outboard.custom.words import DTYPE_NAMES, Words
from outboard.errors import OperandError
from outboard.ir import Dim, DType, TensorType

Groups = Sequence[Sequence[TensorType]]

# What to give a shape function for the nth unknown size. Paddle gives -1, but many functions do
# arithmetic on that. The others pass checks that sizes are equal, or are divisible.
_TRIALS: Sequence[Callable[[int], int]] = (
    lambda _: -1,
    lambda _: 960,
    lambda _: 20160,
    lambda n: 1920 * (n + 1),
)


def result_types(
    library: Library, operator: Operator, attributes: Attributes, inputs: Groups
) -> Groups:
    """For each output, the types of its tensors."""
    overwritten = operator.overwritten
    if len(overwritten) == len(operator.outputs):
        return [inputs[overwritten[index]] for index in range(len(operator.outputs))]
    asker = _Asker(library, operator, attributes, inputs)
    made = [
        [TensorType(*pair) for pair in zip(dtypes * len(shapes), shapes, strict=False)]
        for dtypes, shapes in zip(asker.dtypes(), asker.shapes(), strict=True)
    ]
    return [inputs[overwritten[i]] if i in overwritten else types for i, types in enumerate(made)]


class _Asker:
    """Its answers have a list for each output. Those of in-place outputs mean nothing."""

    def __init__(
        self, library: Library, operator: Operator, attributes: Attributes, inputs: Groups
    ) -> None:
        self._library, self._operator = library, operator
        self._attributes, self._inputs = dict(attributes), inputs

    def dtypes(self) -> list[list[DType]]:
        if self._operator.dtypes is None:
            return [[x.dtype for x in models] for models in self._defaults()]
        answer = self._ask("dtypes", lambda x: x.dtype)
        return [[_dtype(code) for (code,) in codes] for codes in answer]

    def shapes(self) -> list[list[tuple[int, ...]]]:
        if self._operator.shapes is None:
            return [
                [tuple(n if isinstance(n, int) else -1 for n in x.shape) for x in models]
                for models in self._defaults()
            ]
        sizes = (size for group in self._inputs for x in group for size in x.shape)
        unknown = list(dict.fromkeys(size for size in sizes if not isinstance(size, int)))
        answers, refusals = [], []
        for trial in _TRIALS if unknown else _TRIALS[:1]:
            try:
                answers.append(self._try({size: trial(n) for n, size in enumerate(unknown)}))
            except OperandError as refusal:
                refusals.append(refusal)
        if not answers:
            raise refusals[0]
        shapes = [list(map(_agreed, *alike)) for alike in zip(*answers, strict=True)]
        if self._may_resize():
            return [[s if len(s) < 4 else (*s[:2], *[-1] * len(s[2:])) for s in x] for x in shapes]
        return shapes

    def _may_resize(self) -> bool:
        """Whether the kernel may size an image by integers that the shape function does not take.

        Paddle never compares the two, so such functions often give an input's height and width.
        One that only hands on its inputs' shapes is believed.
        """
        operator, numbers = self._operator, itertools.count(960, 960)
        assert operator.shapes is not None
        unseen = operator.attributes[len(operator.shapes.parameters) - len(operator.inputs) :]
        if not any("int" in type for _, type in unseen):
            return False
        given = {x: [next(numbers) for _ in x.shape] for group in self._inputs for x in group}
        try:
            answer = self._ask("shapes", given.__getitem__)
        except OperandError:
            return True
        return any(shape not in given.values() for shapes in answer for shape in shapes)

    def _try(self, sizes: dict[Dim, int]) -> list[list[list[int]]]:
        return self._ask("shapes", lambda x: [sizes.get(size, size) for size in x.shape])

    def _defaults(self) -> Groups:
        """With no function, a gradient is like its tensor, and a result like the first input."""
        operator, present = self._operator, list(filter(None, self._inputs))
        if not present:
            raise OperandError("it has no input, so it needs SetInferShapeFn and SetInferDtypeFn.")
        sources = (position(operator.inputs, slot.gradient_of) for slot in operator.outputs)
        return [
            self._inputs[source] if source >= 0 else present[0][: None if slot.is_list else 1]
            for slot, source in zip(operator.outputs, sources, strict=True)
        ]

    def _ask(
        self, role: Literal["shapes", "dtypes"], describe: Callable[[TensorType], Any]
    ) -> list[list[list[int]]]:
        operator, words = self._operator, Words()
        types = getattr(operator, role).parameters
        words.add(operator.index)
        for type, slot, group in zip(types, operator.inputs, self._inputs, strict=False):
            words.write_slot(type, slot, list(map(describe, group)))
        for type, (name, _) in zip(types[len(self._inputs) :], operator.attributes, strict=False):
            words.write(type, self._attributes[name])
        answer = self._library.loaded().infer(role, words.finish())
        return grouped(answer, self._counts(len(answer), role))

    def _counts(self, total: int, role: str) -> list[int]:
        """How an answer's items divide among the outputs. It may cover those in place too."""
        outputs, overwritten = self._operator.outputs, self._operator.overwritten
        counts = [0 if index in overwritten else 1 for index in range(len(outputs))]
        lists = [index for index, slot in enumerate(outputs) if slot.is_list and counts[index]]
        if len(lists) == 1 and total >= sum(counts) - 1:
            counts[lists[0]] += total - sum(counts)
        for candidate in (counts, [1] * len(outputs)):
            if sum(candidate) == total:
                return candidate
        raise OperandError(f"its function gives {total} {role}, but must give {sum(counts)}.")


def _dtype(code: int) -> DType:
    name = DTYPE_NAMES[code] if code in range(len(DTYPE_NAMES)) else "undefined"
    if not name.startswith(("bool", "int", "uint", "float")):
        raise OperandError(f"its dtype function gives {name}. Use a float, integer or boolean.")
    return np.dtype(name)


def _agreed(first: list[int], *others: list[int]) -> tuple[int, ...]:
    return tuple(
        size if size >= 0 and all(shape[axis : axis + 1] == [size] for shape in others) else -1
        for axis, size in enumerate(first)
    )
