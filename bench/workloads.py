"""The benchmark's inputs: synthetic designs, real ones, and the jobs on them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bench.family_job import AnyJob, FamilyJob
from bench.job import Job
from bench.problems import PROBLEMS, Problem
from bench.synthetic import Synthetic

SYNTHETIC = {
    "mid": Synthetic(1000, 100, 20),
    "tall": Synthetic(50_000, 200, 40),
    "square": Synthetic(2000, 1000, 100),
    "wide": Synthetic(200, 20_000, 20),
    "wide_eq": Synthetic(500, 5000, 50, "equicorrelated"),
}
# Synthetic data that come with a model.
DRAWN = {
    **{name: PROBLEMS[name] for name in ["elastic-net", "logistic-tall", "logistic-wide", "logistic-sparse"]},
    "large-square": Problem(5000, 5000, 100),
    "large-wide": Problem(2000, 50_000, 100),
    "group-lasso": Problem(1000, 5000, 100, group_size=5),
    "logistic-mid": Problem(1000, 50, 10, "binomial"),
}
REAL = ["diabetes64", "crime", "ames", "meats", "gasoline", "riboflavin", "leukemia", "wheat", "mice"]
FAMILIES = {
    **{data: {"family": "binomial"} for data in ["saheart", "colon", "leukemia", "adult"]},
    **{data: {"family": "poisson"} for data in ["nmes1988", "bikeshare"]},
    **{data: {"family": "multinomial"} for data in ["vowel", "srbct"]},
    "nki70": {"family": "cox"},
    "cookie": {"family": "gaussian", "grouped": True},
    "we8there": {"family": "gaussian"},
    "hockey": {"family": "binomial"},
}
SPARSE = ("we8there", "hockey", "logistic-sparse")
# A peer takes seconds on these at best, so it gets a longer limit.
LARGE = (
    "large-square",
    "large-wide",
    "mice",
    "elastic-net",
    "group-lasso",
    "logistic-tall",
    "logistic-wide",
    "logistic-sparse",
)


class Workload(NamedTuple):
    data: str
    kind: str = "path"  # or "bootstrap", "residual", "retuned", "cv", "loo", "family" or "unseen"
    resamples: int = 0  # of the kind "family", these make a pairs bootstrap
    grouped: bool = False  # whether classes share their columns

    @property
    def model(self) -> dict[str, Any]:
        """The fields of its job that say what is fitted."""
        problem = DRAWN.get(self.data)
        if self.kind != "family":
            return {"l1_ratio": problem.l1_ratio, "group_size": problem.group_size} if problem else {}
        if problem:
            return {"family": problem.family} | problem.grid
        return {"grouped": self.grouped} | FAMILIES[self.data]

    @property
    def name(self) -> str:
        words = [self.data]
        if self.kind == "family" and self.data in FAMILIES:
            words.append(self.model["family"])
        elif self.kind not in ("path", "bootstrap", "family", "unseen"):
            words.append(self.kind)
        if self.grouped:
            words.append("grouped")
        if self.resamples:
            words.append(f"x{self.resamples}")
        return "-".join(words)

    @property
    def needs_folder(self) -> bool:
        return self.data in REAL or self.data in FAMILIES

    def job(self, X: Any, y: np.ndarray, seed: int) -> AnyJob:
        indices = None
        if self.resamples:
            indices = np.random.default_rng(seed).integers(len(y), size=(self.resamples, len(y)))
        if self.kind == "family":
            return FamilyJob(X, y, None, indices=indices, **self.model)
        method = "residual" if self.kind == "residual" else "pairs"
        job = Job(X, y, indices=indices, method=method, **self.model)
        if self.kind in ("cv", "loo", "retuned"):
            labels = np.random.default_rng(seed).permutation(len(y))
            job = job._replace(folds=labels if self.kind == "loo" else labels % 10)
        return job


WORKLOADS = [
    *(Workload(data) for data in ["prostate", *SYNTHETIC, *REAL]),
    *(Workload(data) for data in ["large-square", "large-wide", "elastic-net", "group-lasso"]),
    Workload("prostate", "bootstrap", 2000),
    Workload("mid", "bootstrap", 200),
    Workload("crime", "bootstrap", 200),
    Workload("riboflavin", "bootstrap", 100),
    Workload("mid", "residual", 2000),
    Workload("prostate", "retuned", 500),
    *(Workload(data, "cv") for data in ["mid", "tall", "crime", "riboflavin"]),
    *(Workload(data, "loo") for data in ["prostate", "diabetes64"]),
    *(Workload(data, "family") for data in FAMILIES),
    Workload("srbct", "family", grouped=True),
    *(Workload(data, "family") for data in ["logistic-tall", "logistic-wide", "logistic-sparse"]),
    Workload("logistic-mid", "family", 200),
    Workload("saheart", "family", 200),
]


def load(name: str, folder: Path | None, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    if name in SYNTHETIC:
        return SYNTHETIC[name].draw(seed)
    if name in DRAWN:
        return DRAWN[name].data(np.random.default_rng(seed))
    if name == "prostate":
        from jaxlasso.datasets import prostate

        data = prostate()
        return data.X, data.y
    assert folder is not None
    with np.load(folder / f"{name}.npz") as archive:
        if "X" not in archive:
            parts = archive["X_data"].astype(float), archive["X_indices"], archive["X_indptr"]
            return sparse.csc_array(parts, shape=archive["X_shape"]), archive["y"].astype(float)
        return np.ascontiguousarray(archive["X"], float), archive["y"].astype(float)
