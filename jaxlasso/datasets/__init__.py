"""Two classic data sets. `SOURCES.md` in this folder gives their origin and terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files

import numpy as np

from jaxlasso.arrays import Floats

__all__ = ["Dataset", "diabetes", "prostate"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A design and its response. It unpacks as `X, y`."""

    X: Floats = field(repr=False)
    y: Floats = field(repr=False)
    feature_names: tuple[str, ...]
    response_name: str

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.X, self.y))


def prostate() -> Dataset:
    """Log PSA and 8 clinical measures of 97 men (Stamey et al. 1989), as in Tibshirani (1996)."""
    return read("prostate")


def diabetes() -> Dataset:
    """Disease progression of 442 patients, and 10 centred predictors of unit length (Efron et al. 2004)."""
    return read("diabetes")


def read(name: str) -> Dataset:
    header, *rows = (files(__name__) / f"{name}.csv").read_text(encoding="utf-8").splitlines()
    *features, response = header.split(",")
    table = np.loadtxt(rows, delimiter=",")
    return Dataset(table[:, :-1].copy(), table[:, -1].copy(), tuple(features), response)
