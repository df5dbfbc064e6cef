"""The core's kernels behind one interface: each solves a block of one member's penalties."""

from typing import Any, NamedTuple

import jax
from jax import Array

from jaxlasso.core import DataFit, ElasticNet, Gram, Groups, Penalty, Solution
from jaxlasso.core.conjugate import conjugate_gradients
from jaxlasso.core.homotopy import exact_path, path_to_bounds
from jaxlasso.core.newton import newton_path
from jaxlasso.core.proximal import descend
from jaxlasso.core.quadratic import LARGE


class Block(NamedTuple):
    """One member's K neighbouring penalties, each with a start and the λ at which that was found."""

    lambdas: Any  # (K,), falling
    start: Any  # (K, m), or (1, m) for a solver that follows one path
    start_lam: Any


def whole_path(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    return exact_path(fit, penalty, block.lambdas, block.start[0], block.start_lam[0], **limits)


def up_to_bounds(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Any:
    """In place of penalties, the block has rising bounds on the penalty's value."""
    return path_to_bounds(fit, penalty, block.lambdas, block.start[0], block.start_lam[0], **limits)


def each_exactly(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    def one(lam: Array, start: Array, start_lam: Array) -> Solution:
        solution = exact_path(fit, penalty, lam[None], start, start_lam, **limits)
        return jax.tree.map(lambda field: field[0], solution)

    return jax.vmap(one)(*block)


def by_newton(fit: DataFit, penalty: Penalty, block: Block, **limits: Any) -> Solution:
    return newton_path(fit, penalty, block.lambdas, block.start[0], **limits)


def by_newton_natively(fit: DataFit, penalty: Penalty, block: Block, **limits: Any) -> Solution:
    size = limits.get("slots") or block.start[0].size
    return by_newton(fit, penalty, block, natively=size < LARGE, **limits)


def by_newton_in_slots(fit: DataFit, penalty: Penalty, block: Block, **limits: Array) -> Solution:
    """For several classes, with room for as many nonzero coefficients as there are columns."""
    return by_newton_natively(fit, penalty, block, slots=block.start.shape[-1], **limits)


def by_conjugate_gradients(
    fit: DataFit, penalty: ElasticNet | Groups, block: Block, **limits: Array
) -> Solution:
    return conjugate_gradients(fit, penalty, block.lambdas, block.start[0], **limits)


def by_fista(fit: DataFit, penalty: Penalty, block: Block, **limits: Any) -> Solution:
    return jax.vmap(lambda lam, start: descend(fit, penalty.times(lam), start, **limits))(*block[:2])


def by_ista(fit: DataFit, penalty: Penalty, block: Block, **limits: Array) -> Solution:
    return by_fista(fit, penalty, block, momentum=False, adaptive=False, **limits)
