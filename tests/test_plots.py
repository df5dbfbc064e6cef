"""A picture shows what its result says, and claims no more."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.collections import PolyCollection
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from tests.data.saved import FOLDER
from tests.designs import correlated

DATA = jl.datasets.prostate()
X, y = DATA
SD = X.std(axis=0)


@pytest.fixture(scope="module")
def wide():
    return correlated(40, 600, np.random.default_rng(0))


def saved(name):
    return jl.load(FOLDER / "version-1" / f"{name}.jaxlasso")


def labelled(artists, label):
    return next(artist for artist in artists if artist.get_label() == label)


def assert_curves_agree(stable):
    ax = stable.plot()
    *named, threshold = ax.lines
    assert threshold.get_ydata()[0] == stable.threshold and len(named) == len(stable.selected) > 0
    for line in named:
        name, share = line.get_label().split()
        assert (
            line.get_ydata().max() == stable.frequency[stable.feature_names.index(name)] >= stable.threshold
        )
        assert share == f"({line.get_ydata().max():.0%})"
    tops = [curve[:, 1].max() for curve in ax.collections[0].get_segments()]
    assert_array_equal(tops, stable.frequency[(stable.frequency > 0) & ~stable.support])
    assert f"{len(named)} of {len(stable.frequency)} columns selected" in ax.get_title()


def test_a_column_that_enters_late_stays_below_the_threshold():
    stable = jl.stability_selection(X, y)
    assert (stable.path_frequency.max(axis=0)[~stable.support] > stable.threshold).any()
    assert_curves_agree(stable)


def test_a_gene_that_leaves_again_still_reaches_the_threshold(real_data):
    stable = jl.stability_selection(*real_data("riboflavin"))
    assert (stable.path_frequency.max(axis=0)[stable.support] < stable.threshold).any()
    assert_curves_agree(stable)


def test_a_stability_result_without_curves_shows_its_frequencies():
    stable = saved("stability")
    assert_array_equal(stable.plot().lines[0].get_ydata(), stable.frequency)


def test_a_bootstrap_path_is_drawn_as_resamples_and_not_as_intervals():
    boot = jl.bootstrap(X, y, n_resamples=20, feature_names=DATA.feature_names)
    ax = boot.plot(level=0.8)
    assert "not confidence intervals" in ax.get_title() and "15 of its 20 resamples" in ax.get_title()
    assert not any(isinstance(artist, PolyCollection) for artist in ax.collections)
    for line, bundle in zip(ax.lines, ax.collections, strict=True):
        j = DATA.feature_names.index(line.get_label())
        samples, drawn = boot.samples[:, ::-1, j] * SD[j], np.array(bundle.get_segments())[:, :, 1]
        assert_allclose(drawn, np.r_[np.quantile(samples, [0.9, 0.1], axis=0), samples[:15]], atol=1e-12)


@pytest.mark.parametrize("method", ["pairs", "subsample"])
def test_a_bootstrap_at_one_penalty_shows_each_resample_and_how_often_it_is_zero(method):
    boot = jl.bootstrap(X, y, lam=0.1, n_resamples=20, method=method)
    ax = boot.plot(level=0.8)
    points = labelled(ax.collections, "resamples").get_offsets().data.reshape(20, 8, 2)
    assert_allclose(points[:, :, 0].std(axis=0, ddof=1), boot.se / boot.leverage * SD, atol=1e-12)
    assert (points[:, :, 1].round() == np.arange(8)).all()
    edges = np.array(labelled(ax.collections, "bands").get_segments())[:, 0, 0]
    assert_allclose(edges, np.quantile(points[:, :, 0], [0.1, 0.9], axis=0).ravel(), atol=1e-12)
    shares = [label.get_text() for label in ax.child_axes[0].get_yticklabels()]
    assert shares == [f"{share:.0%}" for share in np.mean(np.asarray(boot.samples) != 0, axis=0)]
    assert "not confidence intervals" in ax.get_title()


def test_the_resamples_of_several_responses_keep_to_their_rows():
    boot = jl.bootstrap(X, np.c_[y, -2 * y], lam=0.1, n_resamples=20)
    points = labelled(boot.plot().collections, "resamples").get_offsets().data[:, 0]
    assert_allclose(points, (np.asarray(boot.samples) * SD[:, None]).ravel())


def test_a_picture_of_the_largest_says_of_how_many(wide):
    boot, ridge = jl.bootstrap(*wide, n_resamples=5, n_lambdas=8), jl.ridge(*wide, 1.0)
    for result, shown in (boot, 10), (boot.estimate, 10), (ridge, 30):
        assert f"the {shown} largest of 600" in result.plot().get_title()
    assert "not confidence intervals" in ridge.plot().get_title()
    assert "All 600 coefficients are zero" in boot.estimate[0].plot().get_title()
    assert jl.ols(X, y).plot().get_title() == "Least squares, ± one standard error"


def test_fits_that_did_not_converge_are_marked():
    cv = jl.cross_validate(X, y, n_lambdas=8)
    assert "converge" not in cv.plot().get_title() + cv.path.plot().get_title()
    converged = np.arange(8) < 6
    path = replace(cv.path, converged=converged)
    for result, missed in (path, "2 of 8"), (replace(cv, converged=cv.converged & converged), "20 of 88"):
        ax = result.plot()
        assert set(labelled(ax.lines, "not converged").get_xdata()) == set(cv.lambdas[6:])
        assert f"{missed} fits did not converge" in ax.get_title()
    assert "The fit did not converge" in path[-1].plot().get_title()


def test_every_study_says_if_it_did_not_converge():
    boot, stable, posterior = saved("bootstrap"), saved("stability"), saved("posterior")
    for result in (
        replace(boot, converged=~boot.converged),
        replace(stable, converged=~stable.converged),
        replace(posterior, rhat=posterior.rhat + 1),
        replace(saved("simulation"), missed=3),
    ):
        assert "did not converge" in result.plot().get_title()


def test_the_lines_between_knots_are_the_path():
    knots = jl.lasso_knots(X, y, feature_names=DATA.feature_names)
    ax = knots.plot()
    on_screen = ax.transData.transform(labelled(ax.lines, "lcavol").get_xydata()[-2:])
    lam, halfway = ax.transData.inverted().transform(on_screen.mean(axis=0))
    assert halfway == pytest.approx(jl.lasso(X, y, lam).coef[0] * SD[0])


def test_a_path_whose_norm_turns_back_is_joined_in_its_own_order():
    path = jl.lasso_path(X, y, n_lambdas=8)
    turning = replace(path, t=path.t[[0, 1, 2, 3, 4, 7, 6, 5]])
    assert_array_equal(turning.plot(against="t").lines[0].get_xdata(), turning.t)


def test_a_choice_at_the_end_of_the_grid_is_visible_and_says_so():
    ax = jl.cross_validate(X, y, np.geomspace(0.8, 0.3, 8)).plot()
    assert "grid's end" in ax.get_title() and min(ax.get_xlim()) < 0.3
    assert "grid's end" not in jl.cross_validate(X, y, n_lambdas=8).plot().get_title()


def test_an_error_that_runs_away_does_not_flatten_the_minimum():
    cv = jl.cross_validate(X, y, n_lambdas=8)
    ax = replace(cv, mean=np.r_[cv.mean[:-1], 200]).plot()
    low, high = ax.get_ylim()
    assert low < cv.mean.min() < cv.mean[0] < high < 5 and "rises to 200" in ax.get_title()
