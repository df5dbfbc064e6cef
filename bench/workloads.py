"""The benchmark's inputs: five synthetic designs, the real ones, and the jobs on them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Synthetic(NamedTuple):
    n: int
    p: int
    nonzeros: int
    equicorrelated: bool = False

    def draw(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Correlation 0.5^|i-j| (or 0.5 between all pairs), and noise a third of the signal."""
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((self.n, self.p))
        if self.equicorrelated:
            X = np.sqrt(0.5) * (X + rng.standard_normal((self.n, 1)))
        else:
            for j in range(1, self.p):
                X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
        signal = X[:, rng.choice(self.p, self.nonzeros, replace=False)] @ rng.standard_normal(self.nonzeros)
        return X, signal + signal.std() / 3 * rng.standard_normal(self.n)


SYNTHETIC = {
    "mid": Synthetic(1000, 100, 20),
    "tall": Synthetic(50_000, 200, 40),
    "square": Synthetic(2000, 1000, 100),
    "wide": Synthetic(200, 20_000, 20),
    "wide_eq": Synthetic(500, 5000, 50, equicorrelated=True),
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
