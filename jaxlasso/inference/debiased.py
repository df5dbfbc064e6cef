"""Confidence intervals and p-values from the debiased lasso."""

from dataclasses import replace
from typing import Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Bools, Floats, check_level
from jaxlasso.engine.backend import engine_settings
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.inputs import Model, check_model
from jaxlasso.engine.members import Members
from jaxlasso.engine.options import DataOptions, check_choice, check_count
from jaxlasso.engine.problems import Draw, Problems
from jaxlasso.engine.solve import Evidence
from jaxlasso.engine.targets import Targets, check_one_target
from jaxlasso.inference.multiplicity import Adjustment, adjust_p_values, multiplier_bootstrap
from jaxlasso.inference.scaled_lasso import PER_DECADE, noise_level, regress, scaled_lasso
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.linear import fit_ols
from jaxlasso.models.smoother import thin_svd
from jaxlasso.results import Debiased, Fit
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.slabs import read


def debiased_lasso(
    X: ArrayLike,
    y: ArrayLike,
    level: float = 0.95,
    *,
    lam: float | None = None,
    node_lam: float | None = None,
    robust: bool = False,
    simultaneous: bool = False,
    adjust: Adjustment = "holm",
    n_resamples: int = 5000,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> Debiased:
    """Confidence intervals and p-values for each coefficient of a linear model, also if p > n.

    The lasso at `lam` is corrected along z_j, the residual of column j's own lasso on the other
    columns, at `node_lam`. Both penalties are chosen by default; with p <= n/2 they are 0, which is
    least squares. `robust` allows for unequal noise variances. With `simultaneous`, all intervals
    hold together. `adjust` names the method behind `p_adjusted`.

    >>> from jaxlasso.datasets import prostate
    >>> (debiased_lasso(*prostate()).p_adjusted < 0.05).nonzero()[0].tolist()
    [0, 4]
    """
    from scipy.special import stdtr, stdtrit

    model = check_model(X, y, options, DataOptions).require_least_squares("debiased_lasso")
    check_level(level)
    check_choice("robust", robust, [True, False])
    check_choice("simultaneous", simultaneous, [True, False])
    check_choice("adjust", adjust, get_args(Adjustment))
    check_count("n_resamples", n_resamples, least=100)
    check_count("seed", seed, least=0)
    if node_lam is not None:
        check_level(node_lam or 0.5, "node_lam", example=0.1)
    batch = Batch(model.with_settings(standardize=True), in_numpy=True)
    Z, n = batch.whole.storage.Z[0], len(model.y)
    fit, directions, evidence = fit_and_directions(model, batch, lam, node_lam)
    warn_unless_converged(model.settings.tol, "auto", fit, evidence)

    length, y_length = batch.whole.x_length[0], batch.whole.y_length[0]
    residual = batch.whole.storage.y[0] * y_length - Z @ (fit.coef * length)
    projected, rank = project(Z, directions, (fit.coef != 0) | (fit.lam == 0))
    if (df := n - rank - model.settings.fit_intercept) < 1:
        raise ValueError(
            f"At lam = {fit.lam:.3g} the lasso uses {rank} columns for {n} rows, which leaves nothing to "
            "estimate the noise from. Give a larger lam, or more rows."
        )
    slope = np.vecdot(projected.T, Z.T)
    known = identified(batch, fit, slope, directions)
    slope = np.where(known, slope, np.inf) * length
    projected *= (residual[:, None] * np.sqrt(n) if robust else np.linalg.norm(residual)) / np.sqrt(df)
    spread = np.linalg.norm(projected, axis=0)
    coef, se = fit.coef + residual @ directions / slope, np.where(known, spread / np.abs(slope), np.inf)

    statistics = coef / np.maximum(se, 1e-200)
    p_value, critical = 2 * stdtr(df, -np.abs(statistics)), stdtrit(df, (1 + level) / 2)
    if simultaneous or adjust == "multiplier":
        influence = projected * known / np.where(spread > 0, spread, 1)
        largest, stepped = multiplier_bootstrap(influence, statistics, df, n_resamples, seed)
        critical = max(np.quantile(largest, level), critical) if simultaneous else critical
    return Debiased(
        fit=fit,
        coef=coef,
        se=se,
        lower=coef - critical * se,
        upper=coef + critical * se,
        p_value=p_value,
        p_adjusted=np.maximum(stepped, p_value)
        if adjust == "multiplier"
        else adjust_p_values(p_value, adjust),
        level=float(level),
        sigma=float(np.linalg.norm(residual) * np.sqrt(n / df)),
        residual_df=int(df),
        robust=bool(robust),
        simultaneous=bool(simultaneous),
        adjust=adjust,
        gap=evidence.gap[:, 0],
        converged=evidence.converged[:, 0],
    )


def fit_and_directions(
    model: Model, batch: Batch, lam: float | None, node_lam: float | None
) -> tuple[Fit, Floats, Evidence]:
    """The first fit, and the (n, p) residuals z_j of each standardised column on the others."""
    (n, p), Z = model.X.shape, batch.whole.storage.Z[0]
    if node_lam == 0 or (lam is None and node_lam is None and p <= n / 2):
        U, d, V = thin_svd(Z)
        if node_lam == 0 or len(d) == p:
            ols = fit_ols(batch)
            first = Fit(**{name: getattr(ols, name) for name in Fit.__dataclass_fields__})
            return first, U / d @ V.T, Evidence.exact(p)
    if lam is None:
        with engine_settings(batch.device):
            level = noise_level(n, p, admitted=min(0.2 * n, 0.15 * p))
            lam = scaled_lasso(batch.whole, Z, batch.whole.storage.y, level, most=n // 2).solved.lambdas[0, 0]
        model = batch.model
    targets: Targets = check_one_target(lam=lam)
    return fit_path(Batch(model.with_settings(progress=False)), targets)[0], *nodewise(
        batch.model, Z, node_lam
    )


def nodewise(model: Model, Z: Floats, node_lam: float | None) -> tuple[Floats, Evidence]:
    """Member j has column j as its response, and may not use that column."""
    n, p = Z.shape
    level = noise_level(n, p, admitted=min(0.6 * n, 0.36 * p))

    def work(problems: Problems, width: int, chunk: range) -> tuple[Floats, Evidence]:
        own = np.minimum(chunk.start + np.arange(len(problems.unit)), p - 1)
        others = replace(problems, empty=problems.empty | (own[:, None] == np.arange(p)))
        if node_lam is None:
            found = scaled_lasso(others, Z, Z.T[own], level, 3 * n // 4, width)
        else:
            found = regress(others, Z, Z.T[own], node_lam * problems.y_length, width)
        return found.residuals[: len(chunk)], Evidence.of(found.solved.head(len(chunk)))

    batch = Batch(model, Members(p, lambda chunk: Draw(y=read(model.X, slice(None), np.array(chunk)).T)))
    residuals, evidence = zip(*batch.map_members(PER_DECADE, work), strict=True)
    return np.concatenate(residuals).T, Evidence.join(evidence)


def project(Z: Floats, directions: Floats, selected: Bools) -> tuple[Floats, int]:
    """Each z_j less what the selected columns other than j explain of it, and the rank of those selected.

    Its product with column j is the adjustment for degrees of freedom of Bellec and Zhang (2022).
    """
    U, d, V = thin_svd(Z[:, selected])
    projected = directions - U @ (U.T @ directions)
    own = U / d @ V.T  # what each selected column adds to the others; nothing, if it depends on them
    own *= ((V**2).sum(axis=1) > 1 - 1e-8) / np.maximum(np.linalg.norm(own, axis=0), 1e-300)
    projected[:, selected] += own * np.vecdot(own.T, directions.T[selected])
    return projected, len(d)


def identified(batch: Batch, fit: Fit, slope: Floats, directions: Floats) -> Bools:
    """The data say nothing of a constant column's coefficient, nor of one among exact combinations."""
    size = np.linalg.norm(directions, axis=0)
    known = ~batch.empty & (np.abs(slope) > 1e-8 * size) & (size > 1e-6)
    known[[j for group in fit.copies for j in group]] = False
    return known
