"""The populations that a study draws its data sets from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, as_floats, as_number, check_finite
from jaxlasso.inputs.options import check_choice, check_count
from jaxlasso.runtime.memory import require_room

Noise = Callable[[np.random.Generator, Floats], Floats]

# Tibshirani (1996), section 7.
EXAMPLES: dict[int, dict[str, Any]] = {
    1: {"n": 20, "coef": [3, 1.5, 0, 0, 2, 0, 0, 0], "cov": 0.5, "noise": 3},
    2: {"n": 20, "coef": [0.85] * 8, "cov": 0.5, "noise": 3},
    3: {"n": 20, "coef": [5, 0, 0, 0, 0, 0, 0, 0], "cov": 0.5, "noise": 2},
    4: {"n": 100, "coef": np.repeat([0, 2, 0, 2], 10), "cov": 1 + np.eye(40), "noise": 15},
}


class Design(NamedTuple):
    """`y = X @ coef + noise`, with centred normal rows of covariance `root.T @ root`."""

    n: int
    coef: Floats
    cov: Floats  # as given: ρ or the matrix
    root: Floats
    noise: float | Noise  # a standard deviation, or a function

    def draw(self, seed: int, replications: range) -> tuple[Floats, Floats]:
        """X (R, n, p) and y (R, n). Replication r depends on the seed and r alone."""
        streams = [np.random.default_rng([seed, r]) for r in replications]
        X = np.array([rng.standard_normal((self.n, len(self.coef))) for rng in streams]) @ self.root
        return X, self._responses(streams, X)

    def draw_again(self, seed: int, start: int, X: Floats) -> Floats:
        """A second y for each X of the replications from `start` on."""
        return self._responses([np.random.default_rng([seed, start + r, 1]) for r in range(len(X))], X)

    def _responses(self, streams: list[np.random.Generator], X: Floats) -> Floats:
        noise = [self._noise(rng, rows) for rng, rows in zip(streams, X, strict=True)]
        for values in noise:
            if values.shape != (self.n,):
                raise ValueError(
                    f"noise gave shape {values.shape}. It must give one value per row: ({self.n},)."
                )
            check_finite("noise", values)
        return X @ self.coef + noise

    def _noise(self, rng: np.random.Generator, X: Floats) -> Floats:
        noise = self.noise(rng, X) if callable(self.noise) else self.noise * rng.standard_normal(len(X))
        return as_floats("noise", noise)


def check_design(example: int | None, **given: Any) -> Design:
    """An example, with whatever is `given` in place of its own n, coef, cov and noise."""
    check_choice("example", example, [*EXAMPLES, None])
    parts = {"cov": 0.0, "noise": 1.0} if example is None else EXAMPLES[example]
    parts = parts | {name: value for name, value in given.items() if value is not None}
    if not {"n", "coef"} <= parts.keys():
        raise TypeError("Give one of Tibshirani's examples, 1 to 4, or a design of your own: n and coef.")
    check_count("n", parts["n"], least=4)
    coef, noise = as_floats("coef", parts["coef"]).copy(), parts["noise"]
    if coef.ndim != 1 or not coef.size:
        raise ValueError(f"coef has shape {coef.shape}. Give a flat list, with one value for each column.")
    check_finite("coef", coef)
    if not callable(noise) and not 0 < as_number("noise", noise) < np.inf:
        raise ValueError(f"noise is {noise}. Give a positive standard deviation, or a function of (rng, X).")
    n, p = int(parts["n"]), len(coef)
    require_room(16 * p * (n + p), f"A design of {n} rows and {p} columns", "Choose a smaller one.")
    cov = as_floats("cov", parts["cov"])
    return Design(n, coef, cov, covariance_root(cov, p), noise)


def covariance_root(cov: Floats, p: int) -> Floats:
    if cov.ndim == 0 and abs(cov) < 1:
        cov = cov ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    if cov.shape != (p, p):
        raise ValueError(
            f"cov must be a {p} × {p} matrix, to match coef, or a number ρ between -1 and 1 for ρ^|i-j|. "
            f"It {f'has shape {cov.shape}' if cov.ndim else f'is {cov}'}."
        )
    check_finite("cov", cov)
    if not np.allclose(cov, cov.T, atol=0) or np.linalg.eigvalsh(cov)[0] <= 1e-14 * np.abs(cov).max():
        raise ValueError(
            "cov must be symmetric and positive definite. Check it, or add a little to its diagonal."
        )
    return np.linalg.cholesky(cov).T.astype(float)
