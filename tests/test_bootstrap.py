"""A bootstrap is a loop of single paths, done at once."""

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso.engine import plan
from jaxlasso.resampling.stream import uniforms
from tests.designs import correlated, degenerate, random_options


def draw_pairs(n, seed, resamples):
    return (uniforms(seed, resamples, n) * n).astype(int)


def assert_equals_a_loop(X, y, indices, atol=1e-8, n_lambdas=8, **options):
    boot = jl.bootstrap(X, y, indices=indices, n_lambdas=n_lambdas, **options)
    loop = []
    for rows in indices:
        picked = {name: options[name][rows] for name in ("weights", "offset") if name in options}
        loop.append(jl.lasso_path(X[rows], y[rows], boot.lambdas, **options | picked))
    coef, intercept = np.array([path.coef for path in loop]), np.array([path.intercept for path in loop])
    assert boot.converged.shape == boot.gap.shape == (len(indices), n_lambdas) and boot.converged.all()
    assert_allclose(boot.samples, coef, atol=atol, rtol=1e-7)
    assert_allclose(boot.intercept_samples, intercept, atol=atol, rtol=1e-7)
    assert_allclose(boot.mean, coef.mean(axis=0), atol=atol)
    assert_allclose(boot.se, coef.std(axis=0, ddof=1), atol=atol)
    assert_allclose(boot.intercept_se, intercept.std(axis=0, ddof=1), atol=atol)
    assert_array_equal(boot.selection_frequency, (np.asarray(boot.samples) != 0).mean(axis=0))
    assert_allclose(boot.coef, jl.lasso_path(X, y, n_lambdas=n_lambdas, **options).coef, atol=atol)


def test_prostate(solver, rng):
    X, y = jl.datasets.prostate()
    assert_equals_a_loop(X, y, rng.integers(97, size=(150, 97)), solver=solver, tol=1e-11)


@pytest.mark.parametrize("seed", range(16))
def test_random_options(seed):
    rng = np.random.default_rng(seed)
    assert_equals_a_loop(
        *correlated(60, 8, rng), rng.integers(60, size=(5, 60)), **random_options(60, 8, rng)
    )


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"solver": "fista"}], ids=str)
@pytest.mark.slow
def test_wide_data(options, rng):
    assert_equals_a_loop(*correlated(40, 600, rng), rng.integers(40, size=(5, 40)), tol=1e-11, **options)


def test_columns_that_become_copies_or_constants():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        assert_equals_a_loop(*degenerate(10, 8, rng), rng.integers(10, size=(8, 10)))


def test_rank_deficient_real_data(real_data, rng):
    X, y = real_data("ames")
    assert_equals_a_loop(X, y / 1e5, rng.integers(len(y), size=(3, len(y))), atol=1e-6, n_lambdas=100)


@pytest.mark.parametrize("p", [8, 600])
def test_a_resample_that_drops_an_outlier_keeps_its_precision(p, rng):
    X, y = correlated(40, p, rng)
    X[0, :2], y[1] = 1e12, 1e12
    indices = rng.integers(2, 40, size=(5, 40))
    boot = jl.bootstrap(X, y, lam=0.1, indices=indices)
    assert_allclose(boot.samples, [jl.lasso(X[rows], y[rows], 0.1).coef for rows in indices], atol=1e-9)


def test_a_resample_depends_on_the_seed_and_its_number_alone(monkeypatch):
    X, y = jl.datasets.prostate()
    long = jl.bootstrap(X, y, n_resamples=150, seed=3, n_lambdas=8)
    assert_array_equal(jl.bootstrap(X, y, indices=draw_pairs(97, 3, range(150)), n_lambdas=8).se, long.se)
    assert not np.allclose(jl.bootstrap(X, y, n_resamples=150, seed=4, n_lambdas=8).se, long.se)
    monkeypatch.setattr(plan, "HOST_CHUNK", 1)
    monkeypatch.setattr(plan, "DEVICE_WIDTH", 1)
    assert_allclose(
        jl.bootstrap(X, y, n_resamples=7, seed=3, n_lambdas=8).samples, long.samples[:7], atol=1e-11
    )


def test_rows_are_drawn_evenly():
    counts = np.bincount(draw_pairs(10, 0, range(10_000)).ravel())
    assert len(counts) == 10 and np.abs(counts - 10_000).max() < 400


