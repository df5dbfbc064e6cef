"""The lasso on JAX, with honest error bars."""

from jaxlasso import core, datasets
from jaxlasso.inference.bootstrap import bootstrap
from jaxlasso.models.lasso import lasso, lasso_path
from jaxlasso.results import Bootstrap, ConvergenceWarning, Fit, Path

__version__ = "0.1.0"

__all__ = [
    "Bootstrap",
    "ConvergenceWarning",
    "Fit",
    "Path",
    "bootstrap",
    "core",
    "datasets",
    "lasso",
    "lasso_path",
]
