"""The core's kernels behind one interface: each solves a block of one member's penalties."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxlasso.core import DataFit, ElasticNet, Gram, Solution
from jaxlasso.core.conjugate import conjugate_gradients
from jaxlasso.core.homotopy import exact_path
from jaxlasso.core.newton import newton_path
from jaxlasso.core.proximal import descend
from jaxlasso.engine.backend import on_host

LARGEST_HOMOTOPY = 12_288  # columns in play; it holds three float64 matrices of that order
LARGEST_NEWTON = 4096  # coefficients in play; every step factorises a matrix of that order


class Block(NamedTuple):
    """One member's K neighbouring penalties, each with a start and the λ at which that was found."""

    lambdas: Any  # (K,), falling
    start: Any  # (K, m), or (1, m) for a solver that follows one path
    start_lam: Any


def whole_path(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    return exact_path(fit, penalty, block.lambdas, block.start[0], block.start_lam[0], **limits)


def each_exactly(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    def one(lam: Array, start: Array, start_lam: Array) -> Solution:
        solution = exact_path(fit, penalty, lam[None], start, start_lam, **limits)
        return jax.tree.map(lambda field: field[0], solution)

    return jax.vmap(one)(*block)


def by_newton(fit: DataFit, penalty: Any, block: Block, **limits: Any) -> Solution:
    return newton_path(fit, penalty, block.lambdas, block.start[0], **limits)


def by_newton_in_slots(fit: DataFit, penalty: Any, block: Block, **limits: Array) -> Solution:
    """For several classes, with room for as many nonzero coefficients as there are columns."""
    return newton_path(fit, penalty, block.lambdas, block.start[0], slots=block.start.shape[-1], **limits)


def by_conjugate_gradients(fit: DataFit, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    return conjugate_gradients(fit, penalty, block.lambdas, block.start[0], **limits)


def each_by_steps(
    method: Callable[..., Solution], fit: DataFit, penalty: ElasticNet, block: Block, **limits: Array
) -> Solution:
    return jax.vmap(lambda lam, start: method(fit, penalty.times(lam), start, **limits))(*block[:2])


def path_block(n_lambdas: int, size: int, p: int) -> int:
    """On all columns, nothing needs a check. Otherwise a longer block more often meets a violation."""
    fine = 4 if n_lambdas >= 400 else 1
    return min(n_lambdas, 1024 if size == p else fine * (34 if size <= 128 else 25))


def exact_block(n_lambdas: int, size: int, p: int) -> int:
    """Each λ has a matrix of its own."""
    return min(n_lambdas, max(8, 2**16 // size**2))


def newton_block(n_lambdas: int, size: int, p: int) -> int:
    """Repeats of the last λ cost nothing, so two lengths serve all grids."""
    return 100 if size == p and n_lambdas > 17 else 17


def conjugate_block(n_lambdas: int, size: int, p: int) -> int:
    return 1 if n_lambdas == 1 else 100 if size == p and n_lambdas > 34 else 34


def steps_block(n_lambdas: int, size: int, p: int) -> int:
    """A CPU gains from near starts. An accelerator multiplies by more vectors at little more cost."""
    if on_host():
        return min(n_lambdas, 34 if size == p <= 128 else 16)
    return min(n_lambdas, 1024 if size == p else 34)


class Solver(NamedTuple):
    name: str
    kernel: Callable[..., Solution]
    block: Callable[[int, int, int], int]  # the penalties to solve together on `size` of the p columns
    follows_path: bool = False  # it takes one start for a block, not one for each λ
    needs_gram: bool = False  # or a Hessian; and its start must be a solution, not just any near point
    budget: int = np.iinfo(np.int32).max  # steps, after which the next solver is the cheaper one
    first: bool = True  # or else it takes what another could not certify
    side_by_side: int = 0  # the most values in a member's starts at which a CPU gains from vmap over members

    @property
    def exact(self) -> bool:
        return self.name == "homotopy"

    @property
    def largest(self) -> float:
        """The most coefficients that it can have in play."""
        return LARGEST_HOMOTOPY if self.exact else LARGEST_NEWTON if self.needs_gram else np.inf

    def block_size(self, n_lambdas: int, size: int, p: int) -> int:
        """However many fits another solver leaves over, one program serves."""
        return self.block(n_lambdas if self.first else 34, size, p)


PATH = Solver("homotopy", whole_path, path_block, follows_path=True, needs_gram=True, side_by_side=128)
EXACT = Solver("homotopy", each_exactly, exact_block, needs_gram=True, side_by_side=128)
NEWTON = Solver("newton", by_newton, newton_block, follows_path=True, needs_gram=True)
CONJUGATE = Solver("conjugate", by_conjugate_gradients, conjugate_block, follows_path=True)
FISTA = Solver("fista", partial(each_by_steps, descend), steps_block, side_by_side=512)
ISTA = Solver(
    "ista",
    partial(each_by_steps, partial(descend, momentum=False, adaptive=False)),
    steps_block,
    side_by_side=512,
)
