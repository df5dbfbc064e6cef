"""The kernels by themselves, against closed forms, the quadratic program and their rates."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxlasso import core
from tests.designs import correlated, products_on
from tests.reference import quadratic_program
from tests.reference.objective import Objective
from tests.reference.orthonormal import closed_form, orthonormal_design

pytestmark = pytest.mark.usefixtures("x64")

N, P = 40, 12
AS_GIVEN = {"standardize": False, "fit_intercept": False}


def dense(X, y):
    return core.Dense(X, core.Squared(y, 1 / len(y)))


def by_steps(method, design):
    return lambda X, y, penalty, lam: method(design(X, y), penalty.times(lam), tol=1e-11, max_iter=10**6)


def by_homotopy(X, y, penalty, lam):
    return jax.tree.map(lambda field: field[0], core.homotopy(core.Gram.of(X, y), penalty, lam[None]))


KERNELS = {
    "ista-dense": by_steps(core.ista, dense),
    "ista-gram": by_steps(core.ista, core.Gram.of),
    "fista-dense": by_steps(core.fista, dense),
    "fista-gram": by_steps(core.fista, core.Gram.of),
    "homotopy": by_homotopy,
}
over_lambdas = {name: jax.jit(jax.vmap(f, (None, None, None, 0))) for name, f in KERNELS.items()}


def penalty_of(objective):
    return core.ElasticNet(objective.l1, objective.l2, objective.lower, objective.upper)


def test_soft_threshold_minimises_its_problem(rng):
    z, t, grid = rng.normal(size=50), rng.uniform(size=50), np.linspace(-4, 4, 80_001)[:, None]
    best = grid[((grid - z) ** 2 / 2 + t * np.abs(grid)).argmin(axis=0), 0]
    assert_allclose(core.soft_threshold(z, t), best, atol=1e-4)
    assert_array_equal(core.soft_threshold(z, t) == 0, np.abs(z) <= t)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
def test_closed_form_on_orthonormal_designs(kernel, l1_ratio, rng):
    X = orthonormal_design(N, P, rng)
    y, lambdas = X @ rng.normal(size=P) + rng.normal(size=N), np.array([5, 1, 0.3, 0.0])
    solution = over_lambdas[kernel](X, y, penalty_of(Objective(X, y, l1_ratio, **AS_GIVEN)), lambdas)
    expected = np.array([closed_form(X, y, lam, l1_ratio) for lam in lambdas])
    assert_allclose(solution.coef, expected, atol=1e-10)
    assert_array_equal(solution.coef == 0, expected == 0)
    assert solution.converged.all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.4},
        {"bounds": (-0.3, 0.5)},
        {"bounds": (0, np.inf)},
        {"penalty_factor": np.arange(P) % 3},
    ],
    ids=["lasso", "elastic-net", "box", "positive", "unpenalised"],
)
def test_quadratic_program(kernel, options, rng):
    X, y = correlated(N, P, rng)
    objective, lambdas = Objective(X, y, **options, **AS_GIVEN), np.array([2, 0.5, 0.1, 0.003])
    solution = over_lambdas[kernel](X, y, penalty_of(objective), lambdas)
    assert_allclose(solution.coef, [quadratic_program.solve(objective, lam) for lam in lambdas], atol=1e-7)
    assert solution.converged.all()


def test_one_homotopy_passes_every_penalty_in_any_order(rng):
    X, y = correlated(15, 40, rng, rho=0.9)
    objective, lambdas = Objective(X, y, **AS_GIVEN), rng.permutation(np.geomspace(10, 1e-3, 12))
    solution = core.homotopy(core.Gram.of(X, y), core.ElasticNet(), lambdas)
    assert_allclose(solution.coef, [quadratic_program.solve(objective, lam) for lam in lambdas], atol=1e-6)


def test_homotopy_from_a_warm_start(rng):
    fit, penalty = core.Gram.of(*correlated(N, P, rng)), core.ElasticNet(1.0, 0.0, -0.5, 0.6)
    cold = core.homotopy(fit, penalty, jnp.array([0.4, 0.1, 0.01]))
    warm = core.homotopy(fit, penalty, jnp.array([0.1, 0.01]), cold.coef[0], 0.4)
    assert_allclose(warm.coef, cold.coef[1:], atol=1e-12)
    for start in np.clip(rng.normal(size=(20, P)) * rng.integers(2, size=(20, P)), -0.5, 0.6):
        assert_allclose(
            core.homotopy(fit, penalty, jnp.array([0.1]), start, 0.1).coef, cold.coef[1:2], atol=1e-12
        )


def excess_after_k_steps(method, steps, rng):
    """On a slow problem: the excess objective after each of `steps`, and L ||optimum||²."""
    X, y = correlated(60, 50, rng, rho=0.99, nonzeros=20)
    objective, lam = Objective(X, y, **AS_GIVEN), 0.002
    best, lipschitz = quadratic_program.solve(objective, lam), np.linalg.norm(X, 2) ** 2 / len(y)
    run = jax.vmap(lambda k: method(dense(X, y), core.ElasticNet(lam), tol=0, max_iter=k, step=1 / lipschitz))
    solution = run(steps)
    assert_array_equal(solution.n_iter, steps)
    values = np.array([objective.value(np.asarray(coef), 0, lam) for coef in solution.coef])
    return values - objective.value(best, 0, lam), lipschitz * best @ best


STEPS = np.r_[1:30, 30:3000:30]


def test_ista_meets_its_bound_and_is_too_slow_for_fistas(rng):
    excess, size = excess_after_k_steps(core.ista, STEPS, rng)
    assert (excess <= size / (2 * STEPS)).all()
    assert (np.diff(excess) < 0).all()
    assert (excess > 2 * size / (STEPS + 1) ** 2).any()


def test_fista_without_restart_meets_its_bound(rng):
    excess, size = excess_after_k_steps(lambda *a, **k: core.fista(*a, **k, restart=False), STEPS, rng)
    assert (excess <= 2 * size / (STEPS + 1) ** 2).all()


def test_restart_saves_steps(rng):
    fit = core.Gram.of(*correlated(N, P, rng, rho=0.95))
    plain, restarted = (core.fista(fit, core.ElasticNet(0.01), restart=r) for r in (False, True))
    assert plain.converged and restarted.converged
    assert restarted.n_iter < plain.n_iter / 2


@pytest.mark.parametrize("method", [core.ista, core.fista])
def test_each_member_of_a_batch_finds_its_own_safe_step(method, rng):
    X, y = correlated(N, P, rng)
    factors = np.array([1.0, 30.0, 1e4])
    batch = jax.vmap(lambda c: method(dense(c * X, y), core.ElasticNet(0.1 * c), tol=1e-9))(factors)
    best = quadratic_program.solve(Objective(X, y, **AS_GIVEN), 0.1)
    assert_allclose(batch.coef * factors[:, None], [best] * 3, atol=1e-6)


@pytest.mark.parametrize("design", [dense, core.Gram.of])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"l1_ratio": 0.0}, {"bounds": (-0.3, 0.5)}])
def test_gap_bounds_the_excess_objective_and_vanishes_with_it(design, options, rng):
    X, y = correlated(N, P, rng)
    objective = Objective(X, y, **options, **AS_GIVEN)
    fit, penalty = design(X, y), penalty_of(objective).times(0.2)
    best = np.asarray(by_homotopy(X, y, penalty_of(objective), jnp.array(0.2)).coef)
    for distance in np.geomspace(10, 1e-6, 30):
        coef = np.clip(best + distance * rng.normal(size=P) * rng.integers(2, size=P), *penalty[2:])
        excess = objective.value(coef, 0, 0.2) - objective.value(best, 0, 0.2)
        assert core.duality_gap(fit, penalty, coef) >= excess - 1e-14
    assert core.duality_gap(fit, penalty, best) < 1e-11


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.slow
def test_kernels_follow_the_dtype_and_never_multiply_in_tf32(kernel, rng):
    X, y = (array.astype("f4") for array in correlated(N, P, rng))
    arguments = X, y, core.ElasticNet(), np.float32([0.5, 0.1])
    on_gpu, on_cpu = (products_on(platform, over_lambdas[kernel], *arguments) for platform in ("cuda", "cpu"))
    assert on_gpu and all("HIGHEST" in line for line in on_gpu)
    assert on_cpu and not any("HIGHEST" in line for line in on_cpu)  # it would stop them being vectorised
    solution, exact = over_lambdas[kernel](*arguments), Objective(X, y, **AS_GIVEN)
    assert solution.coef.dtype == np.float32
    assert_allclose(solution.coef, [quadratic_program.solve(exact, lam) for lam in (0.5, 0.1)], atol=2e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_nan_stops_a_kernel_and_is_not_called_converged(kernel, rng):
    X, y = correlated(N, P, rng)
    X[0, 0] = np.nan
    solution = over_lambdas[kernel](X, y, penalty_of(Objective(y[:, None] * np.ones(P), y)), np.ones(4))
    assert not solution.converged.any()
    assert solution.n_iter.max() <= 50
