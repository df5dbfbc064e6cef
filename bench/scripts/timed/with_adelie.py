"""adelie. Its Python may be as old as 3.10."""

from typing import Any

import adelie as ad
import numpy as np
from by_hand import run
from exchange import Exchange

files = Exchange()
tol, threads = float(files.given["tol"]), int(files.given.get("threads", 1))
options = {"alpha": files.l1_ratio, "tol": tol, "n_threads": threads, "max_iters": 10**8}
options |= {"early_exit": False, "progress_bar": False}
reweighting = {"irls_tol": max(tol, 1e-7)}  # never tighter than its default, as Newton's method ends sharply


def loss(y: np.ndarray) -> Any:
    if files.family == "cox":
        return ad.glm.cox(np.zeros(len(y)), y[:, 0], y[:, 1], tie_method="breslow")
    return getattr(ad.glm, files.family)(y)


def naive(Z: Any, y: np.ndarray, lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    matrix = Z if isinstance(Z, np.ndarray) else ad.matrix.sparse(Z, n_threads=threads)
    intercept = files.family != "cox"
    state = ad.grpnet(matrix, loss(y), lmda_path=lambdas, intercept=intercept, **reweighting, **options)
    return state.intercepts, state.betas.toarray()


def covariance(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    state = ad.gaussian_cov((Z.T @ Z / len(y)).T, y @ Z / len(y), lmda_path=lambdas, **options)
    coef = state.betas.toarray()
    return np.full(len(coef), y.mean()), coef


run(files, {"naive": naive, "covariance": covariance}[files.given["method"]], "F")
