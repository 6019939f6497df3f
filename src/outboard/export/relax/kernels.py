"""Tensor expressions for what Relax has no exact operator for."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from tvm import te, tirx, topi
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder import tirx as script

from outboard.ir import DType
from outboard.prims import random
from outboard.prims.reduction import Combiner, identity


def _dtype(tensor: Any) -> DType:
    return np.dtype(str(tensor.dtype))


def _extreme(combiner: Combiner, dtype: DType) -> Callable[[Any, Any], Any]:
    """The larger or the smaller of two numbers. NaN wins."""

    def combine(a: Any, b: Any) -> Any:
        if dtype.kind == "b":
            return (tirx.Or if combiner == "maximum" else tirx.And)(a, b)
        chosen = (tirx.max if combiner == "maximum" else tirx.min)(a, b)
        return tirx.Select(tirx.isnan(a), a, chosen) if dtype.kind == "f" else chosen

    return combine


def _neutral(combiner: Combiner, dtype: DType) -> Any:
    return tirx.const(identity(combiner, dtype), dtype.name)


def extreme(x: Any, combiner: Combiner, axes: Sequence[int]) -> Any:
    """Relax's max and min pass over NaN, and start from a finite number."""
    reducer = te.comm_reducer(
        _extreme(combiner, _dtype(x)), lambda _: _neutral(combiner, _dtype(x))
    )
    inner = {axis: te.reduce_axis((0, x.shape[axis]), "k") for axis in axes}

    def element(*index: Any) -> Any:
        place = (inner.get(axis, at) for axis, at in enumerate(index))
        return reducer(x(*place), axis=list(inner.values()))

    shape = [1 if axis in inner else size for axis, size in enumerate(x.shape)]
    return te.compute(shape, element, name=combiner)


def running_extreme(x: Any, combiner: Combiner, axis: int) -> Any:
    combine, neutral = _extreme(combiner, _dtype(x)), _neutral(combiner, _dtype(x))
    return topi.scan.scanop(x, combine, neutral, f"running_{combiner}", axis)


def _elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    def element(*index: Any) -> Any:
        return function(*(operand(*index) for operand in operands))

    return te.compute(operands[0].shape, element, tag=topi.tag.ELEMWISE)


def _call_c(name: str, dtype: DType, *arguments: Any) -> Any:
    symbol = f"{name}f" if dtype == np.float32 else name
    return tirx.call_pure_extern(dtype.name, symbol, *arguments)


def c_function(x: Any, name: str) -> Any:
    """A function of the C library, which CUDA and HIP have too."""
    return _elementwise(lambda a: _call_c(name, _dtype(x), a), x)


def float_modulo(x: Any, y: Any) -> Any:
    """Relax's floor_mod rounds the quotient, and so loses the remainder of a large number."""

    def modulo(a: Any, b: Any) -> Any:
        rest = _call_c("fmod", _dtype(x), a, b)
        is_opposed = tirx.any(tirx.all(rest < 0, b > 0), tirx.all(rest > 0, b < 0))
        return tirx.copysign(tirx.Select(is_opposed, rest + b, rest), b)

    return _elementwise(modulo, x, y)


def broadcast(x: Any, shape: Sequence[Any], unsure: Sequence[int]) -> Any:
    """A broadcast in which the `unsure` axes of `x` may have size 1 or the result's."""

    def element(*index: Any) -> Any:
        place = list(index)
        for axis in unsure:
            place[axis] = tirx.min(index[axis], x.shape[axis] - 1)
        return x(*place)

    return te.compute(shape, element, name="broadcast", tag=topi.tag.INJECTIVE)


def slice_axis(x: Any, shape: Sequence[Any], axis: int, start: Any, step: Any) -> Any:
    def element(*index: Any) -> Any:
        return x(*index[:axis], start + index[axis] * step, *index[axis + 1 :])

    return te.compute(shape, element, name="slice", tag=topi.tag.INJECTIVE)


def pad(x: Any, fill: Any, shape: Sequence[Any], before: Sequence[Any]) -> Any:
    def element(*index: Any) -> Any:
        place = [at - width for at, width in zip(index, before, strict=True)]
        inside = (tirx.all(at >= 0, at < size) for at, size in zip(place, x.shape, strict=True))
        return tirx.if_then_else(tirx.all(*inside), x(*place), fill())

    return te.compute(shape, element, name="pad", tag=topi.tag.INJECTIVE)


def _statements() -> Any:
    """A scope for several. TVM's `seq_scope` leaves a pragma that its code generator warns of."""
    return script.serial(0, 1)


def scatter(x: Any, updates: Any, positions: Any, combiner: Combiner | Literal["set"]) -> Any:
    """Along the second of three axes. Relax's scatters lose NaN, and use `seq_scope`."""

    def combine(old: Any, new: Any) -> Any:
        if combiner in ("add", "multiply"):
            return (operator.add if combiner == "add" else operator.mul)(old, new)
        return new if combiner == "set" else _extreme(combiner, _dtype(x))(old, new)

    def body(inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        (source, news, places), (out,) = inputs, outputs
        with IRBuilder() as builder:
            with _statements():
                with script.grid(*x.shape) as index:
                    script.buffer_store(out, source[tuple(index)], list(index))
                with script.grid(*updates.shape) as (i, j, k):
                    place = i, places[j], k
                    script.buffer_store(out, combine(out[place], news[i, j, k]), list(place))
            return builder.get()

    result = tirx.decl_buffer(x.shape, x.dtype, "scattered", layout=None)
    return te.extern([x.shape], [x, updates, positions], body, "scatter", out_buffers=[result])


def _word(bits: int) -> Any:
    return tirx.const(bits, "uint64")


def twister_words(seed: Any, count: Any) -> Any:
    """The states of the Mersenne Twister: the seeded ones, then one for each draw."""
    size = random.STATE_WORDS

    def body(inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        with IRBuilder() as builder:
            words = script.buffer_proxy(outputs[0])
            with _statements():
                words[0] = script.buffer_proxy(inputs[0])[0].astype("uint64")
                with script.serial(0, size - 1) as i:
                    spread = (words[i] ^ (words[i] >> _word(62))) * _word(random.SEED_MULTIPLIER)
                    words[i + 1] = spread + (i + 1).astype("uint64")
                with script.serial(0, count) as i:
                    upper = words[i] & _word(random.ALL_BITS ^ random.LOWER_BITS)
                    mixed = upper | (words[i + 1] & _word(random.LOWER_BITS))
                    twisted = (mixed >> _word(1)) ^ (mixed & _word(1)) * _word(random.TWIST)
                    words[i + size] = words[i + random.MIDDLE_WORD] ^ twisted
            return builder.get()

    result = tirx.decl_buffer([count + size], "uint64", "words", layout=None)
    return te.extern([[count + size]], [seed], body, "twister", out_buffers=[result])


def fractions(words: Any, count: Any, dtype: str, largest: float) -> Any:
    def element(i: Any) -> Any:
        word = words[i + random.STATE_WORDS]
        for shift, mask in random.TEMPERING:
            word ^= (word << _word(shift) if shift > 0 else word >> _word(-shift)) & _word(mask)
        wide = np.promote_types(dtype, np.float32).name
        fraction = word.astype(wide) * tirx.const(2.0**-64, wide)
        return tirx.min(fraction, tirx.const(largest, wide)).astype(dtype)

    return te.compute([count], element, name="fractions")
