"""Stability selection against a loop, and its bound against simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.inputs.model import check_model
from jaxlasso.resampling.units import check_units
from jaxlasso.selection.stability import error_bound, halves
from tests.designs import correlated


def test_equals_a_loop_over_complementary_halves(rng):
    (X, y), lambdas, factor = correlated(41, 8, rng), np.geomspace(3, 0.03, 8), np.r_[np.ones(7), 0]
    stable = jl.stability_selection(X, y, lambdas, n_pairs=6, q=3, penalty_factor=factor)
    counts = halves(check_units(check_model(X, y, {})), 0, range(12)).counts
    assert (counts.sum(axis=1) == 20).all() and (counts[::2] * counts[1::2] == 0).all()
    nonzero = np.array(
        [jl.lasso_path(X[c > 0], y[c > 0], lambdas, penalty_factor=factor).coef != 0 for c in counts]
    )
    assert_allclose(stable.path_frequency, nonzero.mean(axis=0))
    chosen = [[s for s in half.cumsum(axis=0) > 0 if s[:7].sum() <= 3][-1] for half in nonzero]
    assert_allclose(stable.frequency, np.mean(chosen, axis=0))
    for end in 3, 6:
        early = [[s for s in half[:end].cumsum(axis=0) > 0 if s[:7].sum() <= 3][-1] for half in nonzero]
        assert_allclose(stable.running_frequency[end - 1], np.mean(early, axis=0))
    assert 7 in stable.selected and "false selections" in stable.plot().get_title()


def test_halves_keep_clusters_and_strata():
    clusters, model = np.arange(40) // 2, check_model(np.zeros((40, 1)), np.zeros(40), {})
    counts = halves(check_units(model, clusters, clusters < 6), 0, range(3, 10)).counts
    assert (counts[:, ::2] == counts[:, 1::2]).all() and (counts[:, :12].sum(axis=1) == 6).all()


def test_the_bound():
    assert_allclose(error_bound(10, 1000, 0.6, 50, "none"), 0.5)
    assert_allclose(error_bound(10, 1000, 0.6, 50, "unimodal"), 0.1 / (2 * 0.19))
    assert_allclose(error_bound(10, 1000, 0.9, 50, "unimodal"), 0.1 * 4 * 0.11 / 1.02)


@pytest.mark.slow
def test_false_selections_stay_below_the_bound_and_strong_effects_are_found(rng):
    results = []
    for _ in range(12):
        X = rng.standard_normal((120, 64))
        results.append(jl.stability_selection(X, X[:, :3].sum(axis=1) + rng.standard_normal(120)))
    assert results[0].bound <= 1 < error_bound(results[0].q + 1, 64, 0.75, 50, "unimodal")
    assert np.mean([r.support[3:].sum() for r in results]) <= results[0].bound
    assert all(r.support[:3].all() for r in results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.5}, "above 0.5"),
        ({"q": 9}, "only 8"),
        ({"q": 2, "false_selections": 1}, "Pass one"),
        ({"false_selections": 0.001}, "even q = 1"),
        ({"l1_ratio": 0}, "ever zero"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        jl.stability_selection(*jl.datasets.prostate(), **options)


def test_columns_that_enter_together_can_be_selected(rng):
    X = rng.standard_normal((40, 8))
    y, X[:, 7] = 5 * X[:, 0] + 0.1 * rng.standard_normal(40), X[:, 0]
    assert jl.stability_selection(X, y, n_pairs=4, threshold=0.55).selected.tolist() == [0, 7]
    groups = jl.penalties.Group([0, 0, 0, 1, 1, 2, 2, 0])
    assert jl.stability_selection(X, y, n_pairs=4, penalty=groups).selected.tolist() == [0, 1, 2, 7]
    with pytest.raises(ValueError, match="more than q = 1 columns enter at once"):
        jl.stability_selection(X, y, n_pairs=4, q=1)
