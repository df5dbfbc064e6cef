"""Predictions, tables, sparse samples, plots and the command."""

import pickle

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso.cli import main
from jaxlasso.results.samples import Piece, Samples
from tests.designs import correlated

DATA = jl.datasets.prostate()
X, y = DATA


@pytest.fixture(scope="module")
def boot():
    return jl.bootstrap(X, y, n_resamples=150, n_lambdas=8, feature_names=DATA.feature_names)


def test_predict(boot):
    path = jl.lasso_path(X, y, n_lambdas=8, offset=X[:, 0])
    expected = np.array([fit.intercept + X[:8] @ fit.coef + X[:8, 0] for fit in path]).T
    assert_allclose(path.predict(X[:8], offset=X[:8, 0]), expected)
    assert_allclose(path[3].predict(X[:8], offset=X[:8, 0]), expected[:, 3])
    assert_array_equal(boot.predict(X), boot.estimate.predict(X))


def test_s_is_t_over_that_of_least_squares_even_after_x_changes():
    design = X.copy()
    fit = jl.lasso(design, y, 0.1)
    design[:] = 0
    ols = np.linalg.lstsq(np.c_[X, np.ones(97)], y)[0][:8]
    assert fit.s == pytest.approx(fit.t / (np.abs(ols) @ X.std(axis=0)))
    assert np.isnan(jl.lasso(np.c_[X[:, :7], X[:, 0] - X[:, 1]], y, 0.1).s)


def test_a_coefficient_at_its_bound_equals_it():
    coef = jl.lasso(X, y, 0.001, bounds=(-0.007, 0.3)).coef
    assert coef[0] == coef[1] == 0.3 and coef[2] == -0.007


def test_tables_show_the_figures(boot):
    fit = boot.estimate[3]
    assert ["lcavol", f"{fit.coef[0]:.4g}"] in [line.split() for line in fit.summary().splitlines()]
    assert len(boot.estimate.summary().splitlines()) == 2 + 8
    assert f"{boot.coef[7, 0]:.3g} ({boot.se[7, 0]:.2g})" in boot.summary()
    row = ["svi", f"{fit.coef[4]:.4g}", f"{boot.se[3, 4]:.4g}", f"{boot.selection_frequency[3, 4]:.0%}"]
    assert row in [line.split() for line in boot.summary(lam=1.1 * fit.lam).splitlines()]


def test_repr_stays_short_on_wide_data(rng):
    wide = jl.bootstrap(*correlated(40, 600, rng), n_resamples=5, n_lambdas=8)
    for result in (wide, wide.estimate, wide.estimate[-1], wide.samples):
        assert len(repr(result).splitlines()) <= 18
    assert len(wide.estimate[-1].summary().splitlines()) == 603
    assert len(wide.plot().get_legend().get_texts()) == 10


def test_names_stay_text():
    names = ["<script>", "$\\oops$", "_hidden", *"defgh"]
    path = jl.lasso_path(X, y, n_lambdas=8, feature_names=names)
    assert "&lt;script&gt;" in path[-1]._repr_html_() and "<script>" not in path[-1].summary()._repr_html_()
    assert {text.get_text() for text in path.plot().get_legend().get_texts()} == set(names)
    for result in (path, path[-1]):
        result.plot().figure.canvas.draw()


def test_results_pickle(boot):
    copy = pickle.loads(pickle.dumps(boot))
    assert_array_equal(copy.samples, boot.samples)
    assert_array_equal(copy.estimate.s, boot.estimate.s)


@pytest.mark.parametrize(
    "key",
    [
        *np.s_[3, -1, 2:6, ::-2, 4:4, [5, 0, 5], ..., None, np.arange(7) % 2 == 0],
        *np.s_[(1, 2), (..., 3), (..., [4, 1]), ([0, 6], ..., [1, 2]), (2, None, -1), (..., [])],
        np.s_[1:, 1:3],
        np.s_[[[0], [6]], [1, 2]],
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(7, 4, 5), (7, 5)])
def test_samples_index_like_an_array(key, shape, rng):
    dense = rng.normal(size=shape) * rng.integers(2, size=shape)
    dense[:3, ..., 1] = 0
    cube, some = dense.reshape(7, -1, 5), np.array([0, 2, 3, 4])
    samples = Samples([Piece.of(some, cube[:3, :, some]), Piece.of(np.arange(5), cube[3:])], shape)
    assert_array_equal(samples[key], dense[key], strict=True)
    assert_array_equal(samples[dense > 0], dense[dense > 0], strict=True)
    with pytest.raises(IndexError):
        samples[7]


