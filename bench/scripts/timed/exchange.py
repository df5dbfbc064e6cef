"""What the Python scripts share: their arguments and their files. It must run on adelie's older Python.

The arguments are words KEY=VALUE. The `folder` holds .npy files: y, lambdas, and X in both memory orders
(X_C and X_F) or by compressed columns (values, rows and starts). A cross-validation has `folds`, and a
bootstrap `indices`. A residual bootstrap has `responses`, and a weighted path `weights` that sum to 1.

The file `answer` is raw float64: tables with a row for each λ, of the intercept and then the coefficients.
There is one table for each class, or for each of the first `kept` resamples. The file `summary` has the
held-out errors of a cross-validation, or the standard errors of a bootstrap.
"""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


class Exchange:
    def __init__(self, words: Sequence[str] = ()) -> None:
        self.given = dict(word.split("=", 1) for word in words or sys.argv[1:])
        self.task, self.family = self.given["task"], self.given["family"]
        self.l1_ratio, self.kept = float(self.given["l1_ratio"]), int(self.given["kept"])
        self.weights = self.read("weights") if os.path.exists(f"{self.given['folder']}/weights.npy") else None

    def read(self, name: str) -> np.ndarray:
        return np.load(f"{self.given['folder']}/{name}.npy")

    def design(self, order: str) -> Any:
        if self.given["sparse"] == "0":
            return self.read(f"X_{order}")
        from scipy.sparse import csc_matrix

        values, rows, starts = map(self.read, ["values", "rows", "starts"])
        return csc_matrix((values, rows, starts), shape=(len(self.read("y")), len(starts) - 1))

    def write(self, name: str, values: np.ndarray) -> None:
        np.ascontiguousarray(values, float).tofile(f"{self.given['folder']}/{name}")


def tables(intercept: np.ndarray, coef: np.ndarray) -> np.ndarray:
    return np.concatenate([intercept[..., None], coef], axis=-1)
