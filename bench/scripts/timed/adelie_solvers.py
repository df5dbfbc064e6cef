"""adelie's two methods, on standardised columns. Its Python may be as old as 3.10."""

from typing import Any

import numpy as np  # before adelie binds the process to one core, so that the BLAS counts them all
from adelie import constraint, gaussian_cov, glm, grpnet, matrix
from by_hand import Fit, Solver
from exchange import Exchange

DEFAULT_IRLS_TOL = 1e-7


class Solvers:
    def __init__(self, files: Exchange) -> None:
        p = int(files.given["columns"])
        self.family, self.weights = files.family, files.weights
        self.tol, self.threads = float(files.given["tol"]), int(files.given.get("threads", 1))
        # Unless told, the reweighting is never tighter than its default, as Newton's method ends sharply.
        self.irls_tol = max(self.tol, DEFAULT_IRLS_TOL)
        if "irls_factor" in files.given:
            self.irls_tol = self.tol * float(files.given["irls_factor"])
        self.options = {"alpha": files.l1_ratio, "n_threads": self.threads, "max_iters": 10**8}
        self.options |= {"early_exit": False, "progress_bar": False}
        self.options["groups"] = np.arange(0, p, int(files.given["group_size"]))
        if files.given["positive"] == "1":
            self.options["constraints"] = [constraint.lower(np.zeros(1)) for _ in range(p)]
        self.gram_of, self.gram = None, None

    def loss(self, y: np.ndarray) -> Any:
        if self.family == "cox":
            return glm.cox(np.zeros(len(y)), y[:, 0], y[:, 1], tie_method="breslow")
        if self.family == "multinomial":
            return glm.multinomial(np.eye(int(y.max()) + 1)[y.astype(int)])
        if y.ndim == 2:
            return glm.multigaussian(np.ascontiguousarray(y))
        return getattr(glm, self.family)(y, weights=self.weights)

    def naive(self, Z: Any, y: np.ndarray, lambdas: np.ndarray) -> Fit:
        design = Z if isinstance(Z, np.ndarray) else matrix.sparse(Z, n_threads=self.threads)
        loss, p = self.loss(y), Z.shape[1]
        options = self.options | {"tol": self.tol, "irls_tol": self.irls_tol}
        if not loss.is_multi:
            state = grpnet(design, loss, lmda_path=lambdas, intercept=self.family != "cox", **options)
            return state.intercepts, state.betas
        outputs = loss.y.shape[1]  # adelie's loss is their mean, where ours is their sum
        state = grpnet(design, loss, lmda_path=lambdas / outputs, penalty=np.ones(p), **options)
        return state.intercepts.T, np.moveaxis(state.betas.toarray().reshape(-1, p, outputs), -1, 0)

    def covariance(self, Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray) -> Fit:
        weights = np.full(len(y), 1 / len(y)) if self.weights is None else self.weights
        if Z is not self.gram_of:  # the responses of a residual bootstrap share it
            rows = Z if self.weights is None else Z * np.sqrt(len(y) * weights)[:, None]
            self.gram_of, self.gram = Z, (rows.T @ rows).T
            self.gram /= len(y)
        mean = weights @ y
        tol = self.tol * (weights @ (y - mean) ** 2)  # as the naive method scales it
        state = gaussian_cov(
            self.gram, (weights * (y - mean)) @ Z, lmda_path=lambdas, tol=tol, **self.options
        )
        return np.full(state.betas.shape[0], mean), state.betas


def solver(files: Exchange) -> Solver:
    return getattr(Solvers(files), files.given["method"])
