"""jaxlasso's way to do a job, and the reference that every answer is judged by."""

import warnings
from typing import Any

import numpy as np

from bench.job import ACCURATE, CHECKED

SOLVERS = ("auto", "fista")


def solve(job: Any, **options: Any) -> Any:
    """The call that a user would make."""
    import jaxlasso as jl

    warnings.simplefilter("ignore", jl.ConvergenceWarning)  # the tables show the error
    options |= job.options | {"progress": False}
    if (size := getattr(job, "group_size", 1)) > 1:
        options["penalty"] = jl.penalties.Group(np.arange(job.X.shape[1]) // size)
    if job.resampled:
        retune = job.folds is not None
        return jl.bootstrap(job.X, job.y, method=job.method, indices=job.indices, retune=retune, **options)
    if job.folds is not None:
        return jl.cross_validate(job.X, job.y, folds=job.folds, **options)
    if getattr(job, "t", None):
        return jl.lasso(job.X, job.y, t=job.t, **options)
    if job.lambdas is not None and len(job.lambdas) == 1:
        return jl.lasso(job.X, job.y, job.lambdas[0], **options)
    return jl.lasso_path(job.X, job.y, **options)


def answer(job: Any, result: Any) -> np.ndarray:
    """The coefficients of the checked problems."""
    if not job.resampled:
        return job.answer(result if job.folds is None else result.path)
    if job.folds is None:
        return job.resampled_answer(result)
    # Retuning keeps one fit of each path. It is judged in its place among the others.
    paths = solve(job.sample()._replace(folds=None)).samples[:]
    chosen = np.abs(job.lambdas - result.lam_samples[:CHECKED, None]).argmin(axis=1)
    paths[np.arange(CHECKED), chosen] = result.samples[:CHECKED]
    return paths


def with_reference(job: Any, tol: float = 1e-11, **options: Any) -> Any:
    """The job with its penalties and its optimum. That is a dual bound, so it takes nothing on trust."""
    part = job.sample()._replace(folds=None)
    exact = solve(part, tol=tol, **options)
    job = job._replace(lambdas=exact.lambdas if hasattr(exact, "lambdas") else np.array([exact.lam]))
    if job.kind == "residual":
        fitted, n = exact.pilot.predict(job.X), len(job.y)
        residuals = np.sqrt(n / (n - exact.pilot.df - 1)) * (job.y - fitted)
        job = job._replace(responses=fitted + residuals[job.indices])
    primal, dual = job.bounds(answer(part, exact))
    if not (gap := (primal / dual - 1).max()) < ACCURATE / 100:
        raise ArithmeticError(f"The reference has a gap of {gap:.0e}, and is not sharp enough to judge by.")
    return job._replace(optimum=dual)


def device() -> str:
    """JAX's version and default device. This starts the backend."""
    import jax

    return f"JAX {jax.__version__} on {jax.devices()[0].device_kind}"
