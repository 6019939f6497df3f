"""Branches, loops and tensor arrays."""

import paddle
from paddle.static.nn import cond, while_loop
from paddle.static.nn.control_flow import select_input, select_output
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


def defined_on_some_paths(x):
    total = x[0] * 0
    for i in range(paddle.shape(x)[0]):
        tail = x[i:] * 2
        if paddle.mean(tail) > 0:
            best = paddle.argmax(tail, 1)
            total = total + best.astype("float32").sum()
    return total, tail


def defined_in_loop(x):
    for i in range(paddle.shape(x)[0]):
        tail = x[i:] * 2
    return tail


def array_of_each_trip(n, x):
    def step(i, y):
        array = create_array("float32")
        array_write(y, array_length(array), array)
        array_write(x * 2, array_length(array), array)
        return [tensor_array_to_tensor(array, 0, True)[0].sum(0)]

    return repeat(n, step, x * 3)


def list_methods(x):
    items = []
    for i in range(paddle.shape(x)[0]):
        items.append(x[i] * 2)
    last, second = items.pop(), items.pop(1)
    return last, second, items[-1], paddle.concat(items[1:3])


def look_back(n, x):
    def step(i, array):
        y = cond(i > 0, lambda: array_read(array, i - 1) * 0.5 + x, lambda: x * 2)
        return [array_write(y, i, array)]

    return array_read(repeat(n, step, create_array("float32"))[0], n - 1)


def fibonacci(n, x):
    def step(i, y):
        return [paddle.concat([y, cond(i > 0, lambda: y[-1] + y[-2], lambda: x[0] * 3)[None]])]

    return repeat(n, step, x[:1] * 2)


def ragged(n, x):
    def step(i, y, array):
        return [paddle.concat([y, x], 1) * 0.5, array_write(y, i, array)]

    _, array = repeat(n, step, x * 2, create_array("float32"))
    return array_read(array, count(1)), tensor_array_to_tensor(array, 1)[0]


def choose_array(c, x):
    first, second = listed(x * 2), listed(x + 1, x.exp())
    array = cond(c, lambda: paddle.assign(first), lambda: paddle.assign(second))
    return array_read(array, array_length(array) - 1)


def count_in_place(n, x):
    def step(i, y):
        return [paddle.increment(i, 2), y + x]

    return while_loop(lambda i, _: i < n, step, [count(0), x * 2])


def route(mask, x):
    ends = [x.block.create_var(dtype=x.dtype, shape=x.shape) for _ in range(2)]
    return select_input(select_output(x * 2, ends, mask), mask)


def write_through_alias(x):
    y = x * 2
    paddle._C_ops.relu_(paddle._C_ops.add_(y, x + 1))
    return y + 1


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
    Case(
        "flow.python_undefined",
        f"while {IF}",
        lambda x: scripted(defined_on_some_paths, x),
        real(L, 3),
        only="legacy",
        note="Paddle 3 crashes on exporting it.",
    ),
    Case(
        "flow.python_defined_in_loop", "while", lambda x: scripted(defined_in_loop, x), real(L, 3)
    ),
    Case("flow.array_of_each_trip", "while", array_of_each_trip, TRIPS, real(N, 3)),
    Case(
        "flow.python_list_methods",
        "slice/array_pop",
        lambda x: scripted(list_methods, x),
        real((5, 7), 3),
    ),
    Case("flow.array_look_back", f"while {IF}", look_back, TRIPS, real(N, 3)),
    Case(
        "flow.array_ragged",
        "while",
        ragged,
        TRIPS,
        real(N, 3),
        only="legacy",
        note="Paddle 3 joins elements of one size only.",
    ),
    Case("flow.array_chosen", "assign/assign_array", choose_array, YES_NO, real(N, 3), prune=False),
    Case(
        "flow.while_outgrows_start",
        f"while {IF}",
        fibonacci,
        TRIPS,
        real(2, 3),
        note="One branch reads rows that the first trip lacks.",
    ),
    Case("flow.increment", "increment/increment_", count_in_place, TRIPS, real(N, 3)),
    Case("flow.select_output", "select_output", route, ints([0], [1]), CUBE, only="legacy"),
    Case("flow.in_place_chain", "add_ relu_", write_through_alias, CUBE, only="pir", prune=False),
]
