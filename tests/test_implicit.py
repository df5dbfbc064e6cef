"""`core.lasso`: its answers, and its derivatives against finite differences.

Compilation dominates, so the tests share one program for each shape.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import jaxlasso as jl
from jaxlasso import core
from tests.designs import correlated, degenerate, products_on
from tests.reference.objective import Objective

pytestmark = pytest.mark.usefixtures("x64")

TALL, WIDE = (30, 8), (10, 60)
AS_GIVEN = {"standardize": False, "fit_intercept": False}
quick_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
shapes = pytest.mark.parametrize("shape", [TALL, WIDE], ids=["tall", "wide"])


@quick_jit
def with_jacobians(*arguments):
    coef, pull_back = jax.vjp(core.lasso, *arguments)
    return coef, jax.vmap(pull_back)(jnp.eye(len(coef)))


def solve(X, y, lam, factor=1.0):
    """The coefficients, and their Jacobians in each argument."""
    arguments = (np.asarray(array, float) for array in (X, y, lam, factor * np.ones(X.shape[1])))
    return jax.tree.map(np.asarray, with_jacobians(*arguments))


def lam_max(X, y):
    return np.abs(X.T @ y).max() / len(y)


@shapes
@pytest.mark.parametrize("rho", [0.5, 0.9999])
def test_same_numbers_as_the_path(shape, rho, rng):
    X, y = correlated(*shape, rng, rho)
    X[:, -1] = -X[:, 0]
    factor = np.r_[0.5, 0, rng.uniform(0.5, 2, shape[1] - 3), 0.5]
    lambdas = lam_max(X, y) * np.array([3, 0.3, 1e-2, 1e-4])
    path = jl.lasso_path(X, y, lambdas=lambdas, penalty_factor=factor, **AS_GIVEN)
    coef = np.array([solve(X, y, lam, factor)[0] for lam in lambdas])
    assert_allclose(coef, path.coef, atol=1e-8)
    assert_array_equal(coef == 0, path.coef == 0)


@shapes
def test_optimal_on_degenerate_designs(shape, rng):
    for _ in range(25):
        X, y = degenerate(*shape, rng)
        factor = rng.choice([0, 0.5, 1, 1, 1, 1, 1, 2], shape[1])
        objective = Objective(X, y, penalty_factor=factor, **AS_GIVEN)
        for lam in lam_max(X, y) * np.array([1, 0.3, 1e-3, 1e-10, 0]):
            assert objective.violation(solve(X, y, lam, factor)[0], lam) < 1e-12


@shapes
def test_derivatives_match_finite_differences(shape, rng):
    X, y = correlated(*shape, rng)
    arguments = [X, y, 0.05 * lam_max(X, y), rng.uniform(0.5, 2, shape[1])]
    coef, jacobians = solve(*arguments)
    assert 1 < np.count_nonzero(coef) < shape[1]
    for i, jacobian in enumerate(jacobians):
        change = 1e-6 * rng.standard_normal(np.shape(arguments[i]))
        up, down = (
            solve(*arguments[:i], arguments[i] + h, *arguments[i + 1 :])[0] for h in (change, -change)
        )
        assert_allclose(np.tensordot(jacobian, change, change.ndim), (up - down) / 2, atol=1e-13)


@shapes
def test_copies_share_coefficients_and_derivatives(shape, rng):
    X, y = correlated(*shape, rng)
    lam = 0.05 * lam_max(X, y)
    X[:, -2:] = 0
    alone, (_, by_y, by_lam, _) = solve(X, y, lam)
    j = np.abs(alone).argmax()
    X[:, -2], X[:, -1] = X[:, j], -X[:, j]
    shared, jacobians = solve(X, y, lam)
    for found, whole in zip((shared, *jacobians[1:3]), (alone, by_y, by_lam), strict=True):
        assert_allclose(found[[j, -2, -1]], np.multiply.outer([1, 1, -1], whole[j]) / 3, atol=1e-12)


@shapes
@pytest.mark.parametrize("ratio", [1, 1.5, 1e30])
def test_zero_from_lam_max_on(shape, ratio, rng):
    X, y = correlated(*shape, rng)
    assert not any(part.any() for part in jax.tree.leaves(solve(X, y, ratio * lam_max(X, y))))


@pytest.mark.parametrize("truth", [np.arange(1.0, 9), np.eye(8)[0], np.zeros(8)], ids=["full", "one", "none"])
def test_no_penalty_is_least_squares_even_where_a_coefficient_is_zero(truth, rng):
    X, _ = correlated(*TALL, rng)
    coef, jacobians = solve(X, X @ truth, 0)
    assert_allclose(coef, truth, atol=1e-13)
    assert_allclose(jacobians[1], np.linalg.pinv(X), atol=1e-13)


def test_least_squares_beyond_the_reach_of_a_gram_matrix(rng):
    X = np.linalg.qr(rng.standard_normal(TALL))[0] * np.geomspace(1, 1e-9, 8)
    X, y = X @ np.linalg.qr(rng.standard_normal((8, 8)))[0], rng.standard_normal(30)
    assert_allclose(solve(X, y, 0)[0], np.linalg.lstsq(X, y)[0], rtol=1e-5)


@pytest.mark.parametrize("noise", [0, 1])
def test_no_penalty_on_a_wide_design_is_the_perfect_fit_of_least_norm(noise, rng):
    X, _ = correlated(*WIDE, rng)
    y = X[:, :2] @ [1, -2] + noise * rng.standard_normal(10)
    parts = linprog(np.ones(120), A_eq=np.hstack([X, -X]), b_eq=y).x
    assert_allclose(solve(X, y, 0)[0], parts[:60] - parts[60:], atol=1e-11)


def test_units_do_not_matter(rng):
    X, y = correlated(*TALL, rng)
    units = 10.0 ** rng.integers(-30, 30, 8)
    assert_allclose(solve(X * units, 1e-90 * y, 1e-91, units)[0] * units, 1e-90 * solve(X, y, 0.1)[0])


def test_an_infinite_factor_leaves_a_column_out(rng):
    X, y = correlated(*TALL, rng)
    found = solve(X, y, 0.01, np.r_[np.inf, np.ones(7)])
    expected = solve(X * (np.arange(8) > 0), y, 0.01)
    jax.tree.map(assert_array_equal, found, expected)
    assert np.isfinite(found[1][2]).all()


@pytest.mark.parametrize("place, value", [(0, np.nan), (1, np.inf), (2, -0.1), (2, np.nan), (3, -1.0)])
def test_bad_values_give_nan(place, value, rng):
    arguments = [*correlated(*TALL, rng), np.array(0.1), np.ones(8)]
    arguments[place].flat[0] = value
    coef, (_, _, by_lam, _) = solve(*arguments)
    assert np.isnan(coef).all() and np.isnan(by_lam).all()


@pytest.mark.parametrize("y, lam, factor", [((3, 1), (), ()), (4, (), ()), (3, 2, ()), (3, (), 3)])
def test_bad_shapes_are_named(y, lam, factor):
    with pytest.raises(ValueError, match=r"the shapes are \(3, 2\)"):
        core.lasso(np.ones((3, 2)), np.ones(y), np.ones(lam), np.ones(factor))


def test_second_derivatives_in_float32_under_vmap(rng):
    X, y = correlated(*TALL, rng, rho=0.9)
    change, lambdas = rng.standard_normal(TALL), lam_max(X, y) * np.array([2, 0.1, 1e-3, 0])

    def total(h, lam):
        coef = core.lasso(X.astype("f4") + h * change.astype("f4"), y.astype("f4"), lam)
        return coef.sum(), coef

    def slope(h, lam):
        return np.sum(solve(X + h * change, y, lam)[1][0] * change)

    batch = jax.vmap(jax.hessian(total, has_aux=True), (None, 0))
    curvature, coef = quick_jit(batch)(np.float32(0), lambdas)
    exact = np.array([solve(X, y, lam)[0] for lam in lambdas])
    assert coef.dtype == curvature.dtype == np.float32
    assert_allclose(coef, exact, atol=1e-5)
    assert_array_equal(coef == 0, exact == 0)
    assert_allclose(curvature, [(slope(1e-6, lam) - slope(-1e-6, lam)) / 2e-6 for lam in lambdas], rtol=1e-3)


def test_a_wide_program_has_no_square_matrix_and_no_tf32():
    X, y = jax.ShapeDtypeStruct((10, 5003), "f4"), jax.ShapeDtypeStruct((10,), "f4")
    gradient = jax.jit(jax.grad(lambda X, y: core.lasso(X, y, 0.1).sum()))
    program, products = gradient.lower(X, y).as_text(), products_on("cuda", gradient, X, y)
    assert "10x5003" in program and "5003x5003" not in program
    assert products and all("HIGHEST" in line for line in products)
