"""An X that the caller already has on an accelerator, and that stays there."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxlasso.runtime.devices import Runtime
from jaxlasso.runtime.portable import is_on_device
from jaxlasso.slabs import SLAB


@dataclass(frozen=True, eq=False)
class Resident:
    """To the host it is a read-only array. An index fetches that part, and `np.asarray` the whole."""

    array: jax.Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def __getitem__(self, key: Any) -> NDArray[Any]:
        with jax.enable_x64(True):
            return np.asarray(self.array[key])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype, copy=copy)


def can_stay(X: Any) -> bool:
    """Whether X is a matrix of plain numbers on one accelerator, and too large to fetch in passing."""
    if not is_on_device(X) or isinstance(X, jax.core.Tracer):
        return False
    devices, is_plain = X.devices(), isinstance(X.dtype, np.dtype) and X.dtype.kind in "biuf"
    on_one_accelerator = len(devices) == 1 and not Runtime.of(*devices).on_host
    return is_plain and X.ndim == 2 and X.size > SLAB and on_one_accelerator
