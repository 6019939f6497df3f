"""A model's inputs and outputs, and the checks on the arrays that it is fed."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from outboard.errors import InputError, printable
from outboard.ir import Array, DType

Feeds = Mapping[str, npt.ArrayLike]
Shapes = Mapping[str, Sequence[int | None]]


@dataclass(frozen=True, init=False)
class TensorSpec:
    """An input or output. A size is a number, or text for one that varies from call to call.

    Inputs whose sizes have the same text must agree on them. None and -1 vary on their own.
    """

    name: str
    dtype: DType
    shape: tuple[int | str, ...]

    def __init__(self, name: str, dtype: npt.DTypeLike, shape: Sequence[int | str | None]) -> None:
        def size(axis: int, given: int | str | None) -> int | str:
            if given is None or given == -1:
                return f"{name}.{axis}"
            if not isinstance(given, str) and operator.index(given) < 0:
                raise TypeError
            return given if isinstance(given, str) else int(given)

        try:
            element, sizes = np.dtype(dtype), tuple(itertools.starmap(size, enumerate(shape)))
            if element.kind not in "fiub" or element.itemsize > 8:
                raise TypeError
        except TypeError:
            raise InputError(
                f"{dtype!r} and {shape!r} do not describe tensor {name!r}. Give a float, integer "
                "or boolean dtype, and sizes that are counts, text or None."
            ) from None
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "dtype", element.newbyteorder("="))
        object.__setattr__(self, "shape", sizes)

    def __str__(self) -> str:
        return printable(f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]")


def check_count(specs: Sequence[TensorSpec], given: Sequence[object]) -> None:
    if len(given) != len(specs):
        wanted = "; ".join(map(str, specs)) or "nothing"
        raise InputError(f"{len(given)} inputs were given. The model takes {wanted}.")


def check_names(specs: Sequence[TensorSpec], given: Sequence[str], *, complete: bool) -> None:
    names = [spec.name for spec in specs]
    unknown = [name for name in given if name not in names]
    missing = [name for name in names if name not in given] if complete else []
    if unknown or missing:
        fault = f"there is no input {unknown[0]!r}" if unknown else f"{missing[0]!r} is missing"
        raise InputError(f"{fault}. The model takes {'; '.join(map(str, specs)) or 'nothing'}.")


def check_shape(spec: TensorSpec, shape: Sequence[int], sizes: dict[str, int]) -> None:
    """Refuse a shape that `spec` rules out, and note its varying sizes in `sizes`."""
    if len(shape) != len(spec.shape):
        fault = f"its rank must be {len(spec.shape)}"
    else:
        for axis, (actual, declared) in enumerate(zip(shape, spec.shape, strict=True)):
            expected = sizes.setdefault(declared, actual) if isinstance(declared, str) else declared
            if actual != expected:
                fault = f"axis {axis} must be {expected}"
                break
        else:
            return
    raise InputError(
        f"input {spec.name!r} has shape {list(shape)}, but {fault}. The model takes {spec}."
    )


def _as_array(feed: npt.ArrayLike) -> Array:
    if hasattr(feed, "__dlpack__") and not isinstance(feed, np.ndarray):
        try:
            return np.from_dlpack(feed)  # type: ignore[arg-type]
        except BufferError:  # A framework may refuse to share a tensor, but still copy it.
            if not hasattr(feed, "__array__"):
                raise
    return np.asarray(feed)


def convert_feed(spec: TensorSpec, feed: npt.ArrayLike) -> Array:
    try:
        array = _as_array(feed)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise InputError(f"input {spec.name!r} is not an array on the CPU: {error}") from None
    if array.dtype != spec.dtype and array.size:
        fits = np.can_cast(array.dtype, spec.dtype, "same_kind")
        if array.dtype.kind in "iu" and spec.dtype.kind in "iu":
            limits = np.iinfo(spec.dtype)
            fits = limits.min <= int(array.min()) and int(array.max()) <= limits.max
        if not fits:
            raise InputError(
                f"input {spec.name!r} holds {array.dtype} values that do not convert safely. "
                f"The model takes {spec}."
            )
    try:
        return np.require(array, spec.dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
    except (MemoryError, ValueError):
        raise InputError(
            f"there is not enough memory for input {spec.name!r}, of shape {list(array.shape)}. "
            "Use a smaller input."
        ) from None


def bind_feeds(specs: Sequence[TensorSpec], feeds: Feeds) -> list[Array]:
    """The feeds as checked, contiguous arrays, in the order of `specs`."""
    if not isinstance(feeds, Mapping):
        raise InputError(f"inputs are a dict of arrays by name, not a {type(feeds).__name__}.")
    check_names(specs, list(feeds), complete=True)
    arrays = [convert_feed(spec, feeds[spec.name]) for spec in specs]
    sizes: dict[str, int] = {}
    for spec, array in zip(specs, arrays, strict=True):
        check_shape(spec, array.shape, sizes)
    return arrays


def as_shape(spec: TensorSpec, sizes: Sequence[int | None]) -> list[int]:
    try:
        shape = [-1 if size is None else operator.index(size) for size in sizes]
    except TypeError:
        shape = None
    if shape is None or len(shape) != len(spec.shape) or min(shape, default=0) < -1:
        raise InputError(f"{sizes!r} is no shape for input {spec.name!r}. The model takes {spec}.")
    return shape
