"""The lasso on JAX, with honest error bars."""

import importlib
from types import ModuleType

from jaxlasso import core, datasets, families, penalties
from jaxlasso.inference.bayesian import bayesian_lasso
from jaxlasso.inference.bootstrap import bootstrap
from jaxlasso.inference.comparison import compare
from jaxlasso.inference.debiased import debiased_lasso
from jaxlasso.models.lasso import lasso, lasso_knots, lasso_path
from jaxlasso.models.linear import ols, ridge
from jaxlasso.models.ridge_approximation import ridge_approximation
from jaxlasso.models.subset import best_subset
from jaxlasso.results import Bootstrap, ConvergenceWarning, CrossValidation, Fit, Path
from jaxlasso.results.loading import load
from jaxlasso.selection.criteria import tune
from jaxlasso.selection.cross_validation import cross_validate
from jaxlasso.selection.stability import stability_selection
from jaxlasso.simulation.study import simulate
from jaxlasso.version import __version__ as __version__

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
