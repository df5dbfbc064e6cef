"""What the public kernels do with their arguments before they solve."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.designs import DataFit
from jaxlasso.core.groups import Groups
from jaxlasso.core.penalties import Penalty
from jaxlasso.core.shapes import check_axes, check_part, check_shape


def numbered(penalty: Penalty) -> Penalty:
    """The same penalty. Its groups are numbered once, and before `jit`, which would refuse text."""
    return penalty.numbered() if isinstance(penalty, Groups) else penalty


def check_problem(fit: DataFit, penalty: Penalty, coef: Array | None, name: str = "start") -> Array:
    """Check that the shapes fit together. Returns `coef` as floats, or zeros for None."""
    check_part(fit)
    zeros = fit.zeros()
    check_part(penalty, zeros.shape)
    if coef is None:
        return zeros
    check_shape(name, coef, zeros.shape, "Give a value for each coefficient.")
    return zeros + coef


def check_lambdas(lambdas: ArrayLike, coef: Array) -> Array:
    """As a vector of the coefficients' dtype."""
    lambdas = jnp.asarray(lambdas, coef.dtype)
    check_axes("lambdas", lambdas, (1,), "Give a vector of one or more, such as jnp.array([lam]).")
    return lambdas
