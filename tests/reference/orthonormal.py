"""The closed form on designs with X'X = nI."""

import numpy as np


def orthonormal_design(n, p, rng):
    """Centred columns with unit variance and no correlation."""
    X = rng.standard_normal((n, p))
    return np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(n)


def closed_form(X, y, lam, l1_ratio=1.0):
    ols = X.T @ y / len(y)
    return np.sign(ols) * np.maximum(np.abs(ols) - lam * l1_ratio, 0) / (1 + lam * (1 - l1_ratio))


def largest_kept(X, y, k):
    ols = X.T @ y / len(y)
    return ols * (np.argsort(np.argsort(-np.abs(ols))) < k)
