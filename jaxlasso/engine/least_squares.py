"""The size of the least-squares fit, which turns the bound t into the fraction s."""

from functools import cached_property

import jax
import numpy as np

from jaxlasso.engine.standardize import Problems
from jaxlasso.engine.storage import Moments, Storage


class LeastSquaresSize:
    """`t_OLS` of a batch's first member, computed when first called. NaN if OLS is not unique.

    It keeps the standardised problem rather than the caller's arrays, which may change later.
    """

    def __init__(self, problems: Problems) -> None:
        n, storage = len(problems.model.X), problems.storage
        self.used = ~problems.empty[0]
        self.storage: Storage | None = None
        if self.used.sum() <= n - problems.model.settings.fit_intercept:
            self.storage = jax.tree.map(np.asarray, storage)
        self.origin, self.unit, self.scale = problems.origin, problems.unit[0], problems.scale[0]

    def __call__(self) -> float:
        return self.size

    @cached_property
    def size(self) -> float:
        storage, used = self.storage, self.used
        if storage is None:
            return np.nan
        xx = storage.xx[0] if isinstance(storage, Moments) else storage.Z[0].T @ storage.Z[0]
        values, vectors = np.linalg.eigh(xx[np.ix_(used, used)])
        if used.any() and values[0] <= 16 * np.finfo(float).eps * values[-1]:
            return np.nan
        coef = self.origin[used] + self.unit[used] * (vectors @ (storage.xy[0, used] @ vectors / values))
        return float(np.abs(coef) @ self.scale[used])
