"""Pure JAX kernels, each written for one problem, to be used under `jit` and `vmap`.

A problem is a data fit (`Dense` with a loss, or `Gram`) plus a penalty. Shapes are checked when a
kernel is traced. Nothing here centres or scales, and everything computes in the dtype that it is given.
"""

from jaxlasso.core.certificate import Certificate, Solution
from jaxlasso.core.designs import DataFit, Dense, Gram
from jaxlasso.core.elementwise import Elementwise
from jaxlasso.core.groups import Groups
from jaxlasso.core.homotopy import homotopy, knots
from jaxlasso.core.implicit import lasso
from jaxlasso.core.losses import Loss, RowLoss, Squared, logistic, multinomial, poisson
from jaxlasso.core.newton import newton
from jaxlasso.core.penalties import ElasticNet, Penalty
from jaxlasso.core.proof import certify, duality_gap
from jaxlasso.core.proximal import History, fista, fista_history, ista, ista_history
from jaxlasso.core.shrinkage import hard_threshold, shrink_proportionally, soft_threshold
from jaxlasso.core.sparse import Sparse
from jaxlasso.core.survival import Cox

__all__ = [
    "Certificate",
    "Cox",
    "DataFit",
    "Dense",
    "ElasticNet",
    "Elementwise",
    "Gram",
    "Groups",
    "History",
    "Loss",
    "Penalty",
    "RowLoss",
    "Solution",
    "Sparse",
    "Squared",
    "certify",
    "duality_gap",
    "fista",
    "fista_history",
    "hard_threshold",
    "homotopy",
    "ista",
    "ista_history",
    "knots",
    "lasso",
    "logistic",
    "multinomial",
    "newton",
    "poisson",
    "shrink_proportionally",
    "soft_threshold",
]
