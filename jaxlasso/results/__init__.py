"""Frozen result types and their tables."""

from jaxlasso.results.bootstrap import Bootstrap
from jaxlasso.results.convergence import ConvergenceWarning
from jaxlasso.results.fit import Fit, Path
from jaxlasso.results.samples import Samples
from jaxlasso.results.table import Table

__all__ = ["Bootstrap", "ConvergenceWarning", "Fit", "Path", "Samples", "Table"]
