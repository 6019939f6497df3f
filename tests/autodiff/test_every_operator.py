"""Every operator in the YAML either passes a check against differences, or has no derivative."""

import functools
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import outboard
from differences import check_derivatives, nudged, widened
from graphs import spec
from outboard import ops
from outboard.formats.operator_graph import Operation, walk
from outboard.formats.reading import read_model
from outboard.ir import Value
from outboard.lowering import blocks
from outboard.ops.records import SCHEMAS
from recordings import case_names, unpack

pytestmark = pytest.mark.xdist_group("differences")

# No float that these give depends on the value of a float that they take.
WITHOUT_DERIVATIVE = {
    *("create_array", "array_length", "prior_box", "shape", "shape64", "numel", "sequence_mask"),
    *("full_int_array", "full_like", "full_batch_size_like", "empty", "empty_like", "assign_value"),
    *("eye", "one_hot", "nms", "argmax", "argmin", "searchsorted", "nonzero", "assertion"),
    "anchor_generator",
    *("gaussian", "randint", "randperm", "bernoulli", "multinomial"),
    *("uniform_inplace", "uniform_random_batch_size_like", "gaussian_inplace", "exponential"),
    *("truncated_gaussian_random", "poisson", "binomial", "fill", "is_empty"),
    *("tril_indices", "triu_indices", "matrix_rank", "matrix_rank_tol", "matrix_rank_atol_rtol"),
    *("gather_tree", "crf_decoding", "ctc_align", "edit_distance", "reindex_graph"),
    *("shard_index", "tdm_child", "bitwise_left_shift", "bitwise_right_shift"),
    *("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"),
    *("equal_all", "isclose", "allclose", "all", "any", "isnan", "isinf", "isfinite"),
    *(f"{kind}_{how}" for kind in ("logical", "bitwise") for how in ("and", "or", "xor", "not")),
}
# Where the recorded cases have no finite float input: a function of one, and its shape.
TRACED = {
    "arange": (lambda x: ops.arange(x[0], x[0] + 3.5 * x[1], x[1], dtype="float64"), (2,)),
    "assign": (lambda x: ops.assign(x), (3,)),
    "dirichlet": (ops.dirichlet, (2, 3)),
    "fused_softmax_mask_upper_triangle": (ops.fused_softmax_mask_upper_triangle, (1, 2, 3, 3)),
    "gumbel_softmax": (lambda x: ops.gumbel_softmax(x, 0.7), (2, 3)),
    "standard_gamma": (ops.standard_gamma, (4,)),
    "top_p_sampling": (lambda x: ops.top_p_sampling(x, x[:, 0])[0], (2, 4)),
    "increment": (lambda x: ops.increment(x, 2.5), (1,)),
    "pad2d": (lambda x: ops.pad2d(x, [1, 2, 0, 1], mode="reflect"), (1, 2, 3, 4)),
    "unique": (lambda x: ops.unique(x)[0], (5,)),
}


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


@functools.cache
def _case(name):
    return unpack(name, Path(_folder().name))


@functools.cache
def _cases_by_operator():
    """The smallest cases come first."""
    found = defaultdict(list)
    for name in case_names():
        steps = list(walk(read_model(_case(name) / "model").steps))
        for operator in {step.schema.name for step in steps if isinstance(step, Operation)}:
            found[operator].append((len(steps), name))
    return {operator: [name for _, name in sorted(cases)] for operator, cases in found.items()}


def _tensors(held):
    if isinstance(held, Value):
        return [held]
    parts = held if isinstance(held, list | tuple) else getattr(held, "__dict__", {}).values()
    return [tensor for part in parts for tensor in _tensors(part)]


def _varies(tensor, seen):
    """Whether a path of floats leads back to an input or a weight."""
    if tensor.dtype.kind != "f" or tensor in seen:
        return False
    seen.add(tensor)
    is_source = tensor.node is None or tensor.primitive.name == "weight"
    return is_source or any(_varies(operand, seen) for operand in tensor.operands)


@functools.cache
def _load(name):
    """The program, and the operators through which its derivatives flow."""
    lower, flowing = blocks.lower, set()

    def noting(schema, *arguments):
        results = lower(schema, *arguments)
        if any(_varies(tensor, set()) for tensor in _tensors(results)):
            flowing.add(schema.name)
        return results

    with mock.patch.object(blocks, "lower", noting):
        return outboard.load(_case(name) / "model"), flowing


@functools.cache
def _passes(name):
    """False if no point with finite outputs is found. A wrong derivative raises."""
    rng = np.random.default_rng(0)
    program, feeds = widened(_load(name)[0], dict(np.load(_case(name) / "input_0.npz")))
    if check_derivatives(program, nudged(feeds, rng), rng):
        return True
    inside = {
        k: rng.uniform(0.2, 0.8, x.shape) if x.dtype.kind == "f" else x for k, x in feeds.items()
    }
    return check_derivatives(program, inside, rng)


@pytest.mark.parametrize("operator", [schema.name for schema in SCHEMAS])
def test_three_orders_agree_with_differences(operator):
    cases = (name for name in _cases_by_operator().get(operator, []) if operator in _load(name)[1])
    if operator in TRACED:
        rng, (function, shape) = np.random.default_rng(0), TRACED[operator]
        program = outboard.trace(
            lambda x: ops.sin(function(x)), [spec("x", *shape, dtype="float64")]
        )
        # With one seed, every run makes the same draws.
        run = functools.partial(outboard.interpret, seed=0)
        with mock.patch.object(outboard, "interpret", run):
            assert check_derivatives(program, {"x": rng.uniform(0.2, 0.8, shape)}, rng, run=run)
    elif operator in WITHOUT_DERIVATIVE:
        assert not any(cases), "a derivative flows through it"
    else:
        assert any(map(_passes, cases)), "record a case in which a derivative flows through it"


@pytest.mark.integration
@pytest.mark.parametrize("family", sorted({name.partition(".")[0] for name in case_names()}))
def test_every_recorded_case(family):
    names = {
        name.rpartition(".")[0]: name for name in case_names() if name.startswith(f"{family}.")
    }
    assert sum(map(_passes, names.values())) > len(names) / 2
