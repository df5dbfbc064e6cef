"""Folds: which rows each one trains on, which it is tested on, and its error there."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine import Draw, Estimates, FoldSums, Members, Solved
from jaxlasso.inputs.model import Model, check_groups
from jaxlasso.inputs.options import check_count
from jaxlasso.lazy import Lazy
from jaxlasso.resampling.scores import Measure, Tests
from jaxlasso.runtime.memory import require_room


class Folds(NamedTuple):
    """Rows are numbered as in the model, which has none of weight zero."""

    model: Model
    tests: Sequence[Ints]
    trains: Sequence[Ints] | None = None  # None if each fold trains on all of its other rows
    repeats: int = 1
    sums: Lazy[FoldSums] | None = None

    @classmethod
    def of(
        cls, model: Model, tests: Sequence[Ints], trains: Sequence[Ints] | None = None, repeats: int = 1
    ) -> Folds:
        sums = FoldSums.when_needed(model, tests, repeats) if trains is None else None
        return cls(model, tests, trains, repeats, sums)

    def members(self) -> Members:
        left_out = self._padded if self.trains is None else None
        return Members(len(self.tests), self._draw, left_out, fold_sums=self.sums)

    def _draw(self, chunk: range) -> Draw:
        n, listed = len(self.model.y), self.tests if self.trains is None else self.trains
        counts = np.array([np.bincount(listed[k], minlength=n) for k in chunk], float)
        return Draw(1 - counts if self.trains is None else counts)

    def _padded(self, chunk: range) -> tuple[Ints, Floats]:
        """The test rows and their weights, as rectangles."""
        tests = self.tests[chunk.start : chunk.stop]
        sizes = np.array([len(test) for test in tests])[:, None]
        real = np.arange(sizes.max()) < sizes
        rows = np.zeros(real.shape, np.intp)
        rows[real] = np.concatenate(tests)
        return rows, self.model.weights[rows] * real

    def scores(
        self, estimates: Estimates | Solved, chunk: range, measure: Measure = "deviance", X: Any = None
    ) -> tuple[Floats, Floats]:
        """Each fold's score (folds, L) on its test rows, and the weight that it rests on.

        `X` is a device's copy of the model's.
        """
        sums = self.sums() if self.sums and self.sums.known else None
        if (
            sums
            and sums.tests is self.tests
            and (found := sums.squared_errors(Estimates(*estimates[:3]), chunk))
        ):
            return found
        model, (rows, weights) = self.model, self._padded(chunk)
        trained = self._draw(chunk).counts if model.settings.family.is_survival else None
        tests = Tests(model, model.X if X is None else X, rows, weights, model.y[rows], trained)
        return tests.errors(estimates, measure)


def average_over_folds(errors: Floats, weights: Floats, repeats: int = 1) -> tuple[Floats, Floats]:
    """The mean of `errors` (..., K, L) by the folds' `weights` (..., K), and its standard error.

    Repeats steady both figures, but add no data, so the divisor counts the folds of one repeat.
    """
    errors = np.where(weights[..., None] > 0, errors, 0)
    shares = (weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300))[..., None, :]
    mean, divisor = shares @ errors, np.count_nonzero(shares, axis=-1) / repeats - 1
    with np.errstate(invalid="ignore", over="ignore"):  # a fit without an optimum may have an infinite error
        variance = np.where(np.isinf(mean), np.inf, shares @ (errors - mean) ** 2)
    return mean[..., 0, :], np.sqrt(variance[..., 0, :] / np.maximum(divisor, 1))


def check_folds(model: Model, given: Any, data: tuple[Any, ...], repeats: int = 1, seed: int = 0) -> Folds:
    """`data` is what a splitter gets: X, y and the groups."""
    check_count("repeats", repeats, least=1)
    check_count("seed", seed, least=0)
    n, is_splitter = len(model.y), hasattr(given, "split") and not isinstance(given, str)
    if len(data) > 2 and not is_splitter:
        raise ValueError(
            "groups is for a splitter such as GroupKFold. To hold out each group, pass it as folds."
        )
    if isinstance(given, str):
        if given != "loo":
            raise ValueError(
                f'folds is {given!r}. Give a number, "loo", a label for each row, or a splitter.'
            )
        folds = Folds(model, list(np.arange(n)[:, None]))
    elif is_splitter:
        folds = from_splitter(model, given, data)
    elif isinstance(given, list | tuple) and given and isinstance(given[0], list | tuple):
        folds = from_splitter(model, SimpleNamespace(split=lambda *_: given), data)
    elif np.ndim(given):
        folds = from_labels(model, check_groups(model, "folds", given))
    else:
        check_count("folds", given, least=2)
        if given > n:
            raise ValueError(f"folds is {given}, but there are only {n} rows. Use at most {n} folds.")
        what = f"Drawing {repeats} repeats of folds of {n} rows"
        require_room(8 * n * repeats, what, "Ask for fewer repeats.")
        rng = np.random.default_rng(seed)
        tests = [np.sort(part) for _ in range(repeats) for part in deal(model, rng.permutation(n), given)]
        return Folds.of(model, tests, repeats=repeats)
    if repeats > 1:
        raise ValueError("repeats needs random folds. Give folds as a number, or leave repeats out.")
    if len(folds.tests) < 2:
        raise ValueError(
            f"There is {len(folds.tests)} fold with any weight in {n} rows, but at least 2 are needed."
        )
    return folds


def deal(model: Model, order: Ints, K: int) -> list[Ints]:
    """K folds of equal size. Each gets its share of every class, or of the events."""
    if (kinds := model.settings.family.strata(model.y[order])) is None:
        return np.array_split(order, K)
    return [order[np.argsort(kinds, kind="stable")][k::K] for k in range(K)]


def from_labels(model: Model, fold: Ints) -> Folds:
    return Folds.of(model, np.split(np.argsort(fold, kind="stable"), np.bincount(fold).cumsum()[:-1]))


def from_splitter(model: Model, splitter: Any, data: tuple[Any, ...]) -> Folds:
    """A fold whose test rows have no weight is left out."""
    n, position = len(model.y), np.full(model.n_given, -1)
    position[model.rows] = np.arange(n)
    trains, tests, complete = [], [], True
    for k, split in enumerate(splitter.split(*data)):
        train, test = (rows[rows >= 0] for rows in (position[np.asarray(part)] for part in split))
        if len(test) and not len(train):
            raise ValueError(f"Fold {k} has no training row of positive weight. Choose other folds.")
        if len(test):
            trains.append(train.astype(np.int32))
            tests.append(test)
            complete &= bool((np.bincount(np.r_[train, test], minlength=n) == 1).all())
    return Folds.of(model, tests, None if complete else trains, getattr(splitter, "n_repeats", 1))
