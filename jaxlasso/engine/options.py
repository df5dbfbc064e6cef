"""The model options: declared once, and shared by every function that fits a model."""

import difflib
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

SolverName = Literal["auto", "fista", "ista", "homotopy"]


class DataOptions(TypedDict, total=False):
    """The keywords that every estimator takes. `docs/interface.md` describes them."""

    family: Literal["gaussian"]
    weights: ArrayLike | None
    offset: ArrayLike | None
    standardize: bool
    fit_intercept: bool
    feature_names: Sequence[str] | None
    progress: bool | None


class RidgeOptions(DataOptions, total=False):
    penalty_factor: ArrayLike | None


class SolverOptions(RidgeOptions, total=False):
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None
    solver: SolverName
    tol: float
    max_iter: int


class ModelOptions(SolverOptions, total=False):
    """All of the model options."""

    l1_ratio: float


@dataclass(frozen=True)
class Settings:
    """The options that do not depend on the data's shape, checked, with their defaults."""

    family: str = "gaussian"
    l1_ratio: float = 1.0
    standardize: bool = True
    fit_intercept: bool = True
    solver: SolverName = "auto"
    tol: float = 1e-6
    max_iter: int = 50_000
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_choice("family", self.family, ["gaussian"])
        check_choice("solver", self.solver, get_args(SolverName))
        check_choice("standardize", self.standardize, [True, False])
        check_choice("fit_intercept", self.fit_intercept, [True, False])
        check_choice("progress", self.progress, [True, False, None])
        check_count("max_iter", self.max_iter, least=1)
        if not 0 <= as_number("l1_ratio", self.l1_ratio) <= 1:
            raise ValueError(f"l1_ratio is {self.l1_ratio}, but must be from 0 (ridge) to 1 (lasso).")
        if not 0 < as_number("tol", self.tol) < 1:
            raise ValueError(f"tol is {self.tol}, but must lie between 0 and 1. The default is 1e-6.")

    def exactly(self) -> "Settings":
        """For a helper problem without a ridge term, which is solved exactly whatever the user chose."""
        return replace(self, solver="homotopy", l1_ratio=1.0, max_iter=Settings.max_iter)

    @classmethod
    def of(cls, options: Mapping[str, Any], declared: type) -> "Settings":
        known = list(declared.__annotations__)
        for name in options.keys() - known:
            raise TypeError(f"This function has no option {name!r}. {suggest_option(name, known)}")
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})


def suggest_option(name: str, known: list[str]) -> str:
    if name in ("alpha", "alphas"):
        return "The penalty is `lam`, or `lambdas` for a path; glmnet's alpha is `l1_ratio`."
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    return f"Did you mean {close[0]!r}?" if close else f"Its model options are {', '.join(known)}."


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if np.ndim(value) != 0 or value not in choices:  # type: ignore[arg-type]
        raise ValueError(f"{name} is {value!r}. Choose from: {', '.join(map(repr, choices))}.")


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}, but must be an integer of at least {least}.")
    if int(value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}.")


def as_number(name: str, value: Any) -> float:
    if np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "iuf":
        raise TypeError(f"{name} must be one real number, but is {value!r}.")
    return float(value)
