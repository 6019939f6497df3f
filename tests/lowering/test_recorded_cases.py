"""Every engine gives real Paddle's answers on the recorded cases."""

import pytest

from outboard.formats.operator_graph import Operation, walk
from outboard.formats.reading import read_model
from outboard.ops.dispatch import RULES
from outboard.ops.records import SCHEMAS
from recordings import case_names, check_case, runs_of, unpack


@pytest.mark.parametrize(("name", "engine"), runs_of(case_names()))
def test_case(name, engine, tmp_path):
    check_case(unpack(name, tmp_path), engine)


def test_every_operator_has_a_rule():
    assert [schema.name for schema in SCHEMAS if schema.record not in RULES] == []


def test_every_operator_has_a_recorded_case(tmp_path):
    models = (read_model(unpack(name, tmp_path) / "model") for name in case_names())
    steps = (step for model in models for step in walk(model.steps))
    tested = {step.schema.name for step in steps if isinstance(step, Operation)}
    tested.add("pad2d")  # Neither release can still run it; test_images.py compares it with NumPy.
    # Paddle has these for GPUs only; test_decoding.py checks them.
    tested |= {"top_p_sampling", "fused_softmax_mask_upper_triangle"}
    assert [schema.name for schema in SCHEMAS if schema.name not in tested] == []
