"""What a library's declarations must satisfy.

A forward is checked whenever it is loaded, and a backward only when it is called.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from outboard.custom.attributes import TYPES
from outboard.custom.declarations import MACROS, ORDERS, Operator, Signature, position
from outboard.errors import OutboardError, printable

_TENSORS, _OUTPUT = "std::vector<Tensor>", "Tensor*"


class DeclarationError(OutboardError):
    """A custom operator's declaration is wrong."""


def check_declarations(libraries: Sequence[Sequence[Operator]], built_in: Container[str]) -> None:
    """Check the forward operators. `libraries` has all the operators of each."""
    counts = Counter(operator.full_name for operators in libraries for operator in operators)
    for operators in libraries:
        for operator in operators:
            if operator.order:
                continue
            if operator.name in built_in:
                _refuse(operator, "a built-in operator has that name. Choose another.")
            if counts[operator.name] > 1:
                _refuse(operator, f"{operator.name} is declared twice. Keep only one.")
            check_declaration(operator, operators)
            check_inference(operator)


def check_declaration(operator: Operator, library: Sequence[Operator]) -> None:
    """Check all that a call of its kernel relies on."""
    family = [other for other in library if other.name == operator.name]
    if sum(other.order == operator.order for other in family) > 1:
        _refuse(operator, f"{operator.full_name} is declared twice. Keep only one.")
    by_order = {other.order: other for other in family}
    for fault in _faults(operator, [by_order.get(order) for order in range(operator.order)]):
        _refuse(operator, fault)


def check_inference(operator: Operator) -> None:
    """A derivative never needs these functions: a gradient has the type of its tensor."""
    for what, signature, element in (
        ("shape function", operator.shapes, "std::vector<int64_t>"),
        ("dtype function", operator.dtypes, "DataType"),
    ):
        if signature:
            for fault in _inference_faults(operator, what, signature, element):
                _refuse(operator, fault)


def _refuse(operator: Operator, fault: str) -> None:
    raise DeclarationError(f"{operator}: {printable(fault)}")


def _faults(operator: Operator, lower: Sequence[Operator | None]) -> Iterator[str]:
    """Only the first counts, so each check may rely on those before it."""
    yield from _naming_faults(operator)
    if None in lower:
        missing = lower.index(None)
        yield f"it has no {ORDERS[missing]}. Declare that with {MACROS[missing]}({operator.name})."
    if present := list(filter(None, lower)):
        yield from _derivative_faults(operator, present[0], present[-1])
    yield from _in_place_faults(operator)
    yield from _kernel_faults(operator)


def _naming_faults(operator: Operator) -> Iterator[str]:
    for name, type in operator.attributes:
        if not name or not type:
            yield f'attribute {name!r} is not written as "name: type", such as "axis: int".'
        if type not in TYPES:
            yield f"attribute {name!r} has the unsupported type {type}. Use {', '.join(TYPES)}."
    for kind, names in (
        ("inputs", [slot.name for slot in operator.inputs]),
        ("outputs", [slot.name for slot in operator.outputs]),
        ("attributes", [name for name, _ in operator.attributes]),
    ):
        for name in names:
            if names.count(name) > 1:
                yield f"two of its {kind} are named {name!r}. Give each its own name."
    if not operator.outputs:
        yield "it has no outputs. Declare them with Outputs."


