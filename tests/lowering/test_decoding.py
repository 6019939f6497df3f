"""Decoding, graphs and statistics: what Paddle cannot record on a CPU, and bad input."""

import numpy as np
import pytest

import outboard
from graphs import normal, spec
from outboard import OutboardError, ops
from recordings import ENGINES, assert_agrees

CHANCES = np.array([0.1, 0.5, 0.05, 0.35], "float32")


def run(function, *arrays, engine="interpret"):
    specs = [spec(f"x{k}", *[None] * x.ndim, dtype=x.dtype) for k, x in enumerate(arrays)]
    feeds = {s.name: x for s, x in zip(specs, arrays, strict=True)}
    return ENGINES[engine](outboard.trace(function, specs))(feeds)


@pytest.mark.parametrize(
    ("engine", "mode", "mass", "least", "expected"),
    [
        ("compile", "truncated", 0.6, 0.0, [0, 5 / 6, 0, 1 / 6]),
        ("interpret", "truncated", 0.0, 0.0, [0, 1, 0, 0]),
        ("interpret", "truncated", 1.0, 0.2, [0, 0.5, 0, 0.5]),
        ("interpret", "non-truncated", 0.6, 0.0, [0, 10 / 17, 0, 7 / 17]),
    ],
)
def test_top_p_sampling(engine, mode, mass, least, expected):
    def function(x, ones):
        return ops.top_p_sampling(x, ones * mass, ones * least, seed=0, k=2, mode=mode)

    x = np.tile(CHANCES, (10_000, 1))
    chances, ids, top_chances, top_ids = run(function, x, np.ones_like(x[:, :1]), engine=engine)
    np.testing.assert_allclose(np.bincount(ids[:, 0], minlength=4) / len(x), expected, atol=0.015)
    np.testing.assert_array_equal(chances, CHANCES[ids])
    assert (top_ids == [1, 3]).all() and (top_chances == CHANCES[[1, 3]]).all()


def test_the_causal_softmax():
    x = normal(np.random.default_rng(0), 2, 3, 5, 5)
    powers = np.tril(np.exp(x))
    (got,) = run(ops.fused_softmax_mask_upper_triangle, x)
    assert_agrees(got, powers / powers.sum(-1, keepdims=True))


@pytest.mark.parametrize("seed", range(20))
def test_the_indices_of_a_triangle(seed):
    rows, columns, offset = map(int, np.random.default_rng(seed).integers([0, 0, -8], [6, 6, 8]))
    got = run(lambda: [f(rows, columns, offset) for f in (ops.tril_indices, ops.triu_indices)])
    np.testing.assert_array_equal(got[0], np.tril_indices(rows, offset, columns))
    np.testing.assert_array_equal(got[1], np.triu_indices(rows, offset, columns))


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("seed", range(10))
def test_statistics_over_any_axes(seed):
    rng = np.random.default_rng(seed)
    x = rng.choice([np.nan, *range(-5, 9)], rng.integers(1, 5, 3))
    axes, keep = tuple(rng.permutation(3)[: rng.integers(1, 4)].tolist()), bool(seed % 2)

    def function(x):
        middles = (f(x, axes, keep)[0] for f in (ops.median, ops.nanmedian))
        return *middles, ops.variance(x, axes, keep), ops.nansum(x, axes, keepdim=keep)

    for got, f in zip(run(function, x), (np.median, np.nanmedian, np.var, np.nansum), strict=True):
        assert_agrees(got, np.asarray(f(x, axes, keepdims=keep)), 1e-14)


def test_logcumsumexp_keeps_early_terms_and_infinities():
    x = np.array([[-np.inf, -np.inf, -2000, -2001, 0, 3000, np.inf, 1]])
    np.testing.assert_allclose(run(ops.logcumsumexp, x)[0], np.logaddexp.accumulate(x, 1))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, i: ops.gather_tree(*[i[:, None, None]] * 2), "index 7 is out of range"),
        (lambda x, i: ops.send_u_recv(x, i, i), r"send_u_recv.*index 7 is out of range"),
        (lambda x, i: ops.segment_pool(x, i), "not sorted"),
        (lambda x, i: ops.bincount(i - 1), r"bincount.*index -1 is out of range"),
        (lambda x, i: ops.bincount(i * 2**60), "not enough memory"),
        (lambda x, i: ops.histogram(x / 0), "not finite"),
        (lambda x, i: ops.ctc_align(i[:, None]), "takes LoD sequences.*Pad the sequences"),
        (lambda x, i: ops.ctc_align(i[:, None], i), "longer than the padded rows"),
        (lambda x, i: ops.top_p_sampling(x, x[:, 0], topp_seed=i), "give the run a seed"),
        (lambda x, i: ops.bce_loss(x * 2, x), "Apply a sigmoid first"),
        (lambda x, i: ops.nll_loss(x, i), "index 7 is out of range"),
        (lambda x, i: ops.median(x[:0]), "an empty axis"),
    ],
)
def test_bad_input_names_the_cause(function, message):
    with pytest.raises(OutboardError, match=message):
        run(function, np.ones((3, 2), "float32"), np.array([1, 7, 0]))
