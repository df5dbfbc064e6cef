"""The bootstrap of a fit, or of a whole path."""

from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.engine.batch import Batch
from jaxlasso.engine.inputs import check_lambdas, check_model
from jaxlasso.engine.options import ModelOptions, check_choice
from jaxlasso.engine.solve import Solved
from jaxlasso.inference.moments import ChunkMoments, RunningMoments
from jaxlasso.inference.resampling import given_pairs, random_pairs
from jaxlasso.models.lasso import fit_path, one_penalty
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
    indices: ArrayLike | None = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    **options: Unpack[ModelOptions],
) -> Bootstrap:
    """Standard errors along the path of `lasso_path`, or at the one penalty `lam`.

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
    if lam is not None and lambdas is not None:
        raise ValueError("Both lam and lambdas were given. Pass lam for one penalty, or lambdas for a path.")
    grid = None if lambdas is None else check_lambdas("lambdas", lambdas)
    grid = grid if lam is None else one_penalty(lam)
    model = check_model(X, y, options)
    resamples = random_pairs(model, n_resamples, seed) if indices is None else given_pairs(model, indices)

    batch = Batch(model, resamples.size)
    path = fit_path(batch, batch.grid(n_lambdas, lambda_min_ratio) if grid is None else grid)
    moments, lost = RunningMoments(*path.coef.shape), np.zeros(len(batch.empty), int)
    pieces, evidence = [], []
    for piece, chunk, empty, *fields in batch.solve_weighted(path.lambdas, resamples.counts, digest):
        moments.add(chunk)
        lost += empty
        pieces.append(piece)
        evidence.append(fields)

    at: Any = slice(None) if lam is None else 0
    mean, se, frequency = (field[at] for field in moments.finish())
    intercept, gap, converged = (np.concatenate(field)[:, at] for field in zip(*evidence, strict=True))
    if not (converged.all() and path.converged.all()):
        everything = np.append(gap, path.gap), np.append(converged, path.converged)
        warn_unless_converged(*everything, model.settings.tol, model.settings.solver)
    return Bootstrap(
        estimate=path if lam is None else path[0],
        method=method,
        se=se,
        mean=mean,
        selection_frequency=frequency,
        samples=Samples(pieces, (resamples.size, *se.shape)),
        intercept_samples=intercept,
        gap=gap,
        converged=converged,
        lost=lost * ~batch.empty,
    )


def digest(solved: Solved) -> tuple[Any, ...]:
    """What is kept of a chunk."""
    coef = solved.columns, solved.coef
    empty = solved.empty.sum(axis=0)
    return Piece.of(*coef), ChunkMoments.of(*coef), empty, solved.intercept, solved.gap, solved.converged
