"""Folds that divide the rows among them: one pass over X serves the whole, every fold and its score."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints, is_sparse
from jaxlasso.engine import plan
from jaxlasso.engine.design.explicit import GramDesign
from jaxlasso.engine.design.passes import check_sums, scale_moments
from jaxlasso.engine.design.problems import Estimates
from jaxlasso.engine.design.scaling import Scaling, Statistics
from jaxlasso.engine.design.sums import guess_centre, host_sums, slab_rows, well_centred
from jaxlasso.inputs.model import Model
from jaxlasso.lazy import Lazy
from jaxlasso.runtime.devices import running_on
from jaxlasso.runtime.threads import MOST_THREADS, in_threads, one_blas_thread
from jaxlasso.slabs import pick, times

MOST_CANCELLED = 1e6  # the terms of a squared error over their sum; it then has ten digits


def is_partition(model: Model, tests: Sequence[Ints], repeats: int) -> bool:
    """Whether each repeat tests every row once, and `FoldSums` is worth its while."""
    (n, p), K = model.X.shape, len(tests) // repeats
    width = p + 1 + model.n_outputs
    is_worth_it = n * p >= K * plan.LEAST_FOLD and len(tests) * width**2 <= plan.FOLD_SUMS
    if is_sparse(model.X) or not (plan.prefers_gram(model) and is_worth_it) or K < 2 or len(tests) % repeats:
        return False
    each_repeat = (np.concatenate(tests[k : k + K]) for k in range(0, len(tests), K))
    return all((np.bincount(rows, minlength=n) == 1).all() for rows in each_repeat)


class FoldSums(NamedTuple):
    """For each fold's test rows, the weighted products of the columns of [X, 1, y] less `centre`.

    Here y is less the fit at the model's origin, and the weights of one repeat sum to one.
    """

    model: Model
    tests: Sequence[Ints]
    products: Floats  # (folds, q, q), where q = p + 1 + C
    centre: Floats  # (q,)
    total: float  # of the model's weights
    repeats: int

    @classmethod
    def when_needed(cls, model: Model, tests: Sequence[Ints], repeats: int) -> Lazy[FoldSums] | None:
        return Lazy(partial(cls.of, model, tests, repeats)) if is_partition(model, tests, repeats) else None

    @classmethod
    def of(cls, model: Model, tests: Sequence[Ints], repeats: int) -> FoldSums:
        (n, p), X, origin = model.X.shape, model.X, model.origin
        y = model.y.reshape(n, -1) - (times(X, origin)[:, None] if origin.any() else 0)
        centre, weights = np.r_[guess_centre(X), 0, guess_centre(y)], model.shares
        y -= centre[p + 1 :]

        def work(piece: tuple[int, Ints]) -> tuple[Floats, Floats, Floats]:
            rows = piece[1]
            own, beside = weights[rows], np.column_stack([np.ones(len(rows)), y[rows]])
            xx, sides = host_sums(pick(X, rows[None]), beside.T[None, 1:], own[None], centre[None, :p])
            return xx[0], sides[0], beside.T * own @ beside

        pieces, products = in_file_order(X, tests, repeats), np.zeros((len(tests), len(centre), len(centre)))
        threads = MOST_THREADS if n * p * p >= plan.WORTH_THREADS else 1
        with one_blas_thread(), np.errstate(all="ignore"):
            for (k, _), (xx, sides, corner) in zip(pieces, in_threads(work, pieces, threads), strict=True):
                products[k, :p, :p] += xx
                products[k, p:, :p] += sides
                products[k, p:, p:] += corner
            check_sums(model, np.linalg.diagonal(products)[:, :p], centre[:p])
        products[:, :p, p:] = products[:, p:, :p].mT
        return cls(model, tests, products, centre, model.weights.sum(), repeats)

    def whole(self) -> tuple[GramDesign, Statistics, Statistics] | None:
        """The moments of all rows, and the statistics of X and y. None if they would not be accurate."""
        return self._moments(np.arange(len(self.products))[None] < len(self.products) // self.repeats)

    def training(self, chunk: range) -> tuple[GramDesign, Statistics, Statistics] | None:
        """As `whole`, for the training rows of each fold: the sum of the other folds of its repeat."""
        folds, own = np.arange(len(self.products)), np.array(chunk)[:, None]
        K = len(folds) // self.repeats
        return self._moments((folds // K == own // K) & (folds != own))

    def _moments(self, included: Bools) -> tuple[GramDesign, Statistics, Statistics] | None:
        model, centre, p = self.model, self.centre[None], self.model.X.shape[1]
        shares = included / (included @ self.products[:, p, p])[:, None]
        with one_blas_thread():
            sums = np.tensordot(shares, self.products, axes=1)
        squares, error = sums.diagonal(axis1=1, axis2=2), sums[:, p]
        if not well_centred(squares, error * (np.arange(error.shape[1]) != p)):
            return None

        scaling, ys = Scaling.of_responses(model), np.s_[:, p + 1 :, None]
        y = Statistics.about(np, centre[ys], error[ys], squares[ys], scaling)
        kept, factor = (1 - scaling.intercept) * y.mean, ~y.empty / y.length
        xy = (sums[:, p + 1 :, :p] + (kept - error[ys]) * error[:, None, :p]) * factor
        xx, sides = sums[:, :p, :p].copy(), np.concatenate([error[:, None, :p], xy], axis=1)
        y_mean = (kept * factor)[..., 0]
        xx, xy, x = scale_moments(xx, sides, centre[:, :p], y_mean, Scaling.of_columns(model))
        return GramDesign(xx, xy, ((y.sd**2 + kept**2) * factor**2)[..., 0]), x, y

    def squared_errors(self, estimates: Estimates, chunk: range) -> tuple[Floats, Floats] | None:
        """Each fold's mean (B, L) on its test rows, and their weight. None if too many digits cancel."""
        (columns, coef, intercept), p = estimates, self.model.X.shape[1]
        B, L, C = len(chunk), coef.shape[1], len(self.centre) - p - 1
        steps = coef.reshape(B, L, len(columns), C).mT - self.model.origin[columns]
        level = intercept.reshape(B, L, C) + steps @ self.centre[columns] - self.centre[p + 1 :]
        terms = np.concatenate([steps, level[..., None], np.broadcast_to(-np.eye(C), (B, L, C, C))], axis=3)
        terms, used = terms.reshape(B, L * C, -1), np.r_[columns, p : p + 1 + C]
        products = self.products[chunk.start : chunk.stop]
        weight = products[:, p, p]
        if len(columns) < p:
            products = products[:, used[:, None], used]
        errors = np.vecdot(terms @ products, terms).reshape(B, L, C).sum(axis=2)
        sizes = (np.abs(terms) @ np.sqrt(np.linalg.diagonal(products))[:, :, None]).reshape(B, L, C)
        if ((sizes**2).sum(axis=2) > MOST_CANCELLED * errors).any():
            return None
        return errors / weight[:, None], weight * self.total


def in_file_order(X: Any, tests: Sequence[Ints], repeats: int) -> list[tuple[int, Ints]]:
    """Pairs of a fold and some of its rows, which finish one stretch of X before they start the next."""
    n, K = X.shape[0], len(tests) // repeats
    with running_on("cpu"):
        stretches = -(-n // (K * slab_rows(X, 1, n)))
    starts = np.arange(1, stretches) * n // stretches
    parts = [np.split(rows, np.searchsorted(rows, starts)) for rows in map(np.sort, tests)]
    return [(k, own[i]) for i in range(stretches) for k, own in enumerate(parts) if len(own[i])]
