"""Follow a job that is too large for a CPU, without computing anything.

Large arrays are only shapes, and small ones hold made-up numbers. Every fit is taken as certified at the
first try, so the job meets the programs of its first solver and its first working set.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

from bench import card
from bench.ledger import Ledger
from jaxlasso.engine import Batch
from jaxlasso.engine.chunks import plan_chunks
from jaxlasso.engine.footprint import device_bytes
from jaxlasso.engine.path import walk_state, working_set
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.devices import running_on

LARGEST_FILLED = 2**25  # values; the host has no reason to read a larger array
MADE_UP = 0.1, 0.2  # the range of floats, in which a mean square always exceeds a squared mean


class Hollow(jax.Array):
    """An array on the device that has no values."""

    shape, dtype, ndim, size = (), np.dtype(float), 0, 1  # `jax.Array` has these as abstract properties

    def __init__(self, like: Any) -> None:
        self.shape, self.dtype = like.shape, like.dtype
        self.ndim, self.size = len(like.shape), math.prod(like.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Hollow:
        return Hollow(jax.eval_shape(lambda array: array[key], card.outline(self)))

    def __add__(self, other: Any) -> Hollow:
        return Hollow(self)

    __radd__ = __add__


class DryRun(Ledger):
    def execute(self, program: bounded_jit, *arrays: Any, **static: Any) -> Any:
        shapes = jax.eval_shape(
            partial(self.real_call, program, **static), *jax.tree.map(card.outline, arrays)
        )
        return jax.tree.map(self.made_up, shapes)

    def made_up(self, like: Any) -> Any:
        if math.prod(like.shape) > LARGEST_FILLED:
            return Hollow(like)
        if like.dtype.kind == "f":
            return self.real_put(np.random.default_rng(0).uniform(*MADE_UP, like.shape).astype(like.dtype))
        return self.real_put(np.full(like.shape, like.dtype.kind == "b", like.dtype))

    def place(self, tree: Any, *where: Any) -> Any:
        return self.made_up(tree) if tree.size > LARGEST_FILLED else super().place(tree, *where)

    @contextmanager
    def watching(self) -> Iterator[None]:
        def solve(batch: Batch, targets: Any) -> Any:
            with running_on(batch.runtime):
                model, fits, members = batch.model, targets.n_fits, batch.members.size
                widths = 1, plan_chunks(model, fits, members).width if members else 1
                self.planned = max(device_bytes(model, fits, width) for width in widths)
            return real_solve(batch, targets)

        real_solve = Batch.solve
        with (
            super().watching(),
            patch.object(working_set, "close_round", pass_whole_block),
            patch.object(Batch, "solve", solve),
        ):
            yield


def pass_whole_block(
    design: Any, screen: Any, state: Any, columns: Any, block: Any, *rest: Any, **static: Any
) -> Any:
    passed = np.minimum(np.asarray(state.passed) + block.lambdas.shape[1], static["L"])
    state, _ = walk_state.close_round(design, screen, state, columns, block, *rest, **static)
    return state._replace(passed=passed), np.array([passed.min(), 0, 0])
