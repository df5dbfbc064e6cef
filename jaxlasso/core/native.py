"""Loops that XLA compiles whole for a CPU, into one native function.

XLA usually dispatches each operation of a loop by itself, which costs more than the arithmetic on a short
vector. Within a marked call it does not, and so a loop over single rows can stop where the work ends.

The mark is undocumented. XLA drops it from a call that holds a scatter, a LAPACK routine or a product of
two matrices, and the answer is the same without it. The caller must compile with `OPTIONS`.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike

# Without this, XLA copies a whole array to change one row of it.
OPTIONS = {"xla_cpu_copy_insertion_use_region_analysis": True}
ROWS_AT_ONCE = 4  # that are subtracted in one pass over another


def native[T](function: Callable[..., T]) -> Callable[..., T]:
    def marked(*arrays: Any) -> T:
        return set_xla_metadata(jax.jit(function)(*arrays), xla_cpu_small_call="true", inlineable="false")

    return marked


def get(array: Array, i: ArrayLike) -> Array:
    """`array[i]`, without the arithmetic for a negative i."""
    return lax.dynamic_index_in_dim(array, i, keepdims=False, allow_negative_indices=False)


def put(array: Array, i: ArrayLike, value: ArrayLike) -> Array:
    """`array.at[i].set(value)`, without a scatter."""
    value = jnp.asarray(value, array.dtype)
    return lax.dynamic_update_index_in_dim(array, value, i, 0, allow_negative_indices=False)


def places_of(chosen: Array) -> tuple[Array, Array]:
    """Where `chosen` is true, and then some padding; and how many those are."""

    def note(j: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
        places, count = found
        return put(places, count, j), count + get(chosen, j)

    return lax.fori_loop(0, len(chosen), note, (jnp.zeros(len(chosen), int), jnp.zeros((), int)))


@native
def solve_among(matrix: Array, ridge: Array, free: Array, side: Array) -> Array:
    """Solve `(matrix + diag(ridge)) @ x = side` in the `free` rows and columns, by Cholesky's method.

    The rest of x is zero, and costs nothing. Unless that block is positive definite, x is not finite.
    """
    order, count = places_of(free)
    size = len(side)

    def eliminate(i: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        factor, solved, scales, side = state
        j = get(order, i)

        def subtract(block: Array, row: Array) -> Array:
            for k in range(ROWS_AT_ONCE):  # those from i on are still zero
                earlier = get(factor, block * ROWS_AT_ONCE + k)
                row -= get(earlier, j) * earlier
            return row

        row = lax.fori_loop(0, lax.div(i + ROWS_AT_ONCE - 1, ROWS_AT_ONCE), subtract, get(matrix, j))
        scale = lax.rsqrt(get(row, j) + get(ridge, j))
        row, part = scale * row, scale * get(side, j)
        return put(factor, i, row), put(solved, i, part), put(scales, i, scale), side - part * row

    zeros, blank = jnp.zeros_like(side), jnp.zeros((size + ROWS_AT_ONCE, size), side.dtype)
    factor, solved, scales, _ = lax.fori_loop(0, count, eliminate, (blank, zeros, zeros, side))

    def substitute(done: Array, x: Array) -> Array:
        i = count - 1 - done
        return put(x, get(order, i), (get(solved, i) - jnp.sum(get(factor, i) * x)) * get(scales, i))

    return lax.fori_loop(0, count, substitute, zeros)
