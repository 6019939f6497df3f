"""Branches, loops and tensor arrays."""

import paddle
from paddle.static.nn import cond, while_loop
from paddle.tensor import array_length, array_read, array_write, create_array
from paddle.tensor.manipulation import tensor_array_to_tensor

from blocks import (
    CUBE,
    TRIPS,
    L,
    N,
    count,
    given,
    ints,
    length,
    listed,
    real,
    repeat,
    weight,
)
from export import LEGACY, Case


def collect(x, times, stack):
    array = create_array("float32")
    _, array = repeat(
        times, lambda i, y, array: [y * 0.5 + x, array_write(y, i, array)], x * 2, array
    )
    return tensor_array_to_tensor(array, axis=0, use_stack=stack)[0]


def scan_rows(x):
    w = weight(3, 3)
    return repeat(
        length(x),
        lambda i, h, out: [
            h := paddle.tanh(paddle.gather(x, i) + h @ w),
            paddle.scatter(out, i, h),
        ],
        paddle.zeros([1, 3]),
        paddle.zeros_like(x),
    )


def scripted(function, *args):
    """Call a function with its Python control flow translated, as paddle.jit.to_static does."""
    modes = paddle.base.dygraph.base
    with (modes._to_static_mode_guard_ if LEGACY else modes.to_static_mode_guard)(True):
        return paddle.jit.dy2static.Call(function)(*args)


def return_early(x):
    if paddle.mean(x) > 0:
        return x * 2
    return paddle.exp(x) - 1


def decode_until(x, limit):
    state, steps = x[0] * 0, []
    for i in range(paddle.shape(x)[0]):
        state = paddle.tanh(state + x[i])
        steps.append(state)
        if paddle.sum(paddle.abs(state)) > limit:
            break
    return paddle.stack(steps), state


def fill_columns(x):
    out, i = paddle.zeros_like(x), paddle.zeros([], "int64")
    while i < paddle.shape(x)[1].astype("int64"):
        out[:, i] = x[:, i] * i.astype("float32")
        i += 1
    return out


IF, YES_NO = "conditional_block/if", given([True], [False], "bool")
CASES = [
    Case("flow.if", IF, lambda c, x: cond(c, lambda: x * 2, lambda: paddle.tanh(x)), YES_NO, CUBE),
    Case(
        "flow.if_on_data",
        IF,
        lambda x: cond(x.sum() > 0, lambda: [x + 1, x.exp()], lambda: [x - 1, x.abs()]),
        given([1, 2, -1], [-3, 1]),
    ),
    Case(
        "flow.if_shapes_differ",
        IF,
        lambda c, x: cond(c, lambda: paddle.concat([x, x]), lambda: x[:1]),
        YES_NO,
        real(N, 3),
    ),
    Case(
        "flow.if_nested",
        IF,
        lambda a, b, x: cond(
            a,
            lambda: cond(b, lambda: x * 2, lambda: x * 3),
            lambda: cond(b, lambda: x * 4, lambda: x * 5),
        ),
        YES_NO,
        given([False], [True], "bool"),
        CUBE,
    ),
    Case(
        "flow.if_guards_index",
        IF,
        lambda i, x: cond(i < 3, lambda: paddle.gather(x, i), lambda: x[:1] * 2),
        ints([1], [1000], "int64"),
        real(3, 4),
        note="The untaken branch would read out of range.",
    ),
    Case(
        "flow.while",
        "while",
        lambda n, x: repeat(n, lambda i, y: [y * 0.5 + x], x * 2),
        TRIPS,
        CUBE,
    ),
    Case(
        "flow.while_never_runs",
        "while",
        lambda n, x: repeat(n, lambda i, y: [y + x], x * 2),
        ints([0], [1], "int64"),
        CUBE,
    ),
    Case(
        "flow.while_on_data",
        "while",
        lambda x: while_loop(
            lambda i, y: y.sum() < 100, lambda i, y: [i + 1, y * 2], [count(0), x * 1.5]
        ),
        given([1, 2], [0.1, 0.2, 0.3]),
    ),
    Case(
        "flow.while_grows",
        "while concat",
        lambda n, x: repeat(n, lambda i, y: [paddle.concat([y, y[-1:] * 2])], x * 2),
        TRIPS,
        real(N, 3),
    ),
    Case(
        "flow.while_nested",
        "while",
        lambda n, x: repeat(n, lambda i, y: repeat(i, lambda j, z: [z * 0.5 + x], y + 1), x * 2),
        TRIPS,
        CUBE,
    ),
    Case(
        "flow.while_with_if",
        f"while {IF}",
        lambda n, x: repeat(
            n, lambda i, y: [cond(i % 2 == 0, lambda: y + x, lambda: y * 0.5)], x * 2
        ),
        TRIPS,
        CUBE,
    ),
    Case("flow.while_scan", "while scatter", scan_rows, real(L, 3)),
    Case(
        "flow.array_read",
        "write_to_array/array_write_ read_from_array/array_read lod_array_length/array_length",
        lambda i, x: [
            array_read(array := listed(x * 2, x.exp(), x + 1), i),
            array_length(array) + i,
        ],
        ints([2], [0], "int64"),
        CUBE,
    ),
    Case(
        "flow.array_concat",
        "while tensor_array_to_tensor/array_to_tensor",
        lambda n, x: collect(x, n, False),
        TRIPS,
        real(N, 3),
    ),
    Case(
        "flow.array_stack",
        "while tensor_array_to_tensor/array_to_tensor",
        lambda n, x: collect(x, n, True),
        TRIPS,
        real(N, 3),
    ),
    Case(
        "flow.python_return", IF, lambda x: scripted(return_early, x), given([1, 2], [-1, -2, 0.5])
    ),
    Case(
        "flow.python_break",
        f"while {IF} write_to_array/array_write_",
        lambda x, limit: scripted(decode_until, x, limit),
        real(L, 3),
        given(99, 1.0),
    ),
    Case(
        "flow.python_item_assignment",
        "while set_value/set_value_with_tensor_",
        lambda x: scripted(fill_columns, x),
        real(N, L, 3),
    ),
]
