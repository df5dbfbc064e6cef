"""The model options: declared once, and shared by every function that fits a model."""

import difflib
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Literal, TypedDict, get_args

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxlasso import penalties
from jaxlasso.arrays import as_number
from jaxlasso.families.base import Family, choices, named
from jaxlasso.families.numeric import Gaussian
from jaxlasso.runtime.threads import at_most_threads

SolverName = Literal["auto", "fista", "ista", "homotopy", "newton"]
FamilyName = Literal["gaussian", "binomial", "poisson", "multinomial", "cox"]

GAUSSIAN, LASSO = Gaussian(), penalties.Lr(1)
LEAST_L1_RATIO = 1e-3  # ridge never reaches zero, so its grid starts where this mix would

# The limits on counts of work, by the argument's name. A larger one is a slip, not a study.
MOST = {
    "n_lambdas": 10**5,
    "repeats": 10**4,
    "n_resamples": 10**7,
    "n_pairs": 10**6,
    "n_replications": 10**7,
    "n_chains": 10**4,
    "n_draws": 10**7,
    "n_warmup": 10**7,
    "thin": 10**4,
}


class DataOptions(TypedDict, total=False):
    """The keywords that every estimator takes. `docs/interface.md` describes them."""

    family: FamilyName | Family
    weights: ArrayLike | None
    offset: ArrayLike | None
    standardize: bool
    fit_intercept: bool
    feature_names: Sequence[str] | None
    progress: bool | None
    threads: int | None


class RidgeOptions(DataOptions, total=False):
    penalty_factor: ArrayLike | None


class SolverOptions(RidgeOptions, total=False):
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None
    solver: SolverName
    tol: float
    max_iter: int
    penalty: str | penalties.Choice | None
    grouped: bool
    ties: Literal["breslow", "efron"]
    devices: Sequence[jax.Device] | None


class ModelOptions(SolverOptions, total=False):
    """All of the model options."""

    l1_ratio: float


@dataclass(frozen=True)
class Settings:
    """The options that do not depend on the data's shape, checked, with their defaults."""

    family: Family = GAUSSIAN
    penalty: penalties.Choice | None = None
    grouped: bool = False
    ties: str = "breslow"
    l1_ratio: float = 1.0
    standardize: bool = True
    fit_intercept: bool = True
    solver: SolverName = "auto"
    tol: float = 1e-6
    max_iter: int = 50_000
    progress: bool | None = None
    devices: tuple[jax.Device, ...] | None = None

    def __post_init__(self) -> None:
        check_choice("grouped", self.grouped, [True, False])
        check_choice("ties", self.ties, ["breslow", "efron"])
        check_choice("solver", self.solver, get_args(SolverName))
        check_choice("standardize", self.standardize, [True, False])
        check_choice("fit_intercept", self.fit_intercept, [True, False])
        check_choice("progress", self.progress, [True, False, None])
        check_count("max_iter", self.max_iter, least=1)
        if not 0 <= as_number("l1_ratio", self.l1_ratio) <= 1:
            raise ValueError(f"l1_ratio is {self.l1_ratio}, but must be from 0 (ridge) to 1 (lasso).")
        if not 0 < as_number("tol", self.tol) < 1:
            raise ValueError(f"tol is {self.tol}, but must lie between 0 and 1. The default is 1e-6.")
        if self.solver == "homotopy" and not self.piecewise_linear:
            raise ValueError(
                "The homotopy follows a piecewise-linear path, which only least squares with the lasso's "
                'penalty has. Use solver="auto".'
            )

    @cached_property
    def natural_units(self) -> bool:
        """Whether the penalty is one that cannot absorb the scales of the columns and of y."""
        return self.grouped or not isinstance(self.penalty, penalties.Adaptive | penalties.Relaxed | None)

    @cached_property
    def piecewise_linear(self) -> bool:
        return self.family.is_least_squares and not self.natural_units

    @property
    def chooses_solver(self) -> bool:
        return self.solver == "auto"

    @property
    def insists(self) -> bool:
        """False if the caller has chosen inexact steps, or few of them, and so gets what those give."""
        return self.solver in ("auto", "homotopy") and self.max_iter >= Settings.max_iter

    def exactly(self) -> Settings:
        """For a helper problem without a ridge term, which is solved exactly whatever the user chose."""
        solver: SolverName = "homotopy" if self.family.is_least_squares and not self.grouped else "auto"
        return replace(self, solver=solver, penalty=None, l1_ratio=1.0, max_iter=Settings.max_iter)

    @classmethod
    def of(cls, options: Mapping[str, Any], declared: type) -> Settings:
        known = list(declared.__annotations__)
        for name in options.keys() - known:
            raise TypeError(f"This function has no option {name!r}. {suggest_option(name, known)}")
        given = {name: value for name, value in options.items() if name in cls.__dataclass_fields__}
        given |= {name: value.item() for name, value in given.items() if isinstance(value, np.generic)}
        given["family"] = check_family(given.get("family", cls.family))
        given["penalty"] = check_penalty(given.get("penalty"))
        given["devices"] = check_devices(given.get("devices"))
        settings = cls(**given)
        if "ties" in given and not settings.family.is_survival:
            raise ValueError(
                f"ties is about event times, which the {settings.family} family has not. Leave it out."
            )
        return settings


