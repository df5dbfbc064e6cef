"""The peers' ways to a path in another family, or on a sparse X."""

import time
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from bench.family_job import FamilyJob, column_sd
from bench.job import CHECKED
from bench.job_files import answer_of
from bench.rscript import RScript


class GlmnetFamilies(RScript):
    script = "glmnet_families.R"

    def __call__(self, job: FamilyJob, setting: dict[str, Any]) -> tuple[np.ndarray, float]:
        X, y = job.X, job.y.reshape(len(job.y), -1)
        entries = [X.indices, X.indptr, X.data] if sparse.issparse(X) else [X.ravel("F")]
        family = ["gaussian", "binomial", "poisson", "multinomial", "cox"].index(job.family) + 1
        draws = job.indices + 1 if job.resampled else np.zeros((0, 0))
        sizes = [
            *X.shape,
            y.shape[1],
            len(job.lambdas),
            getattr(X, "nnz", 0),
            family,
            job.grouped,
            setting["tol"],
            len(draws),
            CHECKED,
        ]
        answer, seconds = self.ask([sizes, *entries, y.ravel("F"), job.lambdas, draws.ravel()])
        return answer_of(job, answer), seconds


def skglm_path(job: FamilyJob, tol: float) -> np.ndarray:
    """Warm-started down the grid, with the solver that skglm's own estimators use."""
    from skglm import datafits, penalties, solvers

    sd, mean = column_sd(job.X), np.zeros(job.X.shape[1]) if sparse.issparse(job.X) else job.X.mean(axis=0)
    Z = sparse.csc_matrix(job.X / sd) if sparse.issparse(job.X) else np.asfortranarray((job.X - mean) / sd)
    y, intercept = 2 * job.y - 1 if job.family == "binomial" else job.y, job.family != "cox"
    fit, penalty, solver = {
        "gaussian": (datafits.Quadratic, penalties.L1, solvers.AndersonCD),
        "grouped": (datafits.QuadraticMultiTask, penalties.L2_1, solvers.MultiTaskBCD),
        "binomial": (datafits.Logistic, penalties.L1, solvers.ProxNewton),
        "poisson": (datafits.Poisson, penalties.L1, solvers.ProxNewton),
        "cox": (datafits.Cox, penalties.L1, solvers.ProxNewton),
    }["grouped" if job.grouped else job.family]
    outputs, method = (
        y.shape[1:] if job.grouped else (),
        solver(tol=tol, max_iter=1000, fit_intercept=intercept),
    )
    w, eta, rows = np.zeros((Z.shape[1] + intercept, *outputs)), np.zeros((len(y), *outputs)), []
    for lam in job.lambdas:
        w = method.solve(Z, y, fit(), penalty(lam), w, eta)[0]
        coef, b0 = w[: len(sd)].reshape(len(sd), -1), w[-1] * intercept
        eta = np.asfortranarray((Z @ coef + b0).reshape(eta.shape))
        rows.append(np.r_[[b0 - mean / sd @ coef], coef / sd[:, None]])
    return np.array(rows)[None]


def skglm_runner() -> Any:
    warnings.simplefilter("ignore")

    def run(job: FamilyJob, setting: dict[str, Any]) -> tuple[np.ndarray, float]:
        start = time.perf_counter()
        return skglm_path(job, setting["tol"]), time.perf_counter() - start

    run.warm_up = lambda job: skglm_path(job._replace(lambdas=job.lambdas[:2]), 1e-2)  # Numba compiles
    return run
