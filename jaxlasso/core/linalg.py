"""The one matrix product that the kernels use, and the one change of precision."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def dot(a: Array, b: Array) -> Array:
    """`a @ b` at full precision: left alone, NVIDIA cards round float32 operands to TF32."""
    return jnp.matmul(a, b, precision="highest")


def in_float32(tree: Any) -> Any:
    return jax.tree.map(
        lambda field: jnp.asarray(field, jnp.float32) if jnp.result_type(field).kind == "f" else field, tree
    )
