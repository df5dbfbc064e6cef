"""Each peer's way from raw arrays to coefficients in the user's units, at its best."""

import importlib.util
import itertools
import time
import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bench.adelie_contender import Adelie, adelie_takes, adelie_variants, has_adelie
from bench.family_contenders import GlmnetFamilies, skglm_runner
from bench.job import CHECKED, Job, centred, spread
from bench.job_files import task_of
from bench.rscript import RScript, has_glmnet

Setting = dict[str, Any]
# Takes a job and a setting; gives the coefficients of the checked problems, and the seconds taken.
Runner = Callable[[Job, Setting], tuple[np.ndarray, float]]


def standardized(X: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The columns, and the standard deviations that they were divided by."""
    Z = centred(X, weights)
    sd = spread(Z)
    sd[sd == 0] = 1
    Z /= sd
    return Z, sd


def python_runner(solve: Callable[..., np.ndarray]) -> Runner:
    """Standardise, `solve`, and undo the scaling. A bootstrap loops on one core."""
    warnings.simplefilter("ignore")

    def solver_for(X: np.ndarray, job: Job, setting: Setting) -> Callable[[np.ndarray], np.ndarray]:
        """What depends on X alone is done once, for all responses."""
        Z, sd = standardized(X, job.weights)
        setting = setting | ({"gram": Z.T @ Z if setting["gram"] else None} if "gram" in setting else {})
        return lambda y: solve(Z, centred(y, job.weights), job, **setting) / sd

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        setting = dict(setting)
        order = setting.pop("order")
        X = np.asarray(job.X, order=order)  # the memory order is the peer's choice, free of charge
        chosen = []

        def fit(rows: np.ndarray) -> np.ndarray:
            picked = X[rows] if order == "C" else X.T.take(rows, axis=1).T
            return solver_for(picked, job, setting)(job.y[rows])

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
                paths = map(solver_for(X, job, setting), job.responses[: len(job.indices)])
            elif job.resampled:
                paths = map(fit if job.folds is None else retuned, job.indices)
            else:
                paths = iter([solver_for(X, job, setting)(job.y)])
            kept = [path for b, path in enumerate(paths) if b < CHECKED]
            seconds = time.perf_counter() - start
        return np.array(kept), seconds

    return run


def lasso_path_runner() -> Runner:
    from sklearn.linear_model import enet_path  # what lasso_path calls

    def solve(Z: np.ndarray, y: np.ndarray, job: Job, gram: Any, **limits: Any) -> np.ndarray:
        moments = {"precompute": False} if gram is None else {"precompute": gram, "Xy": y @ Z}
        model = {"alphas": job.lambdas, "l1_ratio": job.l1_ratio, "positive": job.positive}
        options = {"max_iter": 10**6, "copy_X": False, "check_input": False} | limits
        return enet_path(Z, y, **model, **moments, **options)[1].T

    return python_runner(solve)


def lars_path_runner() -> Runner:
    from sklearn.linear_model import lars_path, lars_path_gram

    def solve(Z: np.ndarray, y: np.ndarray, job: Job, gram: Any) -> np.ndarray:
        lambdas, shared = job.lambdas, job.responses is not None
        options = {"method": "lasso", "alpha_min": lambdas[-1], "max_iter": 10**5}
        options |= {"positive": job.positive, "copy_X": shared}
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

    def solve(Z: np.ndarray, y: np.ndarray, job: Job, **limits: Any) -> np.ndarray:
        model = {"pb": "lasso", "alphas": job.lambdas, "l1_ratio": job.l1_ratio, "positive": job.positive}
        if (size := job.group_size) > 1:
            model |= {"pb": "grouplasso", "groups": size, "alphas": job.lambdas * np.sqrt(size)}
        return celer_path(Z, y, prune=1, **model, **{"max_iter": 100} | limits)[1].T

    return python_runner(solve)


def lasso_cv_runner() -> Runner:
    """Standardised once, which spares it work. It returns no path, so its accuracy is not judged."""
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    def solve(Z: np.ndarray, y: np.ndarray, job: Job, **options: Any) -> np.ndarray:
        LassoCV(alphas=job.lambdas, cv=PredefinedSplit(job.folds), copy_X=False, **options).fit(Z, y)
        return np.full((1, Z.shape[1]), np.nan)

    def run(job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        renamed = {key.replace("gram", "precompute"): value for key, value in setting.items()}
        coef, seconds = python_runner(solve)(job, renamed)
        return coef.repeat(len(job.lambdas), axis=1), seconds

    return run


class Glmnet(RScript):
    script = "glmnet.R"

    def __call__(self, job: Job, setting: Setting) -> tuple[np.ndarray, float]:
        draws = np.zeros((0, 0)) if job.indices is None else job.indices + 1
        draws = draws if job.responses is None else job.responses[: len(draws)]
        folds, weights = (np.zeros(0) if part is None else part for part in (job.folds, job.weights))
        # glmnet scales y, which divides its ridge term by y's standard deviation.
        stretch = job.l1_ratio + (1 - job.l1_ratio) * centred(job.y, job.weights).std()
        sizes = [
            *job.X.shape,
            len(job.lambdas),
            len(draws),
            len(folds),
            len(weights),
            CHECKED,
            setting["tol"],
        ]
        sizes += [setting["gram"], job.responses is not None, job.positive, job.l1_ratio / stretch]
        parts = [sizes, job.X.ravel("F"), job.y, job.lambdas * stretch, draws.ravel(), folds, weights]
        answer, seconds = self.ask(parts)
        return answer.reshape(-1, len(job.lambdas), job.X.shape[1]), seconds


class Peer(NamedTuple):
    runner: Callable[[], Runner]
    installed: Callable[[], Any]
    takes: Callable[[Any], bool]
    tolerances: tuple[float, ...] = ()  # from loose to tight
    default: Setting | None = None  # its own limits, as a user who sets none gets them
    orders: str = ""
    can_use_gram: bool = False
    n_jobs: tuple[int, ...] = ()
    own_variants: Callable[[Any], list[Setting]] | None = None  # in place of those three fields

    def settles_for(self, job: Any) -> Setting | None:
        """The limits at which its answer to this job counts, accurate or not."""
        if task_of(job) in ("bootstrap", "cv"):
            return self.default
        return {"tol": 1e-10} if self.runner is GlmnetFamilies and job.family == "binomial" else None

    def rungs(self, job: Any) -> list[Setting]:
        """The limits to try, from loose to tight."""
        if (last := self.settles_for(job)) is None:
            return [{"tol": tol} for tol in self.tolerances] or [{}]
        return [{"tol": tol} for tol in self.tolerances if tol > last["tol"]] + [last]

    def variants(self, job: Any) -> list[Setting]:
        """The ways to call it, of which the fastest counts."""
        if self.own_variants:
            return self.own_variants(job)
        n, p = job.X.shape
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


def loops(job: Any) -> bool:
    """Whether the job is least-squares paths, one after another."""
    return job.kind not in ("cv", "family")


def ungrouped_loops(job: Any) -> bool:
    return loops(job) and job.group_size == 1


SKLEARN, GLMNET_DEFAULT = importable("sklearn"), {"tol": 1e-7}
ADELIE_DEFAULT = {"tol": 1e-7}
# Likely winners come first, so that the others are dropped early.
PEERS = {
    "lars_path": Peer(
        lars_path_runner, SKLEARN, lambda job: ungrouped_loops(job) and job.l1_ratio == 1, (), {}, "FC", True
    ),
    "adelie": Peer(
        Adelie, has_adelie, adelie_takes, ladder(4, 16), ADELIE_DEFAULT, own_variants=adelie_variants
    ),
    "glmnet": Peer(Glmnet, has_glmnet, ungrouped_loops, ladder(6, 16), GLMNET_DEFAULT, "", True),
    "lasso_path": Peer(
        lasso_path_runner,
        SKLEARN,
        ungrouped_loops,
        ladder(2, 10),
        {"tol": 1e-4, "max_iter": 1000},
        "FC",
        True,
    ),
    "celer": Peer(
        celer_runner, importable("celer"), loops, ladder(2, 10), {"tol": 1e-6, "max_iter": 20}, "F"
    ),
    "cv.glmnet": Peer(Glmnet, has_glmnet, lambda job: job.kind == "cv", (), GLMNET_DEFAULT, "", True),
    "LassoCV": Peer(lasso_cv_runner, SKLEARN, lambda job: job.kind == "cv", (), {}, "F", True, (1, -1)),
    "glmnet-family": Peer(
        GlmnetFamilies, has_glmnet, lambda job: job.kind == "family", ladder(6, 16), GLMNET_DEFAULT
    ),
    "skglm": Peer(
        skglm_runner,
        importable("skglm"),
        lambda job: job.kind == "family" and job.family != "multinomial" and not job.resampled,
        ladder(2, 10),
    ),
}


def installed(names: Collection[str]) -> list[str]:
    """Those of the peers that can run here, in the order of the race."""
    return [name for name, peer in PEERS.items() if name in names and peer.installed()]


def roll_call(wanted: Collection[str], present: Collection[str]) -> str:
    """A line that says which of the peers take part."""
    line = f"Peers: {', '.join(present) or 'none'}."
    if absent := [name for name in PEERS if name in wanted and name not in present]:
        line += f" Absent: {', '.join(absent)}."
    if "adelie" in absent:
        line += " For adelie, give --adelie-python a Python that has it."
    return line
