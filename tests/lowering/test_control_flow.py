"""Variables whose dtype or rank depends on the path taken, and what a loop carries."""

import numpy as np
import pytest

import outboard
from outboard import OutboardError, prims
from outboard.formats.operator_graph import (
    Branch,
    Declaration,
    Loop,
    Move,
    Operation,
    OperatorGraph,
    Port,
    Variable,
)
from outboard.ir import Origin
from outboard.lowering import lower_model
from outboard.ops.records import SCHEMAS
from outboard.program import graph_of
from recordings import ENGINES, unpack

HERE = Origin("test")
X = Variable("x")


def assign(target, name, **arguments):
    (schema,) = (schema for schema in SCHEMAS if schema.name == name)
    return Operation(HERE, schema, arguments, {"out": (target,)})


def program(*steps):
    """The steps take a flag `c` and a vector `x`, and give `y`."""
    declared = {"c": Declaration(np.dtype(bool), ()), "x": Declaration(np.dtype("float32"), (2,))}
    inputs, outputs = [Port(name, name) for name in declared], [Port("y", "y")]
    return lower_model(
        OperatorGraph("test", "legacy", (2, 6), inputs, outputs, {}, declared, steps)
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("otherwise", [[], [assign("y", "full", shape=[], dtype="float64")]])
def test_a_variable_that_one_branch_sets(engine, otherwise):
    run = ENGINES[engine](program(Branch(HERE, "c", [Move(HERE, ("y",), ("x",))], otherwise)))
    x = np.array([1, 2], np.float32)
    np.testing.assert_array_equal(run({"c": np.array(True), "x": x})[0], x)
    with pytest.raises(OutboardError, match="has no value"):
        run({"c": np.array(False), "x": x})


def test_branches_of_differing_rank_are_refused():
    arms = [assign("y", "relu", x=X)], [assign("y", "unsqueeze", x=X, axis=[0])]
    with pytest.raises(OutboardError, match="rank 1 in one branch and float32 of rank 2"):
        program(Branch(HERE, "c", *arms))


def test_a_rank_that_never_settles_is_refused():
    body = [assign("y", "unsqueeze", x=Variable("y"), axis=[0])]
    with pytest.raises(OutboardError, match="on one trip and float32 of rank"):
        program(assign("y", "relu", x=X), Loop(HERE, "c", body))


def test_a_complex_output_is_refused():
    with pytest.raises(OutboardError, match="'y' is a complex tensor"):
        program(assign("y", "fft_r2c", x=X, axes=[0]))


def test_a_loop_carries_only_what_changes_and_is_needed():
    body = [
        assign("scratch", "add", x=Variable("y"), y=X),
        Move(HERE, ("y", "x"), ("scratch", "x")),
    ]
    graph = graph_of(program(assign("y", "relu", x=X), Loop(HERE, "c", body)))
    (loop,) = (node for node in graph.nodes if isinstance(node.primitive, prims.While))
    assert len(loop.results) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_a_rank_that_changes_needs_one_trip(engine, tmp_path):
    run = ENGINES[engine](outboard.load(unpack("field.loop_rank_changes.pir", tmp_path) / "model"))
    with pytest.raises(OutboardError, match="another dtype or rank"):
        run({"n": np.array(0), "x": np.ones(3, np.float32)})