def takes_threads[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A decorator for the public functions: their `threads` option holds for the whole call."""

    @wraps(function)
    def capped(*arguments: P.args, **options: P.kwargs) -> R:
        threads: Any = options.get("threads")
        if threads is None:
            return function(*arguments, **options)
        check_count("threads", threads, least=1)
        with at_most_threads(int(threads)):
            return function(*arguments, **options)

    return capped


def check_family(given: Any) -> Family:
    if isinstance(given, Family):
        return given
    check_choice("family", given, choices())
    return named(given)()


def check_penalty(given: Any) -> penalties.Choice | None:
    if isinstance(given, str) and given in penalties.NAMED:
        return penalties.NAMED[given]
    if not isinstance(given, penalties.Choice | None):
        raise ValueError(
            f"penalty is {given!r}. Choose from {', '.join(map(repr, penalties.NAMED))}, or pass one from "
            "jaxlasso.penalties, such as Lr(0.5) or Group(labels). "
            "For the elastic net and ridge, set l1_ratio."
        )
    return None if given == LASSO else given


def check_devices(given: Any) -> tuple[jax.Device, ...] | None:
    if given is None:
        return None
    devices = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not devices or not all(isinstance(device, jax.Device) for device in devices):
        raise TypeError(
            f"devices is {given!r}, but must be a list of JAX devices, such as jax.devices()[:2]."
        )
    if len(set(devices)) < len(devices) or len({device.platform for device in devices}) > 1:
        raise ValueError(f"devices is {given!r}. Name each device once, and keep to one kind, such as GPUs.")
    return devices


def suggest_option(name: str, known: list[str]) -> str:
    if name in ("alpha", "alphas"):
        return "The penalty is `lam`, or `lambdas` for a path; glmnet's alpha is `l1_ratio`."
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    return f"Did you mean {close[0]!r}?" if close else f"Its model options are {', '.join(known)}."


def check_choice(name: str, value: object, allowed: Sequence[object]) -> None:
    if getattr(value, "ndim", 0) or value not in allowed:
        raise ValueError(f"{name} is {value!r}. Choose from: {', '.join(map(repr, allowed))}.")


def check_count(name: str, value: object, least: int, limited: bool = True) -> None:
    """If it is not `limited` here, the caller checks the limit later."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} is {value!r}, but must be an integer of at least {least}.")
    if int(value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}.")
    if limited and int(value) > MOST.get(name, np.inf):
        raise ValueError(f"{name} is {value:,}, but the limit is {MOST[name]:,}. Ask for fewer.")
