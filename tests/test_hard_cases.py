"""Inputs of the kinds that have broken other lasso software, with answers worked out elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from tests.designs import X, y

u, v = np.array([1, 1, -1, -1.0]), np.array([1, -1, 1, -1.0])
FIT_A = (0.677922, 1.106494, 0), -0.029870
FIT_S = (0.662125, 1.095458, 0.016667), 0.082540
LEAST_SQUARES = (0.652597, 1.152597, 0.25), -0.248377


@pytest.fixture
def lasso(solver):
    return lambda *args, **options: jl.lasso(*args, **{"standardize": False, "solver": solver} | options)


@pytest.fixture
def lasso_path(solver):
    return lambda *args, **options: jl.lasso_path(*args, **{"standardize": False, "solver": solver} | options)


@pytest.fixture
def check(solver):
    """To the six decimals given. First-order steps stop at the default tolerance, not at the optimum."""
    atol = 1e-6 if solver in ("auto", "homotopy") else 2e-4

    def compare(fit, coef, intercept=None, units=1):
        assert fit.converged
        assert_allclose(fit.coef / units, coef, atol=atol)
        assert_array_equal(fit.coef == 0, np.equal(coef, 0))
        if intercept is not None:
            assert_allclose(fit.intercept, intercept, atol=atol)

    return compare


def test_the_two_base_fits(lasso, lasso_path, check):
    check(lasso(X, y, 0.1), *FIT_A)
    check(lasso(X, y, 0.1, standardize=True), *FIT_S)
    assert_allclose(lasso_path(X, y).lambdas[[0, -1]], [8.875, 8.875e-3])


@pytest.mark.parametrize("c", [1e-8, 1e8, 1e-120, 1e120])
def test_units_of_y(c, lasso, check):
    fit = lasso(X, c * y, 0.1 * c)
    check(fit, FIT_A[0], units=c)
    assert fit.n_iter == pytest.approx(lasso(X, y, 0.1).n_iter, rel=0.2)


def test_no_penalty(lasso, lasso_path, check):
    check(lasso(X, y, 0), *LEAST_SQUARES)
    check(lasso_path(X, y, [1, 0.1, 0])[-1], *LEAST_SQUARES)


@pytest.mark.filterwarnings("ignore::jaxlasso.ConvergenceWarning")
def test_tiny_penalty_with_more_columns_than_rows(lasso, check, solver):
    fit = lasso([[1, 0, 0.6], [0, 1, 0.6]], [1, 1], 1e-6, fit_intercept=False)
    if solver == "ista":  # it would need a million steps
        assert not fit.converged
        assert fit.gap >= 1e-6 * (np.abs(fit.coef).sum() - 1.666666)
    else:
        check(fit, (0, 0, 1.666664), 0)


def test_step_size(lasso, check):
    check(lasso(np.c_[u + 3 * v, u - 3 * v], 2 * u + 6 * v, 0.1), (1.99, 0), 0)


def test_step_size_in_every_resample(solver):
    design, response = np.c_[u + 3 * v, u - 3 * v], 2 * u + 6 * v
    rows = [[0, 1, 2, 3], [0, 0, 0, 3], [0, 2, 2, 2], [1, 1, 2, 3]]
    options = {"lam": 0.1, "standardize": False}
    boot = jl.bootstrap(design, response, indices=rows, solver=solver, **options)
    assert_allclose(boot.samples, [jl.lasso(design[r], response[r], **options).coef for r in rows], atol=2e-4)


def test_duplicate_column(lasso, check):
    fit = lasso(np.c_[X, X[:, 0]], y, 0.1)
    check(fit, (0.338961, 1.106494, 0, 0.338961), FIT_A[1])
    assert fit.copies == ((0, 3),) and "x0 = x3" in repr(fit)
    check(lasso(np.c_[X, X[:, 0]], y, 0.1, l1_ratio=0.5), (0.350216, 1.086907, 0, 0.350216), -0.043028)


def test_copies_up_to_sign_and_scale(lasso, check):
    design = np.c_[X, 32 - 1.8 * X[:, 0]]
    fit = lasso(design, y, 0.1, standardize=True)
    check(fit, (0.662125 / 2, 1.095458, 0.016667, -0.662125 / 3.6))
    assert fit.copies == ((0, 3),)
    # Where the penalty or a bound tells them apart, they are not copies.
    for options in ({"standardize": False}, {"penalty_factor": [1, 1, 1, 2]}, {"bounds": (0, None)}):
        fit = lasso(design, y, 0.1, **{"standardize": True} | options)
        assert fit.copies == () and fit.coef[0] * fit.coef[3] == 0


def test_ties_and_rank_deficiency(lasso, lasso_path, check):
    check(lasso(np.c_[u, v], u + v, 0.25), (0.75, 0.75))
    assert lasso_path(np.c_[u, v], u + v).lambdas[0] == pytest.approx(1)
    check(lasso(np.eye(3)[[0, 0, 1, 1, 2, 2]], [1, 3, 4, 6, 10, 12], 0.1), (-2.7, 0, 5.7), 5)


@pytest.mark.parametrize("constant", [5.0, 0.0])
def test_constant_column(constant, lasso, lasso_path, check):
    design = np.c_[X, np.full(8, constant)]
    check(lasso(design, y, 0.1), (*FIT_A[0], 0), FIT_A[1])
    check(lasso(design, y, 0.1, standardize=True), (*FIT_S[0], 0), FIT_S[1])
    assert_allclose(lasso_path(design, y).lambdas, lasso_path(X, y).lambdas)


def test_constant_column_without_an_intercept(lasso, check):
    design = np.c_[X, np.full(8, 5.0)]
    check(lasso(design, y, 0.1, standardize=True, fit_intercept=False), (*FIT_S[0], FIT_S[1] / 5), 0)
    check(lasso(np.full((4, 1), 2.0), [3, 3, 3, 3], 0.4, fit_intercept=False), [1.4], 0)


def test_constant_up_to_rounding_or_merely_small(lasso, check):
    design = np.c_[X, np.repeat([0.3, 0.1 + 0.2], 4)]
    check(lasso(design, y, 0.01, standardize=True), (0.653550, 1.146884, 0.226667, 0))
    for c in (1e-12, 1e-130, 1e130):
        check(lasso(X * [c, 1, 1], y, 0.1, standardize=True), *FIT_S, units=np.array([1 / c, 1, 1]))


@pytest.mark.parametrize(
    ("design", "response", "level"), [(X, np.full(8, 0.7), 0.7), (np.c_[u, v], u * v, 0)]
)
def test_nothing_to_explain(design, response, level, lasso, lasso_path, check):
    path = lasso_path(design, response)
    assert np.isfinite(path.lambdas).all() and (path.lambdas > 0).all()
    chosen = jl.cross_validate(design, response, folds=2).fit_1se
    for fit in (
        lasso(design, response, 0.1),
        lasso(design, response, 0),
        lasso(design, response, t=1),
        chosen,
        *path,
    ):
        check(fit, np.zeros(design.shape[1]), level)


def test_smallest_shapes(lasso, check):
    check(lasso([[3, 4]], [5], 0.1), (0, 0), 5)
    check(lasso([[0], [2]], [1, 5], 0.5), [1.5], 1.5)
    with pytest.raises(ValueError, match="0 rows and 3 columns"):
        lasso(X[:0], y[:0], 0.1)
    with pytest.raises(ValueError, match="8 rows and 0 columns"):
        lasso(X[:, :0], y, 0.1)


def test_timestamp_column(lasso, check):
    shifted = X + np.array([1.7e9, 0, 0])
    fit = lasso(shifted, y, 0.1)
    check(fit, FIT_A[0])
    assert_allclose(fit.predict(shifted), lasso(X, y, 0.1).predict(X), atol=1e-6)
    assert_allclose(fit.predict(shifted)[:2], [2.861039, 2.432468], atol=2e-4)
    check(lasso(X + np.array([1e14, 0, 0]), y + 1e14, 0.1, weights=np.full(8, 0.3)), FIT_A[0])


def test_float32_input(lasso, check):
    design = (X + np.array([1e4, 0, 0])).astype("f4")
    check(lasso(design, y.astype("f4"), 0.1), FIT_A[0])
    check(lasso(design, y, 0.1, standardize=True), FIT_S[0])
    assert_allclose(
        lasso(design, y, 0.1, tol=1e-12).coef, jl.lasso(X, y, 0.1, standardize=False).coef, atol=1e-10
    )


def test_tf32_would_show(lasso, solver):
    s = (1 + 2**-12) * u
    design, response = np.tile(np.c_[s, v], (64, 1)).astype("f4"), np.tile(3 * s + v, 64).astype("f4")
    assert_allclose(lasso(design, response, 0.01).coef, [2.990005, 0.99], atol=1e-5)
    rows = np.tile(np.arange(256), (4, 1))
    boot = jl.bootstrap(design, response, lam=0.01, indices=rows, standardize=False, solver=solver)
    assert_allclose(boot.samples, [[2.990005, 0.99]] * 4, atol=1e-5)


def test_zero_weight(lasso, lasso_path, check):
    data = np.r_[X, [[1e6, -1e6, 1e6]]], np.r_[y, 1e9]
    options = {"weights": [1] * 8 + [0], "standardize": True}
    check(lasso(*data, 0.1, **options), *FIT_S)
    assert_array_equal(lasso_path(*data, **options).lambdas, lasso_path(X, y, standardize=True).lambdas)


def test_weights_as_repeats(lasso, lasso_path, check):
    w = np.array([3, 1, 1, 2, 1, 1, 1, 4])
    for design, response, weights in ((X, y, w), (X, y, 1000 * w), (X.repeat(w, 0), y.repeat(w), None)):
        check(lasso(design, response, 0.1, weights=weights), (0.747528, 1.082263, 0), -0.382492)
        grid = lasso_path(design, response, weights=weights).lambdas
        assert_allclose(grid, np.geomspace(10.959184, 10.959184e-3, 100), rtol=1e-7)


def test_unsorted_penalties(lasso_path, check, solver):
    lambdas = np.array([0.1, 20, 1, 0.1])
    path = lasso_path(X, y, lambdas)
    for fit, expected in zip(
        path, [FIT_A, ((0, 0, 0), 8), ((0.584416, 1.012987, 0), 0.811688), FIT_A], strict=True
    ):
        check(fit, *expected)
    assert lambdas.tolist() == path.lambdas.tolist() == [0.1, 20, 1, 0.1]
    mixed, falling = (jl.bootstrap(X, y, grid, 10, solver=solver) for grid in (lambdas, [20, 1, 0.1]))
    assert_allclose(mixed.se, falling.se[[2, 0, 1, 2]], atol=1e-9)


def test_pure_ridge(lasso, lasso_path, check):
    check(lasso(X, y, 1, l1_ratio=0), (0.716296, 0.918998, 0.020270), 0.631041)
    assert lasso_path(X, y, l1_ratio=0).lambdas[0] == pytest.approx(8875)


def test_unpenalised_column(lasso, lasso_path, check):
    top = lasso_path(X, y, penalty_factor=[0, 1, 1]).lambdas[0]
    assert top == pytest.approx(1.791667, abs=1e-6)
    check(lasso(X, y, top * (1 + 1e-4), penalty_factor=[0, 1, 1]), (1.619048, 0, 0), 0.714286)
    assert_allclose(lasso(X, y, top, penalty_factor=[0, 1, 1]).coef, (1.619048, 0, 0), atol=2e-4)
    check(lasso(X, y, 0.99 * top, penalty_factor=[0, 1, 1]), (1.609740, 0.011169, 0))
    for fit in lasso_path(X, y, penalty_factor=[0, 0, 0]):
        assert 0 < fit.lam < np.inf
        check(fit, *LEAST_SQUARES)


def test_sign_constraint(lasso_path):
    path = lasso_path(X, 4 * X[:, 2] - X[:, 0], bounds=(0, np.inf))
    assert path.lambdas[0] == pytest.approx(0.875)
    assert path.df[0] == 0 and path.coef[1, 2] > 0 and path.coef.min() == 0


def test_rare_dummy_lost_in_a_resample(lasso, check, solver):
    d, rows = np.eye(8)[7], [0, 1, 2, 3, 4, 5, 6, 6]
    design, response, lost = np.c_[X[:, :2], d], y + 10 * d, (0.707102, 1.088738, 0)
    check(lasso(design, response, 0.1, standardize=True), (0.758939, 1.033619, 9.461380))
    check(lasso(design[rows], response[rows], 0.1, standardize=True), lost)
    check(lasso(design, response, 0.1, standardize=True, weights=np.bincount(rows, minlength=8)), lost)

    indices = np.r_[[rows], np.random.default_rng(0).integers(8, size=(299, 8))]
    boot = jl.bootstrap(design, response, lam=0.1, indices=indices, solver=solver)
    missing = (indices != 7).all(axis=1)
    assert_allclose(boot.samples[0], lost, atol=2e-4)
    assert np.isfinite(boot.se).all() and not boot.samples[missing, 2].any()
    assert boot.lost[2] == missing.sum() and f"x2 in {missing.sum()}" in repr(boot)


def test_integer_and_boolean_input(lasso, check):
    check(lasso((15 * X).astype("i1"), y.astype(int), 1.5), FIT_A[0], units=1 / 15)
    check(lasso(np.greater(X, [4, 3, 0]), y, 0.1), (4.08, 3.36, 0.44), 3.64)
    exact = lasso(15 * X, y, 1.5, fit_intercept=False)
    check(lasso((15 * X).astype("i1"), y.astype("u1"), 1.5, fit_intercept=False), exact.coef, 0)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda a: a.repeat(2, -1)[..., ::2], read_only]
)
def test_inputs_are_left_alone(layout):
    def run(X, y, weights, offset, lambdas, factor):
        options = {
            "weights": weights,
            "offset": offset,
            "penalty_factor": factor,
            "bounds": (-factor, factor),
        }
        path = jl.lasso_path(X, y, lambdas, **options)
        assert not np.shares_memory(path.lambdas, lambdas)
        return np.r_[
            [jl.lasso(X, y, 0.1, **options).coef],
            path.coef,
            jl.bootstrap(X, y, lambdas, 10, **options).se,
            [jl.cross_validate(X, y, lambdas, 4, **options).mean],
        ]

    originals = X, y, np.arange(1.0, 9), y / 7, np.array([0.1, 20, 1]), np.array([1, 2, 0.5])
    arrays = [layout(array.copy()) for array in originals]
    assert_allclose(run(*arrays), run(*(array.copy() for array in originals)), atol=1e-10)
    assert [array.tobytes() for array in arrays] == [array.tobytes() for array in originals]


def test_column_shaped_y(lasso, check):
    fit = lasso(X, y[:, None], 0.1)
    check(fit, *FIT_A)
    assert fit.coef.shape == (3,) and fit.predict(X).shape == (8,)
    assert_allclose(lasso(X, np.c_[y, -y], 0.1).coef, np.c_[fit.coef, -fit.coef], atol=1e-9)
