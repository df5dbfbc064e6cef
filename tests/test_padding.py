"""Similar problems share programs, and their padding changes no answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlasso as jl
from jaxlasso.engine import plan
from jaxlasso.engine.path import programs


def problem(kind, n, p):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, p))
    if "sparse" in kind:
        X *= rng.random((n, p)) < 0.1
    signal = X[:, :5].sum(axis=1) + rng.normal(size=n)
    y, options = signal, {}
    if "binomial" in kind:
        y, options = signal > 0, {"family": "binomial"}
    if "cox" in kind:
        time = np.ceil(5 * rng.exponential(np.exp(-signal / 3)))  # with ties
        y, options = np.c_[time, rng.random(n) < 0.7], {"family": "cox", "ties": kind.split()[1]}
    if "mcp" in kind:
        options["penalty"] = "mcp"
    if "group" in kind:
        options["penalty"] = jl.penalties.Group(np.arange(p) // 3)
    return sparse.csc_array(X) if "sparse" in kind else X, y, options


KINDS = {
    "gaussian": (500, 100),
    "binomial": (300, 40),
    "cox efron": (300, 40),
    "cox breslow": (300, 40),
    "binomial mcp": (300, 40),
    "group": (300, 40),
    "sparse binomial": (300, 40),
    "large sparse binomial": (1000, 300),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_similar_data_share_all_programs_and_padding_changes_nothing(kind, compilations, monkeypatch):
    def path(n, p):
        X, y, options = problem(kind, n, p)
        return jl.lasso_path(X, y, lambda_min_ratio=0.02, tol=1e-10, **options)

    n, p = KINDS[kind]
    padded = path(n, p)
    compilations.clear()
    assert path(round(0.97 * n), round(1.05 * p)).converged.all() and not compilations

    monkeypatch.setattr(plan, "padded_shape", lambda n, p, *sizes, **how: (n, p))
    exact = path(n, p)
    assert compilations and padded.converged.all()
    assert_allclose(padded.lambdas, exact.lambdas, rtol=1e-9)
    assert_allclose(padded.coef, exact.coef, atol=1e-6)


@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_a_deep_path_on_wide_data_has_one_working_set(kind, monkeypatch):
    sizes, start = set(), programs.start

    def noting(solver, settings, width, batch):
        sizes.add(batch[2].start.shape[-1])
        return start(solver, settings, width, batch)

    monkeypatch.setattr(programs, "start", noting)
    X, y, options = problem(kind, 600, 4000)
    path = jl.lasso_path(X, y, **options)
    assert path.converged.all() and path.df.max() > 250
    assert len(sizes) == 1


def test_a_rung_is_never_far_and_round_sizes_share_one():
    for size in np.geomspace(40, 1e7, 500).astype(int):
        assert size <= plan.rung(size) <= 1.4 * size
    for size in (500, 1000, 2000, 5000, 20_000):
        assert plan.rung(0.9 * size) == plan.rung(1.1 * size)
