"""Records models that call sources/features.cc, with real Paddle as the oracle.

Run it with each release's Python, and give it a folder. Then pack the folder's cases:
    tar -C FOLDER --owner=0 --group=0 --mtime=@0 -cJf tests/custom/recorded/features.tar.xz .
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
from paddle.utils import cpp_extension

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "cases"))

from export import FORMAT, LEGACY, MODEL, PIR_DIALECTS, run_saved, tidy_legacy, tidy_pir  # noqa: E402

PIR_DIALECTS["3"] = "custom_op."
ATTRIBUTES = [True, -(2**31), 0.1, 2**63 - 1, "飞桨 é", [7, -1], [0.1, -0.0], [-(2**63), 2**53 + 1]]


def in_place(ops, x):
    y = x * 0.5
    return [paddle.concat([ops.grow(y, x + 3), y])]


def list_in_place(ops, x, extra):
    listed = [x * 2, x * 3]
    twice, bumped, more = ops.bump(x, listed, extra)
    return [twice, bumped[0] - x, listed[1] - x, *([] if extra is None else [more - x])]


def loop(ops, x):
    def trip(count, y):
        return count + 1, ops.cube(y, 0.25)

    start = paddle.zeros([1], "int64")
    return [paddle.static.nn.while_loop(lambda count, _: count < 2, trip, [start, x * 1.0])[1]]


MODELS = {
    "in_place": in_place,
    "list_in_place": lambda ops, x: list_in_place(ops, x, None),
    "optional_in_place": lambda ops, x: list_in_place(ops, x, x * 4),
    "summed_sizes": lambda ops, x: [ops.join([x, x * x, x], 0), ops.join([x, x], 1)],
    "sorted_rows": lambda ops, x: ops.best(x, paddle.floor(x[:, 0]) + 2),
    "attributes": lambda ops, x: [ops.spell(x, *ATTRIBUTES, ["", "ü", "a b"])],
    "empty_lists": lambda ops, x: [ops.spell(x, False, 0, 2.0, 1, "", [], [], [], [])],
    "toolbox": lambda ops, x: [ops.toolbox(x)],
    "loop": loop,
}
# The model, and how often its first output is differentiated.
GRADIENTS = {
    "in_place_gradient": (lambda ops, x: [ops.grow(x * 0.5, x * x + 3)], 1),
    "list_gradient": (lambda ops, x: [paddle.sin(ops.join([x, x * x], 0))], 1),
    "second_gradient": (lambda ops, x: [paddle.sin(ops.cube(x, 0.5))], 2),
}


def save(ops, build, folder):
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        x = paddle.static.data("x", [-1, 5], "float32")
        outputs, executor = list(build(ops, x)), paddle.static.Executor(paddle.CPUPlace())
        paddle.static.save_inference_model(str(folder / "inference"), [x], outputs, executor)
    paddle.disable_static()
    tidy_legacy(folder / MODEL, {}) if LEGACY else tidy_pir(folder / MODEL)


def differentiate(ops, build, order, array):
    x = paddle.to_tensor(array, stop_gradient=False)
    y = build(ops, x)[0]
    for remaining in reversed(range(order)):
        (y,) = paddle.grad(y.sum(), x, create_graph=remaining > 0)
    return [y.numpy()]


def record(ops, build, order, folder):
    save(ops, build, folder / "model")
    for index, rows in enumerate([3, 24]):
        x = np.random.default_rng(index).normal(size=(rows, 5)).astype("float32")
        if order:
            outputs = differentiate(ops, build, order, x)
        else:
            outputs = run_saved(folder / "model" / MODEL, {"x": x})
        np.savez(folder / f"input_{index}.npz", x=x)
        np.savez(folder / f"expected_{index}.npz", **{f"out{k}": y for k, y in enumerate(outputs)})
    case = {"tol": 1e-5, "oracle": f"paddle {paddle.__version__}", "grad": ["x"] * order}
    (folder / "case.json").write_text(json.dumps(case) + "\n")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        source, flags = str(HERE / "sources" / "features.cc"), ["-DNO_DOUBLE_ATTRIBUTES"] * LEGACY
        ops = cpp_extension.load("features", [source], flags, build_directory=scratch)
        cases = {name: (build, 0) for name, build in MODELS.items()} | GRADIENTS
        for name, (build, order) in cases.items():
            record(ops, build, order, Path(sys.argv[1]) / f"features.{name}.{FORMAT}")


if __name__ == "__main__":
    main()
