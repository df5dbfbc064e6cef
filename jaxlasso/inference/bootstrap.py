"""The bootstrap of a fit, or of a whole path."""

from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.inputs import check_model
from jaxlasso.engine.options import ModelOptions, check_choice
from jaxlasso.engine.solve import Evidence, Solved
from jaxlasso.engine.targets import Targets, check_targets
from jaxlasso.inference.moments import ChunkMoments, RunningMoments
from jaxlasso.inference.resampling import given_pairs, random_pairs
from jaxlasso.models.lasso import fit_path
from jaxlasso.results import Bootstrap, Samples
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.results.samples import Piece


def bootstrap(
    X: ArrayLike,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    n_resamples: int = 1000,
    method: Literal["pairs"] = "pairs",
    seed: int = 0,
    *,
    lam: float | None = None,
    t: ArrayLike | None = None,
    s: ArrayLike | None = None,
    indices: ArrayLike | None = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    **options: Unpack[ModelOptions],
) -> Bootstrap:
    """Standard errors along the path of `lasso_path`, or at one penalty `lam`, or at bounds `t` or `s`.

    Each resample draws rows with replacement, with their weights and offsets, and is standardised
    and solved exactly as a data set of its own would be. Resample b depends on `seed` and b alone.
    `indices`, a (B, n) array of row numbers, takes the place of `n_resamples` and `seed`.

    >>> from jaxlasso.datasets import prostate
    >>> X, y = prostate()
    >>> boot = bootstrap(X, y, n_resamples=200)
    >>> boot.se.shape, boot.samples.shape, bool(boot.converged.all())
    ((100, 8), (200, 100, 8), True)
    """
    check_choice("method", method, ["pairs"])
    targets = check_targets(lambdas=lambdas, lam=lam, t=t, s=s)
    model = check_model(X, y, options)
    resamples = random_pairs(model, n_resamples, seed) if indices is None else given_pairs(model, indices)
    batch = Batch(model, resamples)
    boot = resample(batch, targets or batch.grid(n_lambdas, lambda_min_ratio), method)
    warn_unless_converged(model.settings.tol, model.settings.solver, boot, boot.estimate)
    return boot


def resample(batch: Batch, targets: Targets, method: str) -> Bootstrap:
    path = fit_path(batch, targets)
    moments, records = RunningMoments(*path.coef.shape), []
    for piece, chunk, *fields in batch.solve_members(targets, digest):
        moments.add(chunk)
        records.append((piece, *fields))

    at: Any = 0 if targets.single else slice(None)
    mean, se, frequency = (field[at] for field in moments.finish())
    pieces, intercept, evidence = zip(*records, strict=True)
    total = Evidence.join(evidence)
    return Bootstrap(
        estimate=path[0] if targets.single else path,
        method=method,
        se=se,
        mean=mean,
        selection_frequency=frequency,
        samples=Samples(pieces, (batch.members.size, *se.shape)),
        intercept_samples=np.concatenate(intercept)[:, at],
        gap=total.gap[:, at],
        converged=total.converged[:, at],
        lost=total.lost * ~batch.empty,
        lost_rank=total.lost_rank,
    )


def digest(solved: Solved, chunk: range) -> tuple[Piece, ChunkMoments, Floats, Evidence]:
    """What is kept of a chunk."""
    coef = solved.columns, solved.coef
    return Piece.of(*coef), ChunkMoments.of(*coef), solved.intercept, Evidence.of(solved)
