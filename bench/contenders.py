"""Each contender's way from raw arrays to coefficients in the user's units, at its best."""

import importlib.util
import itertools
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bench.job import CHECKED, Job

Setting = dict[str, Any]
# Takes a job and a setting; gives the coefficients of the checked problems, and the seconds taken.
Runner = Callable[[Job, Setting], tuple[np.ndarray, float]]


def peak_mib(pid: int | str = "self") -> float:
    status = Path(f"/proc/{pid}/status")
    return float(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else np.nan


def jaxlasso_runner(solver: str) -> Runner:
    import jaxlasso as jl

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        start = time.perf_counter()
        if job.folds is not None:
            coef = jl.cross_validate(job.X, job.y, folds=job.folds, solver=solver).path.coef[None]
        elif job.indices is None:
            coef = jl.lasso_path(job.X, job.y, solver=solver).coef[None]
        else:
            coef = jl.bootstrap(job.X, job.y, indices=job.indices, solver=solver).samples
        seconds = time.perf_counter() - start
        return coef[:CHECKED], seconds

    warnings.simplefilter("ignore", jl.ConvergenceWarning)  # the table shows the error
    return run


def python_runner(solve: Callable[..., np.ndarray]) -> Runner:
    """Standardise, `solve`, and undo the scaling. A bootstrap loops on one core."""
    warnings.simplefilter("ignore")

    def one(X: np.ndarray, y: np.ndarray, lambdas: np.ndarray, setting: Setting) -> np.ndarray:
        Z = X - X.mean(axis=0)
        sd = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
        sd[sd == 0] = 1
        Z /= sd
        return solve(Z, y - y.mean(), lambdas, **setting) / sd

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        setting = dict(setting)
        order = setting.pop("order")
        X = np.asarray(job.X, order=order)  # the memory order is the peer's choice, free of charge
        with threadpool_limits(None if job.indices is None else 1):
            start, kept = time.perf_counter(), []
            if job.indices is None:
                kept.append(one(X, job.y, job.lambdas, setting))
            for rows in () if job.indices is None else job.indices:
                picked = X[rows] if order == "C" else X.T.take(rows, axis=1).T
                coef = one(picked, job.y[rows], job.lambdas, setting)
                kept += [coef] * (len(kept) < CHECKED)
            seconds = time.perf_counter() - start
        return np.array(kept), seconds

    return run


def lasso_path_runner() -> Runner:
    from sklearn.linear_model import lasso_path

    def solve(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, gram: bool, tol: float) -> np.ndarray:
        moments = {"precompute": Z.T @ Z, "Xy": y @ Z} if gram else {"precompute": False}
        options = {"tol": tol, "max_iter": 10**6, "copy_X": False, "check_input": False}
        return lasso_path(Z, y, alphas=lambdas, **moments, **options)[1].T

    return python_runner(solve)


def lars_path_runner() -> Runner:
    from sklearn.linear_model import lars_path, lars_path_gram

    def solve(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, gram: bool) -> np.ndarray:
        options = {"method": "lasso", "alpha_min": lambdas[-1], "max_iter": 10**5, "copy_X": False}
        if gram:
            knots, _, coef = lars_path_gram(y @ Z, Z.T @ Z, n_samples=len(y), copy_Gram=False, **options)
        else:
            knots, _, coef = lars_path(Z, y, **options)
        at = np.interp(-lambdas, -knots, np.arange(len(knots)))
        low = at.astype(int)
        share = (at - low)[:, None]
        return (1 - share) * coef.T[low] + share * coef.T[np.minimum(low + 1, len(knots) - 1)]

    return python_runner(solve)


def celer_runner() -> Runner:
    from celer import celer_path

    def solve(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, tol: float) -> np.ndarray:
        return celer_path(Z, y, "lasso", alphas=lambdas, tol=tol, max_iter=100, prune=1)[1].T

    return python_runner(solve)


def lasso_cv_runner() -> Runner:
    """Standardised once, which spares it work. It returns no path, so its accuracy is not judged."""
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        def solve(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray, gram: bool, n_jobs: int) -> np.ndarray:
            model = LassoCV(
                alphas=lambdas, cv=PredefinedSplit(job.folds), precompute=gram, n_jobs=n_jobs, copy_X=False
            )
            return np.nan * model.fit(Z, y).coef_

        coef, seconds = python_runner(solve)(job, setting)
        return np.broadcast_to(coef, (1, len(job.lambdas), coef.shape[1])), seconds

    return run


class Glmnet:
    """An R process that reads the job from files, and times itself."""

    def __init__(self) -> None:
        script, pipe = Path(__file__).with_name("glmnet.R"), subprocess.PIPE
        self.r = subprocess.Popen(["Rscript", script], stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.r.stdout.readline()
        self.pid = self.r.pid

    def __call__(self, job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        indices = np.zeros((0, 0)) if job.indices is None else job.indices
        folds, tol = np.zeros(0) if job.folds is None else job.folds, setting.get("tol", 1e-7)
        sizes = [*job.X.shape, len(job.lambdas), len(indices), len(folds), CHECKED, tol, setting["gram"]]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "job")
            np.concatenate([sizes, job.X.ravel("F"), job.y, job.lambdas, indices.ravel(), folds]).tofile(file)
            print(file, file=self.r.stdin)
            seconds = float(self.r.stdout.readline())
            return np.fromfile(file).reshape(-1, len(job.lambdas), job.X.shape[1]), seconds


def has_glmnet() -> bool:
    probe = ["Rscript", "-e", "library(glmnet)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0


class Contender(NamedTuple):
    runner: Callable[[], Runner]
    tolerances: tuple[float, ...] = ()  # from loose to tight
    orders: str = ""
    can_use_gram: bool = False
    installed: Callable[[], Any] = lambda: True
    n_jobs: tuple[int, ...] = ()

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


OURS = {solver: Contender(partial(jaxlasso_runner, solver)) for solver in ("auto", "fista")}
PEERS = {
    "lars_path": Contender(lars_path_runner, (), "FC", True, importable("sklearn")),
    "lasso_path": Contender(lasso_path_runner, ladder(2, 10), "FC", True, importable("sklearn")),
    "glmnet": Contender(Glmnet, ladder(6, 16), "", True, has_glmnet),
    "celer": Contender(celer_runner, ladder(2, 10), "F", False, importable("celer")),
}
# These run at their default tolerances, accurate or not.
CV_PEERS = {
    "LassoCV": Contender(lasso_cv_runner, (), "F", True, importable("sklearn"), n_jobs=(1, -1)),
    "cv.glmnet": Contender(Glmnet, (), "", True, has_glmnet),
}
CONTENDERS = OURS | PEERS | CV_PEERS
