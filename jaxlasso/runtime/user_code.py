"""A user's functions, known by what they compute. That can change while the object stays the same."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.stages import Lowered


def computation(lowered: Lowered) -> str:
    """Its StableHLO, which holds the small constants, and a hash of each that JAX passes as an argument."""
    lowering: Any = lowered._lowering
    hashes = [hashlib.sha256(np.asarray(constant).tobytes()).hexdigest() for constant in lowering.const_args]
    return lowered.as_text() + "".join(hashes)


@dataclass(frozen=True)
class UserFunction:
    """It equals an earlier one only if it still computes the same, so no compiled program goes stale."""

    function: Callable[..., Any]
    computes: str = field(repr=False)

    @classmethod
    def of(cls, function: Callable[..., Any], *shapes: tuple[int, ...]) -> UserFunction:
        with jax.enable_x64(True), jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
            traced = jax.jit(lambda *arrays: function(*arrays)).trace(*map(np.zeros, shapes))
            return cls(function, computation(traced.lower(lowering_platforms=("cpu",))))

    def __call__(self, *arrays: Any) -> Any:
        return self.function(*arrays)
