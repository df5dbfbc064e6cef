"""The kernels refuse shapes that mean nothing, while they are traced, and take any labels for groups."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxlasso import core, penalties
from jaxlasso.optax import Constraint, fista, prox, proximal_gradient

N, P = 6, 4
X, y, ones, LAMBDAS = np.ones((N, P)), np.ones(N), np.ones(P), np.ones(1)
FIT, GRAM, L1 = core.Dense(X, core.Squared(y)), core.Gram(np.eye(P), ones, 9.0), core.ElasticNet()
ROWS = np.arange(N)
SPARSE = core.Sparse(ROWS, ROWS % P, y, 1, ones, ones, core.Squared(y, y))

ENTRIES = {
    "ista": core.ista,
    "fista": core.fista,
    "ista_history": lambda *problem: core.ista_history(*problem, n_steps=1),
    "fista_history": lambda *problem: core.fista_history(*problem, n_steps=1),
    "newton": lambda fit, penalty, start: core.newton(fit, penalty, LAMBDAS, start),
    "duality_gap": core.duality_gap,
    "certify": lambda *problem: core.certify(*problem, y, 1e-6),
}
BAD_FITS = [
    (core.Dense(X, core.Squared(y[:, None])), r"y has shape \(6, 1\), but needs \(6,\).*ravel"),
    (core.Dense(X, core.Squared(np.ones((N, 2)))), r"y has shape \(6, 2\).*y\.T"),
    (core.Dense(X, core.Squared(y[:1])), r"y has shape \(1,\)"),
    (core.Dense(X, core.Squared(y, y[:, None])), r"weights has shape \(6, 1\)"),
    (core.Dense(X.T, core.Squared(y)), r"y has shape \(6,\), but needs \(4,\)"),
    (core.Dense(y, core.Squared(y)), "X has shape"),
    (core.Dense(X[:0], core.Squared(y[:0])), "X has shape"),
    (core.Dense(X, core.RowLoss(core.logistic, y[:, None])), "RowLoss's y"),
    (core.Dense(X, core.RowLoss(core.poisson, y, 1.0, y[:, None])), "RowLoss's offset"),
    (core.Dense(X, core.RowLoss(core.multinomial, y)), "indicators"),
    (core.Dense(X, core.RowLoss(lambda y, eta: (y - eta[:, None]) ** 2, y)), "terms returns"),
    (core.Dense(X, core.Cox(y, y[:, None], y, ROWS, ROWS, ROWS, y, None, 0.0)), "Cox's offset"),
    (core.Dense(X, core.Cox(y, y, y, ROWS[1:], ROWS, ROWS, y, None, 0.0)), "Cox's order"),
    (core.Gram(np.eye(P), ones[:, None], 1.0), "Gram's xx"),
    (core.Gram(np.eye(P), ones, y), "Gram's yy"),
    (SPARSE._replace(rows=ROWS[:1]), "Sparse's rows"),
    (SPARSE._replace(factor=ones[:, None]), "Sparse's factor"),
    (SPARSE._replace(loss=core.Squared(y)), "weights"),
]
BAD_PENALTIES = [
    (core.ElasticNet(ones[:, None]), r"l1 has shape \(4, 1\)"),
    (core.ElasticNet(upper=y), r"upper has shape \(6,\)"),
    (core.Groups(np.arange(2)), "labels has shape"),
    (core.Groups(np.arange(P)[:, None]), "labels has shape"),
    (core.Groups(np.arange(P) // 2, np.ones(2)), "not each group"),
    (core.Groups(np.arange(P) // 2, np.arange(P)), "varies within the group 0"),
    (core.Elementwise(penalties.MCP(), ones[:, None]), "lam has shape"),
]


@pytest.mark.parametrize("fit, message", BAD_FITS)
def test_fits(fit, message):
    for entry in ENTRIES.values():
        with pytest.raises(ValueError, match=message):
            entry(fit, L1, ones)


@pytest.mark.parametrize("penalty, message", BAD_PENALTIES)
def test_penalties(penalty, message):
    for entry in (*ENTRIES.values(), lambda *_: penalty.prox(ones, 1.0), lambda *_: penalty.value(ones)):
        with pytest.raises(ValueError, match=message):
            entry(FIT, penalty, ones)


@pytest.mark.parametrize("entry", ENTRIES)
def test_starts(entry):
    with pytest.raises(ValueError, match=r"has shape \(1, 4\), but needs \(4,\)"):
        ENTRIES[entry](FIT, L1, ones[None])


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: core.Gram.of(X, y[:, None]), "y has shape"),
        (lambda: core.Squared(y[:, None]).value(y), "y has shape"),
        (lambda: core.homotopy(GRAM, L1, 0.1), "lambdas has shape"),
        (lambda: core.newton(GRAM, L1, np.ones((2, 1))), "lambdas has shape"),
        (lambda: core.homotopy(GRAM, L1, LAMBDAS, ones[:1]), "start has shape"),
        (lambda: core.homotopy(GRAM, L1, LAMBDAS, ones, ones), "start_lam has shape"),
        (lambda: core.homotopy(FIT, L1, LAMBDAS), "needs a Gram"),
        (lambda: core.knots(GRAM._replace(xy=np.ones((2, P))), L1), "vmap"),
        (lambda: core.knots(GRAM, core.ElasticNet(ones[:, None])), "l1 has shape"),
        (lambda: core.fista(FIT, L1, step=ones), "step has shape"),
        (lambda: core.newton(FIT, L1, LAMBDAS, tol=ones), "tol has shape"),
        (lambda: core.newton(FIT, L1, LAMBDAS, slots=5), "from 1 to 4"),
        (lambda: core.certify(FIT, L1, ones, y[:, None], 1e-6), "image has shape"),
    ],
)
def test_other_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("method", [prox, proximal_gradient, fista])
@pytest.mark.parametrize(
    "rate, penalty, grads, message",
    [
        (0.1, core.ElasticNet(ones), ones[:, None], "l1 has shape"),
        (0.1, core.Groups(np.arange(P)), ones[:, None], "labels has shape"),
        (0.1, Constraint(jnp.sum), ones[:, None], "prox returns"),
        (0.1, L1, ones, r"params\['w'\] has shape \(4,\)"),
        (ones[:, None], L1, ones[:, None], "learning_rate has shape"),
    ],
)
def test_optax(method, rate, penalty, grads, message):
    optimiser, params = method(rate, penalty), {"w": ones[:, None]}
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(optimiser.update, {"w": grads}, jax.eval_shape(optimiser.init, params), params)


Z, SHRUNK = np.array([3.0, 0.3, 4.0, 0.4]), [2.4, 0, 3.2, 0]  # the norms 5 and 0.5, each less 1


@pytest.mark.parametrize(
    "labels", [[10, 20, 10, 20], [-1, 3, -1, 3], [2**32, 0, 2**32, 0], [0.5, 0.25, 0.5, 0.25], list("abab")]
)
def test_labels_of_any_values(labels):
    for penalty in (core.Groups(labels), core.Groups(np.array(labels))):
        assert_allclose(core.fista(GRAM._replace(xy=Z, yy=30.0), penalty).coef, SHRUNK, atol=1e-6)
        assert_allclose(penalty.prox(Z, 1.0), SHRUNK, atol=1e-6)
        assert_allclose(penalty.value(Z), 5.5)


def test_traced_labels():
    shrink = jax.jit(jax.vmap(lambda *fields: core.Groups(*fields).prox(Z, 1.0)))
    found = shrink(np.array([[10, -20, 10, -20]] * 2), np.array([ones, [1, 1, 2, 1]]))
    assert_allclose(found[0], SHRUNK, atol=1e-6)
    assert np.isnan(found[1]).any()
