"""The one matrix product that the kernels use."""

import jax.numpy as jnp
from jax import Array


def dot(a: Array, b: Array) -> Array:
    """`a @ b` at full precision: left alone, NVIDIA cards round float32 operands to TF32."""
    return jnp.matmul(a, b, precision="highest")
