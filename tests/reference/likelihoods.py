"""Each family's mean negative log-likelihood, row by row, and optimality by finite differences."""

import numpy as np
from scipy.special import logsumexp


def partial_likelihood(eta, y, w, ties="breslow"):
    """The weighted negative log partial likelihood, less that of a saturated model."""
    total = 0
    for time in np.unique(y[y[:, 1] * w > 0, 0]):
        died, risk = (y[:, 0] == time) & (y[:, 1] * w > 0), w * np.exp(eta)
        for k in range(died.sum()):
            share = k / died.sum() if ties == "efron" else 0
            at_risk = risk[y[:, 0] >= time].sum() - share * risk[died].sum()
            total += w[died].mean() * np.log(at_risk / (w[died].sum() * (1 - share)))
        total -= w[died] @ eta[died]
    return total


def mean_loss(family, eta, y, w, ties="breslow"):
    if family == "cox":
        return partial_likelihood(eta, y, w, ties) / w.sum()
    if family == "multinomial":
        terms = logsumexp(eta, axis=1) - eta[np.arange(len(y)), y]
    elif family == "gaussian":
        terms = ((y - eta) ** 2).reshape(len(y), -1).sum(axis=1) / 2
    else:
        terms = (np.logaddexp(0, eta) if family == "binomial" else np.exp(eta)) - y * eta
    return np.average(terms, weights=w)


def assert_locally_least(objective, point, step=1e-4):
    """No move along an axis, nor along a few other directions, lowers `objective`."""
    others = np.random.default_rng(0).standard_normal((10, len(point))) * (point != 0)
    moves = step * np.r_[np.eye(len(point)), others]
    assert min(objective(point + move) for move in np.r_[moves, -moves]) >= objective(point) - 1e-13
