"""The rarer functions of tensors in the header, against NumPy and Outboard's own operators."""

import math
from pathlib import Path

import numpy as np

import outboard
from outboard import TensorSpec, ops

SOURCE = Path(__file__).parent / "sources" / "rare.cc"


def through(function, x, **attributes):
    program = outboard.trace(lambda x: function(x, **attributes), [TensorSpec("x", "f8", x.shape)])
    return outboard.interpret(program, {"x": x})[0]


def expectations(x, y):
    row, mask, small, cube = y[:1], x > 0, np.tanh(x), x.reshape(2, 3, 2)
    i, j = (x * 5).astype("i4"), (y * 3 + 1).astype("i4")
    on_small = "acos asin atan atanh asinh cosh sinh tan expm1 log1p reciprocal sign"
    on_x = "erf silu swish relu6 hardswish gelu trunc round"
    tests = "isfinite", "isinf", "isnan"
    binary = {"less_than": np.less, "greater_than": np.greater}
    alike = "equal not_equal less_equal greater_equal fmax fmin remainder floor_divide"
    binary |= {name: getattr(np, name) for name in alike.split()}
    for name in "and", "or", "xor":
        binary |= {
            f"{kind}_{name}": getattr(np, f"{kind}_{name}") for kind in ("logical", "bitwise")
        }
    return {
        **{f"pd::{name}(small)": getattr(np, name)(small) for name in on_small.split()},
        **{f"pd::{name}(x)": through(getattr(ops, name), x) for name in on_x.split()},
        **{f"pd::{name}(x / 0)": getattr(np, name)(x * np.inf) for name in tests},
        **{f"pd::{name}(i, j)": function(i, j) for name, function in binary.items()},
        "pd::softmax(x, -1)": through(ops.softmax, x),
        "pd::acosh(y + 1)": np.acosh(y + 1),
        "pd::log2(y) + pd::log10(y) + pd::rsqrt(y)": np.log2(y) + np.log10(y) + y**-0.5,
        "pd::lgamma(y)": np.vectorize(math.lgamma)(y),
        "pd::elu(x, 2)": np.where(mask, x, 2 * np.expm1(x)),
        "pd::leaky_relu(x, 0.5)": np.where(mask, x, x / 2),
        "pd::gelu(x, true)": through(ops.gelu, x, approximate=True),
        "pd::atan2(x, y)": np.atan2(x, y),
        "pd::remainder(x, y)": x % y,
        "pd::floor_divide(x, y)": x // y,
        "pd::clip(x, -0.5f, 0.25f)": x.clip(-0.5, 0.25),
        "pd::clip(i, -2, 1e30)": i.clip(-2),
        "pd::pow(x, 3) + y.pow(x)": x**3 + y**x,
        "pd::lerp(x, y, row)": x + row * (y - x),
        "pd::add_n({x, y, x})": x + y + x,
        "pd::where(mask, x, row)": np.where(mask, x, row),
        "~mask | (x < row) & (i != j)": ~mask | (x < row) & (i != j),
        "(~i ^ j) >= j": (~i ^ j) >= j,
        "x.add(y).multiply(2).subtract(row).divide(y)": ((x + y) * 2 - row) / y,
        "pd::flatten(cube, 1, -1)": cube.reshape(2, 6),
        "pd::squeeze(pd::unsqueeze(row, {-1, 0}), {1})": row.reshape(1, 4, 1),
        "pd::squeeze(row)": row[0],
        "pd::transpose(cube, {1, 2, 0})": cube.transpose(1, 2, 0),
        "row.expand({2, 3, -1})": np.broadcast_to(row, (2, 3, 4)),
        "x.tile({2, 1, 3})": np.tile(x, (2, 1, 3)),
        "pd::flip(cube, {1, -1})": cube[:, ::-1, ::-1],
        "pd::slice(cube, {1, 2}, {-2, 1}, {99, 2}, {}, {2})": cube[:, -2:, 1],
        "pd::split(x, {1, -1, 1}, 1)[1]": x[:, 1:3],
        "pd::split_with_num(x, 2, -1)[1]": x[:, 2:],
        "pd::stack(pd::unbind(cube, 1), -1)": cube.transpose(0, 2, 1),
        "places": np.argwhere(mask),
        "pd::gather_nd(x, places)": x[mask],
        "pd::masked_select(y, mask)": y[mask],
        "pd::index_select(x, pd::ones({2}, DataType::INT64), 1)": x[:, [1, 1]],
        "pd::max(cube, {1}, true)": cube.max(1, keepdims=True),
        "pd::min(i)": i.min(),
        "pd::argmax(cube, 1, true, false)": cube.argmax(1, keepdims=True),
        "pd::argmin(i, 0)": i.argmin(0),
        "pd::argmax(x, 0, false, true)": x.argmax(),
        "pd::mean(cube, {0, 2})": cube.mean((0, 2)),
        "pd::all(mask, {0})": mask.all(0),
        "pd::any(mask, {1}, true)": mask.any(1, keepdims=True),
        "pd::cumsum(cube, 1)": cube.cumsum(1),
        "pd::cumsum(i, 0, true, true, true)": np.cumsum(i.ravel()[::-1])[::-1] - i.ravel(),
        "std::get<1>(pd::topk(x, 2, 0))": np.argsort(-x, 0)[:2],
        "pd::dot(x, y)": (x * y).sum(-1),
        "pd::addmm(row, pd::transpose(x, {1, 0}), y, 2, 3)": 2 * row + 3 * x.T @ y,
    }


def test_each_function_gives_the_right_shape_and_values(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((3, 4)), rng.uniform(0.1, 2, (3, 4))
    expected = expectations(x, y)
    (tmp_path / "rare_calls.inc").write_text(",\n".join(expected))
    rare = outboard.load_custom_ops(SOURCE, flags=["-O0", f"-I{tmp_path}"]).rare
    program = outboard.trace(rare, [TensorSpec(name, "f8", [3, 4]) for name in "xy"])
    (rest,) = outboard.interpret(program, {"x": x, "y": y})
    for call, array in expected.items():
        wanted = [array.ndim, *array.shape, *array.ravel().astype("f8")]
        got, rest = np.split(rest, [len(wanted)])
        np.testing.assert_allclose(got, wanted, rtol=1e-10, err_msg=call)
    assert not rest.size
