"""Pictures. Results draw themselves with `plot()`; the three here explain the estimators."""

from jaxlasso.plot.geometry import constraint_regions, norm_balls, shrinkage_functions

__all__ = ["constraint_regions", "norm_balls", "shrinkage_functions"]
