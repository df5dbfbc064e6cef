"""Pure JAX kernels, each written for one problem, to be used under `jit` and `vmap`.

A problem is a data fit (`Dense` with a loss, or `Gram`) plus a penalty. Nothing here checks its
input, centres or scales, and everything computes in the dtype that it is given.
"""

from jaxlasso.core.certificate import Certificate, Solution, certify, duality_gap
from jaxlasso.core.designs import DataFit, Dense, Gram
from jaxlasso.core.homotopy import homotopy, knots
from jaxlasso.core.losses import Loss, Squared
from jaxlasso.core.penalties import ElasticNet, Penalty
from jaxlasso.core.proximal import fista, ista
from jaxlasso.core.shrinkage import hard_threshold, shrink_proportionally, soft_threshold

__all__ = [
    "Certificate",
    "DataFit",
    "Dense",
    "ElasticNet",
    "Gram",
    "Loss",
    "Penalty",
    "Solution",
    "Squared",
    "certify",
    "duality_gap",
    "fista",
    "hard_threshold",
    "homotopy",
    "ista",
    "knots",
    "shrink_proportionally",
    "soft_threshold",
]
