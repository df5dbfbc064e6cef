"""A dense X where the work is done: in its own dtype, sent once, and whole or in shards."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxlasso.arrays import Tensor, Xp
from jaxlasso.engine import plan
from jaxlasso.runtime.devices import AXIS, Runtime
from jaxlasso.runtime.portable import over_slabs, put


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseMatrix:
    """The methods are portable. A `centre` is (1, p), or (B, p) with a row for each member."""

    padded: Tensor  # X, with zeros after it to make equal shards
    shape: tuple[int, int] = field(metadata={"static": True})
    slab_axis: int = field(metadata={"static": True})  # never the one that is sharded
    # For float64, a bound on how many standard deviations the columns' means are from zero.
    offset: float = field(default=np.inf, metadata={"static": True})

    is_shared = True  # by all members, so it has no axis for them

    @classmethod
    def of(cls, X: Any, runtime: Runtime) -> DenseMatrix:
        if runtime.on_host:
            return cls(X, X.shape, int(X.shape[1] > X.shape[0]))
        X = X if X.dtype.isnative else X.astype(X.dtype.newbyteorder("="))
        if runtime.split == "members":
            sent = jax.device_put(X, runtime.sharding() if runtime.lanes > 1 else runtime.devices[0])
            return cls(sent, X.shape, int(X.shape[1] > X.shape[0]))
        axis, shape = int(runtime.split == "columns"), list(X.shape)
        shape[axis] += -shape[axis] % len(runtime.devices)

        def shard(index: tuple[slice, ...] | None) -> Tensor:
            part, missing = X[index], [(0, 0), (0, 0)]
            missing[axis] = 0, shape[axis] // len(runtime.devices) - part.shape[axis]
            return np.pad(part, missing) if missing[axis][1] else part

        sharding = runtime.sharding(*[None] * axis, AXIS)
        return cls(jax.make_array_from_callback(tuple(shape), sharding, shard), X.shape, 1 - axis)

    @property
    def X(self) -> Tensor:
        return self.padded[: self.shape[0], : self.shape[1]]

    def take(self, xp: Xp, columns: Tensor, centre: Tensor) -> Tensor:
        """Each member's `columns` (B, m) less its centre, as a new (B, n, m) array."""
        X = self.padded
        centre = centre[xp.arange(len(columns))[:, None] % len(centre), columns]
        # NumPy's take is the faster, but it first copies an array that is not in C order.
        if xp is np and X.flags.f_contiguous:
            return (X.T.take(columns, axis=0) - centre[:, :, None]).mT
        picked = X.take(columns, axis=1) if xp is np and X.flags.c_contiguous else X[:, columns]
        return picked[: self.shape[0]].swapaxes(0, 1) - centre[:, None]

    def products(self, xp: Xp, by_row: Tensor, centre: Tensor, squares: bool = False) -> Tensor:
        """`by_row` (B, k, n) times the centred columns: (B, k, p). `squares` adds k rows for those."""
        X, (B, k, _), everything = self.X, by_row.shape, slice(None)

        def add_slab(total: Tensor, part: slice) -> Tensor:
            rows, columns = (everything, part) if self.slab_axis else (part, everything)
            Z = X[rows, columns] - centre[:, columns][:, None]
            sums = times_each(by_row[:, :, rows], Z)
            if squares:
                Z *= Z
                sums = xp.concatenate([sums, times_each(by_row[:, :, rows], Z)], axis=1)
            return put(total, np.s_[:, :, columns], sums) if self.slab_axis else total + sums

        length, breadth = self.shape[self.slab_axis], self.shape[1 - self.slab_axis]
        values = plan.HOST_SLAB if xp is np else plan.DEVICE_SLAB
        step = max(values // (len(centre) * breadth), plan.LEAST_SLAB)
        return over_slabs(xp, add_slab, xp.zeros((B, k * (1 + squares), self.shape[1])), length, step)


def times_each(vectors: Tensor, matrices: Tensor) -> Tensor:
    """(B, ..., k) times (B, k, l); in one product if the matrix is shared."""
    return (vectors.reshape(len(matrices), -1, vectors.shape[-1]) @ matrices).reshape(*vectors.shape[:-1], -1)
