"""Bring an array that is mostly zero to the host, as a bit for each cell and the nonzero values."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxlasso.arrays import Floats, Tensor, Xp
from jaxlasso.runtime.devices import AXIS, current_runtime
from jaxlasso.runtime.portable import is_on_device, portable

SIZES_PER_DOUBLING = 16  # each needs a program, and at most a sixteenth of the values sent are spare


def nonzeros(values: Tensor) -> tuple[NDArray[np.uint8], Floats]:
    """The packed bits that say which `values` are nonzero, and those values in C order."""
    if not is_on_device(values):
        nonzero = values != 0
        return np.packbits(nonzero), values[nonzero]
    parts = by_device(values)
    bits, found = _marks(values, parts=len(parts))
    counts = np.asarray(found).tolist()
    step = max((1 << max(counts).bit_length()) // (2 * SIZES_PER_DOUBLING), 1024)
    packed = [_packed(part, size=(max(counts) // step + 1) * step) for part in parts]
    kept = [part[:count] for part, count in zip(jax.device_get(packed), counts, strict=True)]
    return np.asarray(bits), kept[0] if len(kept) == 1 else np.concatenate(kept)


def by_device(values: Array) -> list[Array]:
    """Equal parts of the first axis, each on one device. XLA is very slow to count across several."""
    runtime = current_runtime()
    if len(values) % len(runtime.devices):
        return [jax.device_put(values, runtime.devices[0])]
    shards = jax.device_put(values, runtime.sharding(AXIS)).addressable_shards
    return [shard.data for shard in sorted(shards, key=lambda shard: shard.index[0].start or 0)]


@portable
def _marks(xp: Xp, values: Array, *, parts: int) -> tuple[Array, Array]:
    return xp.packbits(values != 0), xp.count_nonzero(values.reshape(parts, -1), axis=1)


@portable
def _packed(xp: Xp, values: Array, *, size: int) -> Array:
    flat = values.ravel()
    places = jnp.where(flat != 0, jnp.cumsum(flat != 0) - 1, size)
    return jnp.zeros(size, flat.dtype).at[places].set(flat, mode="drop")
