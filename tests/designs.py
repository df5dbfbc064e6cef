"""Inputs that several test files share."""

import numpy as np

X = np.array([[1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 4, 3, 7, 5, 8, 6], [0, 1, 0, 1, 1, 0, 0, 1]], float).T
y = np.array([2, 3, 7, 6, 11, 9, 14, 12.0])


def correlated(n, p, rng, rho=0.5, nonzeros=4):
    """Columns with a common factor, in mixed units and away from zero."""
    Z = np.sqrt(1 - rho) * rng.standard_normal((n, p)) + np.sqrt(rho) * rng.standard_normal((n, 1))
    signal = Z[:, :nonzeros] @ rng.choice([-2.0, -1.0, 1.0, 2.0], nonzeros)
    return Z * rng.uniform(0.5, 3, p) + rng.uniform(-1, 1, p), 1 + signal + rng.standard_normal(n)


def degenerate(n, p, rng):
    """Small integers, so that ties abound, with copies, sums, constants and a full set of dummies."""
    X = rng.integers(-1, 2, (n, p)).astype(float)
    if rng.random() < 0.5:
        X[:, :3] = np.eye(3)[rng.integers(3, size=n)]
    for j in rng.choice(p, p // 2):
        a, b = X[:, rng.choice(p, 2)].T
        X[:, j] = [a, -a, 2 * a + 1, a + b, (a - b) / 2, np.full(n, rng.integers(2))][rng.integers(6)]
    return X, X @ rng.integers(-1, 2, p) + rng.integers(2) * rng.integers(-1, 2, n)


def random_options(n, p, rng):
    """Each model option, half of the time."""
    lower = rng.choice([-np.inf, -np.inf, -0.4, 0, 0.1], p)
    options = {
        "l1_ratio": rng.choice([0, 0.3, 0.9]),
        "penalty_factor": rng.choice([0, 0.5, 1, 1, 1, 1, 1, 2], p),
        "bounds": (lower, np.maximum(lower, rng.choice([np.inf, np.inf, 0.5, 0, -0.2], p))),
        "weights": np.r_[1, 2, rng.integers(0, 4, n - 2)],
        "offset": rng.integers(-1, 2, n),
        "standardize": False,
        "fit_intercept": False,
    }
    return {name: value for name, value in options.items() if rng.random() < 0.5}


def products_on(platform, jitted, *arguments):
    """The matrix products of a program as that platform would get it."""
    text = jitted.trace(*arguments).lower(lowering_platforms=(platform,)).as_text()
    return [line for line in text.splitlines() if "dot_general" in line]
