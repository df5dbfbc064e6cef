"""Frozen result types and their tables."""

from jaxlasso.results.convergence import ConvergenceWarning
from jaxlasso.results.fit import Fit, Path
from jaxlasso.results.table import Table
lazy from jaxlasso.results.bootstrap import Bootstrap
lazy from jaxlasso.results.comparison import Comparison
lazy from jaxlasso.results.debiased import Debiased
lazy from jaxlasso.results.linear import LinearFit, OLSFit, RidgeFit, RidgePath
lazy from jaxlasso.results.posterior import Posterior
lazy from jaxlasso.results.samples import Samples
lazy from jaxlasso.results.simulation import Simulation
lazy from jaxlasso.results.stability import Stability
lazy from jaxlasso.results.supports import Knots, SubsetFit, Subsets
lazy from jaxlasso.results.tuning import Criterion, CrossValidation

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
