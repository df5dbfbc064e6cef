"""The benchmark's inputs: five synthetic designs, the real ones, and the jobs on them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bench.family_job import FamilyJob
from bench.job import Job
from bench.synthetic import Synthetic

SYNTHETIC = {
    "mid": Synthetic(1000, 100, 20),
    "tall": Synthetic(50_000, 200, 40),
    "square": Synthetic(2000, 1000, 100),
    "wide": Synthetic(200, 20_000, 20),
    "wide_eq": Synthetic(500, 5000, 50, "equicorrelated"),
}
REAL = ["diabetes64", "crime", "ames", "meats", "gasoline", "riboflavin", "leukemia", "wheat"]
FAMILIES = {
    **{data: {"family": "binomial"} for data in ["saheart", "colon", "leukemia", "adult"]},
    **{data: {"family": "poisson"} for data in ["nmes1988", "bikeshare"]},
    **{data: {"family": "multinomial"} for data in ["vowel", "srbct"]},
    "nki70": {"family": "cox"},
    "cookie": {"family": "gaussian", "grouped": True},
    "we8there": {"family": "gaussian"},
    "hockey": {"family": "binomial"},
}


class Workload(NamedTuple):
    data: str
    kind: str = "path"  # or "bootstrap", "residual", "retuned", "cv", "loo" or "family"
    resamples: int = 0

    @property
    def name(self) -> str:
        kind = FAMILIES[self.data]["family"] if self.kind == "family" else self.kind
        return (
            self.data
            + f"-{kind}" * (kind not in ("path", "bootstrap"))
            + f"-x{self.resamples}" * (self.resamples > 0)
        )

    @property
    def needs_folder(self) -> bool:
        return self.data in REAL or self.data in FAMILIES

    def job(self, X: Any, y: np.ndarray, seed: int) -> Job | FamilyJob:
        if self.kind == "family":
            return FamilyJob(X, y, None, **FAMILIES[self.data])
        job, labels = Job(X, y), np.random.default_rng(seed).permutation(len(y))
        if self.resamples:
            indices = np.random.default_rng(seed).integers(len(y), size=(self.resamples, len(y)))
            job = job._replace(indices=indices, method="residual" if self.kind == "residual" else "pairs")
        if self.kind in ("cv", "loo", "retuned"):
            job = job._replace(folds=labels if self.kind == "loo" else labels % 10)
        return job


WORKLOADS = [
    *(Workload(data) for data in ["prostate", *SYNTHETIC, *REAL]),
    Workload("prostate", "bootstrap", 2000),
    Workload("mid", "bootstrap", 200),
    Workload("crime", "bootstrap", 200),
    Workload("riboflavin", "bootstrap", 100),
    Workload("mid", "residual", 2000),
    Workload("prostate", "retuned", 500),
    *(Workload(data, "cv") for data in ["mid", "tall", "crime", "riboflavin"]),
    *(Workload(data, "loo") for data in ["prostate", "diabetes64"]),
    *(Workload(data, "family") for data in FAMILIES),
]


def load(name: str, folder: Path | None, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    if name in SYNTHETIC:
        return SYNTHETIC[name].draw(seed)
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
