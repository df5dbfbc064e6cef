"""The lasso on JAX, with honest error bars."""

import importlib
from types import ModuleType

from jaxlasso import core, families, penalties
from jaxlasso.models.lasso import lasso, lasso_knots, lasso_path
from jaxlasso.results import ConvergenceWarning, Fit, Path
from jaxlasso.version import __version__ as __version__
lazy from jaxlasso import datasets
lazy from jaxlasso.inference.bayesian import bayesian_lasso
lazy from jaxlasso.inference.bootstrap import bootstrap
lazy from jaxlasso.inference.comparison import compare
lazy from jaxlasso.inference.debiased import debiased_lasso
lazy from jaxlasso.models.linear import ols, ridge
lazy from jaxlasso.models.ridge_approximation import ridge_approximation
lazy from jaxlasso.models.subset import best_subset
lazy from jaxlasso.results import Bootstrap, CrossValidation
lazy from jaxlasso.results.loading import load
lazy from jaxlasso.selection.criteria import tune
lazy from jaxlasso.selection.cross_validation import cross_validate
lazy from jaxlasso.selection.stability import stability_selection
lazy from jaxlasso.simulation.study import simulate

__all__ = [
    "Bootstrap",
    "ConvergenceWarning",
    "CrossValidation",
    "Fit",
    "Path",
    "bayesian_lasso",
    "best_subset",
    "bootstrap",
    "compare",
    "core",
    "cross_validate",
    "datasets",
    "debiased_lasso",
    "families",
    "lasso",
    "lasso_knots",
    "lasso_path",
    "load",
    "ols",
    "penalties",
    "ridge",
    "ridge_approximation",
    "simulate",
    "stability_selection",
    "tune",
]


def __getattr__(name: str) -> ModuleType:
    """`jaxlasso.plot` loads Matplotlib, so it is imported on first use."""
    if name == "plot":
        return importlib.import_module("jaxlasso.plot")
    raise AttributeError(f"module 'jaxlasso' has no attribute {name!r}")
