"""Frozen result types and their tables."""

from jaxlasso.results.bootstrap import Bootstrap
from jaxlasso.results.comparison import Comparison
from jaxlasso.results.convergence import ConvergenceWarning
from jaxlasso.results.debiased import Debiased
from jaxlasso.results.fit import Fit, Path
from jaxlasso.results.linear import LinearFit, OLSFit, RidgeFit, RidgePath
from jaxlasso.results.posterior import Posterior
from jaxlasso.results.samples import Samples
from jaxlasso.results.simulation import Simulation
from jaxlasso.results.stability import Stability
from jaxlasso.results.supports import Knots, SubsetFit, Subsets
from jaxlasso.results.table import Table
from jaxlasso.results.tuning import Criterion, CrossValidation

__all__ = [
    "Bootstrap",
    "Comparison",
    "ConvergenceWarning",
    "Criterion",
    "CrossValidation",
    "Debiased",
    "Fit",
    "Knots",
    "LinearFit",
    "OLSFit",
    "Path",
    "Posterior",
    "RidgeFit",
    "RidgePath",
    "Samples",
    "Simulation",
    "Stability",
    "SubsetFit",
    "Subsets",
    "Table",
]
