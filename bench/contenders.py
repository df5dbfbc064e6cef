"""Each contender's way from raw arrays to coefficients in the user's units, at its best."""

import importlib.util
import itertools
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bench.family_contenders import GlmnetFamilies, skglm_runner
from bench.family_job import table_of
from bench.job import CHECKED, Job
from bench.rscript import RScript, has_glmnet

Setting = dict[str, Any]
# Takes a job and a setting; gives the coefficients of the checked problems, and the seconds taken.
Runner = Callable[[Job, Setting], tuple[np.ndarray, float]]


def peak_mib(pid: int | str = "self") -> float:
    status = Path(f"/proc/{pid}/status")
    return float(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else np.nan


def jaxlasso_runner(solver: str) -> Runner:
    import jaxlasso as jl

    def call(job: Any) -> Any:
        if job.kind == "family":
            return jl.lasso_path(job.X, job.y, family=job.family, grouped=job.grouped, solver=solver)
        if job.kind == "cv":
            return jl.cross_validate(job.X, job.y, folds=job.folds, solver=solver).path
        if not job.resampled:
            return jl.lasso_path(job.X, job.y, solver=solver)
        method, retune = "pairs" if job.responses is None else "residual", job.folds is not None
        return jl.bootstrap(job.X, job.y, method=method, indices=job.indices, retune=retune, solver=solver)

    def run(job: Any, setting: Setting) -> tuple[np.ndarray, float]:
        start = time.perf_counter()
        result = call(job)
        seconds = time.perf_counter() - start
        if not job.resampled:
            return table_of(result) if job.kind == "family" else result.coef[None], seconds
        if job.folds is None:
            return result.samples[:CHECKED], seconds
        # Retuning keeps one fit of each path. It is judged in its place among the others.
        paths, chosen = call(job.sample()._replace(folds=None)).samples[:], result.lam_samples[:CHECKED]
        paths[np.arange(CHECKED), np.abs(job.lambdas - chosen[:, None]).argmin(axis=1)] = result.samples[
            :CHECKED
        ]
        return paths, seconds

    warnings.simplefilter("ignore", jl.ConvergenceWarning)  # the table shows the error
    return run


def python_runner(solve: Callable[..., np.ndarray]) -> Runner:
    """Standardise, `solve`, and undo the scaling. A bootstrap loops on one core."""
    warnings.simplefilter("ignore")

    def solver_for(
        X: np.ndarray, lambdas: np.ndarray, setting: Setting
    ) -> Callable[[np.ndarray], np.ndarray]:
        """What depends on X alone is done once, for all responses."""
        Z = X - X.mean(axis=0)
        sd = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
        sd[sd == 0] = 1
        Z /= sd
        setting = setting | ({"gram": Z.T @ Z if setting["gram"] else None} if "gram" in setting else {})
        return lambda y: solve(Z, y - y.mean(), lambdas, **setting) / sd

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        setting = dict(setting)
        order = setting.pop("order")
        X = np.asarray(job.X, order=order)  # the memory order is the peer's choice, free of charge
        chosen = []

        def fit(rows: np.ndarray) -> np.ndarray:
            picked = X[rows] if order == "C" else X.T.take(rows, axis=1).T
            return solver_for(picked, job.lambdas, setting)(job.y[rows])

        def retuned(rows: np.ndarray) -> np.ndarray:
            errors = np.zeros(len(job.lambdas))
            for k in np.unique(job.folds[rows]):
                train, test = rows[job.folds[rows] != k], rows[job.folds[rows] == k]
                predicted = fit(train) @ (X[test] - X[train].mean(axis=0)).T + job.y[train].mean()
                errors += ((predicted - job.y[test]) ** 2).sum(axis=1)
            chosen.append(errors.argmin())
            return fit(rows)

        with threadpool_limits(1 if job.resampled else None):
            start = time.perf_counter()
            if job.responses is not None:
                paths = map(
                    solver_for(X, job.lambdas, setting | {"shared": True}), job.responses[: len(job.indices)]
                )
            elif job.resampled:
                paths = map(fit if job.folds is None else retuned, job.indices)
            else:
                paths = iter([solver_for(X, job.lambdas, setting)(job.y)])
            kept = [path for b, path in enumerate(paths) if b < CHECKED]
            seconds = time.perf_counter() - start
        return np.array(kept), seconds

    return run


def lasso_path_runner() -> Runner:
    from sklearn.linear_model import lasso_path

    def solve(
        Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, gram: Any, tol: float, shared: bool = False
    ) -> np.ndarray:
        moments = {"precompute": False} if gram is None else {"precompute": gram, "Xy": y @ Z}
        options = {"tol": tol, "max_iter": 10**6, "copy_X": False, "check_input": False}
        return lasso_path(Z, y, alphas=lambdas, **moments, **options)[1].T

    return python_runner(solve)


def lars_path_runner() -> Runner:
    from sklearn.linear_model import lars_path, lars_path_gram

    def solve(
        Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, gram: Any, shared: bool = False
    ) -> np.ndarray:
        options = {"method": "lasso", "alpha_min": lambdas[-1], "max_iter": 10**5, "copy_X": shared}
        if gram is not None:
            knots, _, coef = lars_path_gram(y @ Z, gram, n_samples=len(y), copy_Gram=shared, **options)
        else:
            knots, _, coef = lars_path(Z, y, **options)
        at = np.interp(-lambdas, -knots, np.arange(len(knots)))
        low = at.astype(int)
        share = (at - low)[:, None]
        return (1 - share) * coef.T[low] + share * coef.T[np.minimum(low + 1, len(knots) - 1)]

    return python_runner(solve)


def celer_runner() -> Runner:
    from celer import celer_path

    def solve(
        Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, tol: float, shared: bool = False
    ) -> np.ndarray:
        return celer_path(Z, y, "lasso", alphas=lambdas, tol=tol, max_iter=100, prune=1)[1].T

    return python_runner(solve)


def lasso_cv_runner() -> Runner:
    """Standardised once, which spares it work. It returns no path, so its accuracy is not judged."""
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        def solve(
            Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, precompute: bool, n_jobs: int
        ) -> np.ndarray:
            model = LassoCV(
                alphas=lambdas,
                cv=PredefinedSplit(job.folds),
                precompute=precompute,
                n_jobs=n_jobs,
                copy_X=False,
            )
            return np.nan * model.fit(Z, y).coef_

        coef, seconds = python_runner(solve)(
            job, {key.replace("gram", "precompute"): value for key, value in setting.items()}
        )
        return np.broadcast_to(coef, (1, len(job.lambdas), coef.shape[1])), seconds

    return run


class Glmnet(RScript):
    script = "glmnet.R"

    def __call__(self, job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        draws = np.zeros((0, 0)) if job.indices is None else job.indices + 1
        draws = draws if job.responses is None else job.responses[: len(draws)]
        folds, tol = np.zeros(0) if job.folds is None else job.folds, setting.get("tol", 1e-7)
        sizes = [*job.X.shape, len(job.lambdas), len(draws), len(folds), CHECKED, tol, setting["gram"]]
        sizes.append(job.responses is not None)
        answer, seconds = self.ask([sizes, job.X.ravel("F"), job.y, job.lambdas, draws.ravel(), folds])
        return answer.reshape(-1, len(job.lambdas), job.X.shape[1]), seconds


class Contender(NamedTuple):
    runner: Callable[[], Runner]
    tolerances: tuple[float, ...] = ()  # from loose to tight
    orders: str = ""
    can_use_gram: bool = False
    installed: Callable[[], Any] = lambda: True
    n_jobs: tuple[int, ...] = ()
    kinds: tuple[str, ...] = ("path",)  # of the jobs that it takes

    def takes(self, job: Any) -> bool:
        return job.kind in self.kinds and not (self.runner is skglm_runner and job.family == "multinomial")

    def variants(self, n: int, p: int) -> list[Setting]:
        """The ways to call it, of which the fastest counts."""
        choices: dict[str, Any] = {"order": self.orders} if self.orders else {}
        if self.n_jobs:
            choices["n_jobs"] = self.n_jobs
        if self.can_use_gram:
            choices["gram"] = [True] if n >= 5 * p else [True, False] if p <= 10 * n else [False]
        settings = [
            dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())
        ]
        # Coordinate descent on X itself takes Fortran order only.
        return [s for s in settings if not (self.tolerances and s.get("order") == "C" and not s.get("gram"))]


def ladder(loosest: int, tightest: int) -> tuple[float, ...]:
    return tuple(float(f"{10 ** (-k / 2):.0e}") for k in range(2 * loosest, 2 * tightest + 1))


def importable(module: str) -> Callable[[], Any]:
    return partial(importlib.util.find_spec, module)


OURS = {
    solver: Contender(partial(jaxlasso_runner, solver), kinds=("path", "cv", "family"))
    for solver in ("auto", "fista")
}
PEERS = {
    "lars_path": Contender(lars_path_runner, (), "FC", True, importable("sklearn")),
    "lasso_path": Contender(lasso_path_runner, ladder(2, 10), "FC", True, importable("sklearn")),
    "glmnet": Contender(Glmnet, ladder(6, 16), "", True, has_glmnet),
    "celer": Contender(celer_runner, ladder(2, 10), "F", False, importable("celer")),
    "glmnet-family": Contender(GlmnetFamilies, ladder(6, 16), installed=has_glmnet, kinds=("family",)),
    "skglm": Contender(skglm_runner, ladder(2, 10), installed=importable("skglm"), kinds=("family",)),
}
# These run at their default tolerances, accurate or not.
CV_PEERS = {
    "LassoCV": Contender(
        lasso_cv_runner, (), "F", True, importable("sklearn"), n_jobs=(1, -1), kinds=("cv",)
    ),
    "cv.glmnet": Contender(Glmnet, (), "", True, has_glmnet, kinds=("cv",)),
}
CONTENDERS = OURS | PEERS | CV_PEERS