def test_the_plot_shows_the_path_and_its_bands(boot):
    ax, sd = boot.plot(level=0.8), X.std(axis=0)
    assert ax.get_xscale() == "log" and "80% bands" in ax.get_title()
    for line, band in zip(ax.lines, ax.collections, strict=True):
        j = DATA.feature_names.index(line.get_label())
        assert_allclose(line.get_xydata(), np.c_[boot.lambdas, boot.coef[:, j] * sd[j]][::-1])
        top = np.quantile(boot.samples[:, :, j], 0.9, axis=0).max() * sd[j]
        assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(top)


def test_plots_at_one_penalty_and_down_to_zero():
    for request in ({"lam": 0.1}, {"lambdas": [0.1]}):
        boot = jl.bootstrap(X, y, n_resamples=10, **request)
        assert_allclose(boot.plot().lines[-1].get_xdata(), boot.coef.ravel() * X.std(axis=0))
    assert jl.lasso_path(X, y, [1, 0.1, 0]).plot().get_xlim() == pytest.approx((1, 0))


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["demo"])
    out = capsys.readouterr().out
    assert "2000 pairs resamples: all 200000 fits converged" in out and "0.4801 (0.0549)*" in out
    assert pyplot.imread(tmp_path / "jaxlasso-demo.png").std() > 0
    with pytest.raises(SystemExit):
        main(["demo", "--output", "missing/figure.png"])
    assert "--output" in capsys.readouterr().err


def test_paths_against_the_bound():
    knots = jl.lasso_knots(X, y, feature_names=DATA.feature_names)
    assert_allclose(knots.plot(against="s").lines[0].get_xdata(), knots.s)
    assert_allclose(knots.plot(against="t").lines[0].get_xdata(), knots.t)
    assert_array_equal(jl.best_subset(X, y).plot().lines[0].get_xdata(), np.arange(9))
    assert "+lcavol" in repr(knots) and "x0, x1, x4" in repr(jl.best_subset(X, y))


def test_curves_mark_their_choices():
    cv, gcv = jl.cross_validate(X, y, n_lambdas=8), jl.tune(X, y, n_lambdas=8)
    curve, least, simpler = cv.plot().lines
    assert_array_equal(curve.get_ydata(), cv.mean[::-1])
    assert (least.get_xdata()[0], simpler.get_xdata()[0]) == (cv.lam_min, cv.lam_1se)
    assert gcv.plot().lines[1].get_xdata()[0] == gcv.lam_min
    assert "1se" in repr(cv) and "p(t)" in repr(gcv)


def test_the_ellipses_touch_their_balls():
    ax, design = jl.plot.constraint_regions(X[:, [0, 5]], y), X[:, [0, 5]] / X[:, [0, 5]].std(axis=0)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    for r, name in enumerate(["lasso", "ridge"], start=1):
        ellipse, point = lines[f"RSS of {name}"], lines[name]
        assert_allclose((y - ellipse @ design.T).var(axis=1), (y - design @ point[0]).var())
        nearest = np.linalg.norm(ellipse, r, axis=1).min()
        assert np.linalg.norm(point[0], r) - 1e-12 <= nearest <= np.linalg.norm(point[0], r) + 2e-3


def test_balls_and_shrinkage_functions():
    for r, line in zip((4, 2, 1, 0.5, 0.1), jl.plot.norm_balls().lines[2:], strict=True):
        assert_allclose((np.abs(line.get_xydata()) ** r).sum(axis=1), 1)
    ends = {line.get_label(): line.get_ydata()[-1] for line in jl.plot.shrinkage_functions().lines[3:]}
    assert ends == {"lasso: soft": 2, "ridge: proportional": 1.5, "best subset: hard": 3}
