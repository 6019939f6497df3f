"""Checks an operator's arguments against its schema, whether from a file or from Python."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Value, dims
from outboard.ir.tensor import unwrap
from outboard.ir.types import FLOAT32
from outboard.ops.compounds import Complex, TensorArray, map_parts
from outboard.ops.schema import Context, Field, Record, Schema

TensorLike: TypeAlias = Value | npt.ArrayLike
SizeLike: TypeAlias = Dim | Value
SizesLike: TypeAlias = SizeLike | Sequence[SizeLike]

_COMPOUNDS = {"Array": TensorArray, "Complex": Complex}
# Each value costs a symbol or two nodes, and most such lists are as long as a shape.
_LONGEST_COMPUTED = 1024


def _tensor(given: Any, companion: DType | None) -> Value:
    if isinstance(given, Value):
        return given
    array = np.asarray(given)
    if array.dtype.kind not in "fiub":
        raise TypeError
    if isinstance(given, np.ndarray | np.generic):
        return prims.constant(array.copy())
    # Plain numbers follow the operator's first tensor, as they do in Paddle.
    if companion is not None and array.ndim == 0:
        return prims.as_value(given, companion)
    return prims.constant(array, FLOAT32 if array.dtype.kind == "f" else None)


def _integer(given: Any) -> int:
    if not isinstance(given, numbers.Real | np.bool_) or given != int(given):  # type: ignore[arg-type]
        raise TypeError
    return int(np.int64(int(given)))  # type: ignore[arg-type]


def _number(given: Any) -> Any:
    if not isinstance(given, numbers.Real | np.bool_):
        raise TypeError
    return given.item() if isinstance(given, np.generic) else given


def _boolean(given: Any) -> bool:
    if _integer(given) not in (0, 1):
        raise TypeError
    return bool(given)


def _text(given: Any) -> str:
    if not isinstance(given, str):
        raise TypeError
    return given


def _dtype(given: Any) -> DType:
    dtype: DType = np.dtype(given)
    if dtype.kind not in "fiub":
        raise TypeError
    return dtype


_SCALARS: Mapping[str, Callable[[Any], Any]] = {
    "bool": _boolean,
    "int": _integer,
    "float": lambda given: float(_number(given)),
    "number": _number,
    "str": _text,
    "dtype": _dtype,
}


def _elements(field: Field, tensor: Value) -> Sequence[Any]:
    """A tensor's elements as numbers where they are known; otherwise as dims or scalars."""
    contents = prims.known(tensor)
    if field.type in _SCALARS and isinstance(tensor.size, int) and tensor.size != 1:
        raise TypeError
    if contents is not None and contents.dtype != object:
        return list(contents.ravel().tolist())
    if field.or_tensor == "constant":
        raise OperandError(
            f"`{field.name}` is computed as the model runs, and Outboard needs it in advance. "
            "Export the model with a constant there."
        )
    length = f"`{field.name}`'s length"
    # A slice of a vector that varies, such as `sizes[:2]`, is meant to be whole.
    if (most := dims.bounds(tensor.size)[1]) <= _LONGEST_COMPUTED:
        prims.require_equal(tensor.size, int(most), length)
        tensor = prims.reshape(tensor, (int(most),))
    if (count := dims.static(tensor.size, length)) > _LONGEST_COMPUTED:
        raise OperandError(
            f"`{field.name}` has {count} computed values, but can have {_LONGEST_COMPUTED} at most."
        )
    if field.type in ("int", "ints"):
        return prims.to_sizes(tensor, field.name)
    flat = prims.reshape(tensor, (count,))
    return [prims.reshape(prims.narrow(flat, 0, index, 1), ()) for index in range(count)]


def _lone(field: Field, tensor: Value) -> Value:
    """Paddle takes one number from each tensor of a list, whatever length the file declares."""
    if isinstance(tensor.size, int):
        return tensor
    prims.require_equal(tensor.size, 1, f"the length of a tensor in `{field.name}`")
    return prims.reshape(tensor, ())


def _attribute(field: Field, given: Any) -> Any:
    is_list = field.type not in _SCALARS
    convert = _SCALARS[field.type.removesuffix("s") if is_list else field.type]
    given = given.tolist() if isinstance(given, np.ndarray) else given
    parts, items = given if isinstance(given, list | tuple) else [given], list[Any]()
    for part in parts:
        if field.or_tensor and isinstance(part, Value):
            items += _elements(field, _lone(field, part) if len(parts) > 1 or not is_list else part)
        else:
            items.append(part)
    computed = (dims.Expr if convert is _integer else Value) if field.or_tensor is True else ()
    items = [item if isinstance(item, computed) else convert(item) for item in items]
    if is_list:
        return tuple(items)
    (only,) = items
    if field.choices and only not in field.choices:
        choices = ", ".join(map(repr, field.choices))
        raise OperandError(f"`{field.name}` is {only!r}, but must be one of {choices}.")
    return only


def _convert(field: Field, given: Any, companion: DType | None) -> Any:
    if field.type in _COMPOUNDS:
        if not isinstance(given, _COMPOUNDS[field.type]):
            raise TypeError
        return given
    if field.type == "Tensors":
        parts = [given] if isinstance(given, Value) else given
        return tuple(_tensor(part, companion) for part in parts)
    if field.type == "Tensor":
        return _tensor(given, companion)
    return _attribute(field, given)


def make_record(schema: Schema, arguments: Mapping[str, Any], context: Context) -> Record:
    companion = next((x.dtype for x in arguments.values() if isinstance(x, Value)), None)
    fields = {}
    for field in schema.arguments:
        given = map_parts(unwrap, arguments.get(field.name))
        given = field.default if given is None else given
        if given is None and not field.optional:
            raise OperandError(f"`{field.name}` is missing.")
        try:
            fields[field.name] = None if given is None else _convert(field, given, companion)
        except (TypeError, ValueError, OverflowError):
            shown = repr(given)[:80]
            raise OperandError(f"`{field.name}` is {shown}, but must be {field.type}.") from None
    return schema.record(context, **fields)
