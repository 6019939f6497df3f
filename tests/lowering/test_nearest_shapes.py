"""A refusal of the inputs' sizes names the nearest that work."""

import random
import re

import numpy as np
import pytest

import outboard
import tiny_model as tiny
from outboard import TensorSpec, ops
from outboard.inference import Config, create_predictor


def halved(x, times):
    for _ in range(times):
        x = x[:, ::2, ::2]
    return x


def pyramid(x, depth=3):
    """As a detector does, it adds each level to the next one, enlarged."""
    levels = [halved(x, times) for times in range(depth + 1)]
    total = levels.pop()
    while levels:
        total = levels.pop() + ops.tile(total, [1, 2, 2])
    return total


def traced(function, **shapes):
    return outboard.trace(function, [TensorSpec(k, "float32", x) for k, x in shapes.items()])


def refusal(function, *arguments, **options):
    with pytest.raises(outboard.OutboardError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def interpret(program, **shapes):
    return outboard.interpret(program, {k: np.ones(x, "float32") for k, x in shapes.items()})


def test_every_way_to_give_a_shape(cli, tmp_path):
    program, x = traced(pyramid, x=[None] * 3), np.ones((20, 20, 20), "float32")
    outboard.to_paddle(program, net := tmp_path / "net")
    outboard.compile(net).save(path := tmp_path / "net.outboard")
    messages = [
        refusal(outboard.interpret, program, {"x": x}),
        refusal(outboard.compile(net), x),
        refusal(outboard.load_compiled(path), x),
        refusal(create_predictor(Config(net)).run, [x]),
        refusal(outboard.load, net, shapes={"x": x.shape}),
        refusal(outboard.compile, program, shapes={"x": x.shape}),
        cli("run", net, "-s", "20,20,20", status=1),
        cli("compile", net, "-s", "20,20,20", "-o", path, status=1),
    ]
    for message in messages:
        assert "shapes that work are x=20,16,16 and x=20,24,24. Multiples of 8 work" in message


def test_a_predictor_whose_file_fixes_the_sizes(tmp_path):
    nodes = tiny.pir_ops()
    nodes[2] = tiny.pir_port("data", "x", [], 3, (1, 2))
    run = create_predictor(Config(tiny.write(tmp_path, tiny.pir_files(nodes)))).run
    assert "shape that works is x=3,2." in refusal(run, [np.ones((3, 5), "float32")])


@pytest.mark.parametrize(
    ("function", "shapes", "advice"),
    [
        (lambda x: x @ np.ones((6, 2), "float32"), {"x": (4, 4)}, "is x=4,6."),
        (lambda x: ops.reshape(x, [49]), {"x": (20, 20)}, "is x=7,7."),
        (lambda x: ops.reshape(x, [-1, 5]), {"x": (7,)}, "are x=5 and x=10. Multiples of 5 work"),
        (lambda x: x[4] + x[:, 0][0], {"x": (2, 2)}, "is x=5,2."),
        (lambda a, b: a @ b, {"a": (2, 3), "b": (5, 2)}, "are b=3,2 and a=2,5."),
    ],
)
def test_other_kinds_of_condition(function, shapes, advice):
    program = traced(function, **{name: [None] * len(shape) for name, shape in shapes.items()})
    assert advice in refusal(interpret, program, **shapes)


def test_a_fault_in_the_values_gets_no_such_advice():
    specs = [TensorSpec("x", "float32", [None]), TensorSpec("index", "int64", [None])]
    program = outboard.trace(lambda x, index: ops.gather(x, index), specs)
    assert "nearest" not in refusal(outboard.compile(program), [1, 2], [7])


@pytest.mark.parametrize("seed", range(6))
def test_the_advice_works_and_nothing_nearer_does(seed):
    rng = random.Random(seed)
    depth, stride, width = rng.randint(2, 4), rng.randint(1, 3), rng.randint(40, 90)
    program = traced(lambda x: pyramid(x[:, :, ::stride], depth), x=[1, 16, None])

    def works(width):
        try:
            return bool(interpret(program, x=(1, 16, width)))
        except outboard.OutboardError:
            return False

    while works(width):
        width += 1
    message = refusal(interpret, program, x=(1, 16, width))
    below, above, *_ = map(int, re.findall(r"x=1,16,(\d+)", message))
    assert list(filter(works, range(below, above + 1))) == [below, above]
