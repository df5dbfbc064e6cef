"""The matrix product and the factorisations that the kernels use, and the one change of precision."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
lazy from jax.scipy.linalg import cho_solve, solve_triangular

SMALL_BATCH = 100_000  # operations; half of the least that jaxlib hands on to other threads


def dot(a: Array, b: Array) -> Array:
    """`a @ b` at full precision.

    Left alone, NVIDIA cards round float32 operands to TF32. But a CPU that is asked for the highest
    precision adds in a fixed order, and takes ten times as long over a matrix and a vector.
    """
    plain, unrounded = (partial(jnp.matmul, precision=precision) for precision in ("default", "highest"))
    if jnp.result_type(a, b) == jnp.float64:
        return plain(a, b)
    return lax.platform_dependent(a, b, cpu=plain, default=unrounded)


def in_float32(tree: Any) -> Any:
    return jax.tree.map(
        lambda field: jnp.asarray(field, jnp.float32) if jnp.result_type(field).kind == "f" else field, tree
    )


def one_matrix_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(matrix)` or `function(matrix, side)`, giving a CPU a vmapped batch in turn.

    Given a batch, jaxlib hands parts of it to XLA's threads, and blocks one of those until they are done.
    As many such calls at once as there are threads wait for ever. A single matrix is never handed on,
    whatever the number of right-hand sides, and neither is a small batch.
    """
    single = jax.custom_batching.custom_vmap(function)

    @single.def_vmap
    def over_batch(size: int, batched: list[bool], *arrays: Array) -> tuple[Any, Any]:
        together = jax.vmap(function, [0 if own else None for own in batched])

        def in_turn(*arrays: Array) -> Any:
            def member(i: Array) -> Any:
                return single(*(a[i] if own else a for a, own in zip(arrays, batched, strict=True)))

            return lax.map(member, jnp.arange(size))

        operations = 2 * arrays[0].shape[-1] * arrays[-1].size * (1 if batched[-1] else size)
        if arrays[0].ndim > 2 and operations > SMALL_BATCH:
            found = lax.platform_dependent(*arrays, cpu=in_turn, default=together)
        else:  # an outer vmap may yet bring more
            found = one_matrix_at_a_time(together)(*arrays)
        return found, jax.tree.map(lambda _: True, found)

    return single


@one_matrix_at_a_time
def qr(matrix: Array) -> tuple[Array, Array]:
    Q, R = jnp.linalg.qr(matrix)
    return Q, R


@one_matrix_at_a_time
def r_of_qr(matrix: Array) -> Array:
    return jnp.linalg.qr(matrix, mode="r")


@one_matrix_at_a_time
def cholesky(matrix: Array) -> Array:
    """The lower factor; NaN if the matrix is not positive definite."""
    return lax.linalg.cholesky(matrix, symmetrize_input=False)


@one_matrix_at_a_time
def solve_upper(upper: Array, side: Array) -> Array:
    return solve_triangular(upper, side)


@one_matrix_at_a_time
def solve_lower(lower: Array, side: Array) -> Array:
    return solve_triangular(lower, side, lower=True)


@one_matrix_at_a_time
def solve_factored(lower: Array, side: Array) -> Array:
    """The x with `lower @ lower.T @ x = side`."""
    return cho_solve((lower, True), side)