def test_rows_of_zero_weight_are_never_drawn():
    X, y = jl.datasets.prostate()
    padded = jl.bootstrap(
        np.r_[X[:3], X], np.r_[-y[:3], y], lam=0.1, weights=np.arange(100) >= 3, n_resamples=10
    )
    assert_array_equal(padded.se, jl.bootstrap(X, y, lam=0.1, n_resamples=10).se)


def test_without_a_penalty_the_errors_are_the_sandwich_formulas(rng):
    X, y = correlated(1000, 8, rng)
    y = y + X[:, 0] * rng.normal(size=1000)
    design = np.c_[np.ones(1000), X]
    inverse = np.linalg.pinv(design)
    sandwich = np.sqrt(inverse**2 @ (y - design @ inverse @ y) ** 2)
    boot = jl.bootstrap(X, y, lam=0, n_resamples=3000)
    assert_allclose(np.r_[boot.intercept_se, boot.se], sandwich, rtol=0.06)


def test_one_penalty_has_no_penalty_axis():
    X, y = jl.datasets.prostate()
    one, path = jl.bootstrap(X, y, lam=0.1, n_resamples=10), jl.bootstrap(X, y, [0.1], n_resamples=10)
    assert isinstance(one.estimate, jl.Fit) and one.samples.shape == (10, 8)
    for name in ("se", "mean", "selection_frequency", "coef"):
        assert_array_equal(getattr(one, name), getattr(path, name)[0], strict=True)
    for name in ("gap", "converged", "samples", "intercept_samples"):
        assert_array_equal(getattr(one, name), getattr(path, name)[:, 0], strict=True)


def test_misses_are_kept_counted_and_warned_of_once():
    with pytest.warns(jl.ConvergenceWarning) as caught:
        boot = jl.bootstrap(*jl.datasets.prostate(), n_resamples=150, n_lambdas=8, solver="fista", max_iter=3)
    assert len(caught) == 1 and len(boot.samples) == 150
    assert f"{(~boot.converged).sum()} of 1200 fits did not converge" in repr(boot)


def test_samples_take_memory_by_their_nonzeros(rng):
    samples = jl.bootstrap(*correlated(40, 600, rng), n_resamples=5, n_lambdas=8).samples
    assert samples.nnz == np.count_nonzero(samples)
    assert samples.nbytes < 16 * samples.nnz


def test_progress_bar(capsys):
    X, y = jl.datasets.prostate()
    jl.bootstrap(X, y, n_resamples=150, n_lambdas=8)
    assert capsys.readouterr() == ("", "")
    jl.bootstrap(X, y, n_resamples=150, n_lambdas=8, progress=True)
    jl.lasso_path(X, y, n_lambdas=8, progress=True)
    out, err = capsys.readouterr()
    assert not out and "150/150" in err and "8/8" in err


@pytest.mark.parametrize(("progress", "shown"), [(None, True), (False, False)])
def test_long_work_on_a_terminal_shows_the_bar_unasked(progress, shown, capsys, monkeypatch):
    monkeypatch.setattr("jaxlasso.runtime.progress.PATIENCE", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    jl.bootstrap(*jl.datasets.prostate(), n_resamples=150, n_lambdas=8, progress=progress)
    assert ("/150" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("options", [{"n_lambdas": 6}, {"lam": 0.1, "method": "subsample"}])
@pytest.mark.slow
def test_without_its_samples_a_bootstrap_keeps_its_summaries(options, either_path, tmp_path):
    X, y = jl.datasets.prostate()
    options = options | {"n_resamples": 40}
    full = jl.bootstrap(X, y, **options)
    for _ in ("solved", "resumed"):
        jl.bootstrap(X, y, keep_samples=False, checkpoint=tmp_path / "study", **options).save(
            tmp_path / "boot"
        )
    lean = jl.load(tmp_path / "boot")
    for name in "se", "mean", "bias", "selection_frequency", "intercept_se", "n_resamples":
        assert_allclose(getattr(lean, name), getattr(full, name), rtol=1e-12)
    assert str(lean) == str(full) and lean.samples.nbytes == 0
    assert "normal 95% bands" in " ".join(text.get_text() for text in lean.plot().figure.findobj(Text))
    for read in (
        lean.band,
        lean.cov,
        lambda: lean.oob_error,
        lambda: lean.se_error,
        lambda: lean.predict_se(X),
        lambda: np.asarray(lean.samples),
    ):
        with pytest.raises(ValueError, match="without keep_samples=False"):
            read()
    with pytest.raises(ValueError, match="keep_samples"):
        jl.bootstrap(X, y, checkpoint=tmp_path / "study", **options)