def _derivative_faults(operator: Operator, forward: Operator, previous: Operator) -> Iterator[str]:
    offered = dict(forward.attributes)
    for name, type in operator.attributes:
        if offered.get(name) != type:
            has = f"its type there is {offered[name]}" if name in offered else "it is not there"
            yield (
                f"attribute {name!r} ({type}) must be one of the forward's, but {has}. A backward "
                "receives the forward call's values, by name and type."
            )
    below = ORDERS[previous.order]
    inputs, outputs = ({s.name: s for s in side} for side in (previous.inputs, previous.outputs))
    for slot in operator.inputs:
        source = (inputs | outputs).get(slot.name) or outputs.get(slot.gradient_of or "")
        if source is None:
            yield (
                f"input {slot.spelling!r} must be an input or output of the {below}, or the Grad "
                "of such an output."
            )
        elif source.is_list != slot.is_list:
            yield f"input {slot.spelling!r} and the {below}'s {source.spelling!r} differ in Vec."
    for slot in operator.outputs:
        if (source := inputs.get(slot.gradient_of or "")) is None:
            yield f"output {slot.spelling!r} must be the Grad of an input of the {below}."
        elif source.is_list != slot.is_list:
            yield f"output {slot.spelling!r} and the {below}'s {source.spelling!r} differ in Vec."


def _in_place_faults(operator: Operator) -> Iterator[str]:
    for source, output in operator.in_place:
        pair = f"its in-place map pairs {source.spelling!r} with {output.spelling!r}"
        first = position(operator.inputs, source.name)
        second = position(operator.outputs, output.name)
        if min(first, second) < 0:
            yield f"{pair}, but must pair one of its inputs with one of its outputs."
        if operator.inputs[first].is_list != operator.outputs[second].is_list:
            yield f"{pair}, but only one of them is a Vec."
    if len(set(operator.overwritten.values())) < len(operator.in_place):
        yield "its in-place map has an input or an output twice."


def _parameter_faults(
    what: str, wanted: Sequence[tuple[str, str]], parameters: Sequence[str]
) -> Iterator[str]:
    """`wanted` says what each parameter stands for, and gives its type."""
    for number, (meaning, type) in enumerate(wanted, 1):
        if number > len(parameters):
            yield f"its {what} has no parameter for {meaning}. Add one of type {type}."
        if (found := parameters[number - 1]) != type:
            yield f"{meaning} needs {type}, but parameter {number} of its {what} is {found}."
    if len(parameters) > len(wanted):
        yield (
            f"parameter {len(wanted) + 1} of its {what}, {parameters[len(wanted)]}, matches "
            "nothing that is declared. Add it to Inputs or Attrs."
        )


def _wanted(operator: Operator, element: str) -> list[tuple[str, str]]:
    inputs = [(f"input {s.spelling!r}", s.parameter_type(element)) for s in operator.inputs]
    return inputs + [(f"attribute {name!r}", type) for name, type in operator.attributes]


def _kernel_faults(operator: Operator) -> Iterator[str]:
    if (kernel := operator.kernel) is None:
        yield "it has no kernel. Give it one with SetKernelFn(PD_KERNEL(function))."
        return
    count = len(operator.inputs)
    rest = [type for type in kernel.parameters[count:] if type != _OUTPUT]
    parameters = [*kernel.parameters[:count], *rest]
    yield from _parameter_faults("kernel", _wanted(operator, "Tensor"), parameters)
    made = len(operator.outputs) - len(operator.in_place)
    pointers = kernel.parameters.count(_OUTPUT)
    if (kernel.result, pointers) not in ((_TENSORS, 0), ("void", made)):
        yield (
            f"its kernel returns {kernel.result} and takes {pointers} {_OUTPUT}, but {made} of its "
            f"outputs are not made in place. Return those as a {_TENSORS}."
        )


def _inference_faults(
    operator: Operator, what: str, signature: Signature, element: str
) -> Iterator[str]:
    """As in Paddle, it may leave out the last attributes, and need not tell an absent input."""
    count = max(len(operator.inputs), len(signature.parameters))
    wanted = [(meaning, _required(type)) for meaning, type in _wanted(operator, element)[:count]]
    parameters = list(signature.parameters)
    parameters[: len(operator.inputs)] = map(_required, parameters[: len(operator.inputs)])
    yield from _parameter_faults(what, wanted, parameters)
    if signature.result != f"std::vector<{element}>":
        yield f"its {what} returns {signature.result}, but must return std::vector<{element}>."


def _required(type: str) -> str:
    return type.removeprefix("optional<")[:-1] if type.startswith("optional<") else type
