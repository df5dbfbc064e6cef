"""A model as the Gibbs sampler takes it, free of units, and the way back for its draws."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import qr

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core.gibbs import Regression
from jaxlasso.engine import Batch, Problems

LEAST_RSS = 1e-28  # for y of length one: rounding error, which keeps σ² from zero when the fit is exact


@dataclass(frozen=True)
class Reduction:
    """The columns are scaled so that the prior expects a signal 1 / λ² times the noise in variance."""

    data: Regression
    columns: Ints  # of X, in the order of `data`; the others are constant
    coef_unit: Floats  # the user's coefficients are these times the sampler's
    rate_unit: float
    flat: Bools  # (p,): constant columns without a penalty, which stand in for the intercept
    whole: Problems

    @classmethod
    def of(cls, batch: Batch) -> Reduction:
        flat = (batch.scale == 0) & ~batch.empty
        if flat.any():
            batch = Batch(batch.model.with_settings(fit_intercept=True), in_numpy=True)
        whole, n, columns = batch.whole, len(batch.model.y), np.flatnonzero(~batch.empty)
        y = batch.y
        if not y.any():
            raise ValueError(
                "y, less any offset, is constant, so the noise variance has no posterior. "
                "Pass a response that varies, on at least two rows."
            )
        if not len(columns):
            raise ValueError(
                "Every column of X is constant, so there is nothing to fit. Add one that varies."
            )

        lengths = whole.x_length[0, columns] / batch.scale[columns]
        rate_unit = float(np.sqrt(2) * np.hypot.reduce(lengths))
        lengths *= np.sqrt(n) / rate_unit
        triangle, rotated, rss, order = rotate(batch.Z[:, columns], lengths, y)
        df = n - float(whole.model.settings.fit_intercept)
        data = Regression(triangle, rotated, np.asarray(rss + LEAST_RSS), np.asarray(df))  # type: ignore[arg-type]
        return cls(data, columns[order], (whole.unit[0, columns] * lengths)[order], rate_unit, flat, whole)

    def in_user_units(
        self, coef: Floats, sigma2: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Draws of all p coefficients, the intercept and σ². This overwrites `coef`."""
        whole, model = self.whole, self.whole.model
        n, p = model.X.shape
        coef *= self.coef_unit
        samples = np.zeros((len(coef), p))
        samples[:, self.columns] = coef
        error = whole.y_length[0] * np.sqrt(sigma2) * rng.normal(size=len(coef))
        intercept = whole.y_mean[0] - samples @ whole.x_mean[0] + model.settings.fit_intercept * error
        if self.flat.any():
            samples[:, self.flat] = intercept[:, None] / (self.flat.sum() * whole.x_mean[0, self.flat])
            intercept = np.zeros(len(coef))
        return samples, intercept, n * whole.y_length[0] ** 2 * sigma2


def rotate(Z: Floats, lengths: Floats, y: Floats) -> tuple[Floats, Floats, float, Ints]:
    """R, Q'y, what Q leaves of y's squares, and the columns' order, in `Z * lengths = QR`. Overwrites Z.

    Pivoting puts the rows in order of size, which keeps the sampler's factorisations accurate. Ties
    and signs are settled here and not by rounding, so that a seed gives the same draws in any units.
    """
    tilt = np.linspace(1, 0.99, len(lengths))
    Z *= lengths * tilt
    basis, triangle, order = qr(Z, overwrite_a=True, mode="economic", pivoting=True)
    rotated, signs = y @ basis, np.copysign(1, triangle.diagonal())
    return signs[:, None] * triangle / tilt[order], signs * rotated, np.sum((y - basis @ rotated) ** 2), order
