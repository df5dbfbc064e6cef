"""OLS, ridge, best subset and the lasso side by side."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats
from jaxlasso.engine import Batch, Estimates, Evidence, Members, Problems, Solved
from jaxlasso.inference.bootstrap import resample
from jaxlasso.inputs.model import Model, check_model
from jaxlasso.inputs.options import DataOptions, takes_threads
from jaxlasso.inputs.targets import Targets, check_size
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.linear import fit_ols, ridge_grid, ridge_path, smoother_of
from jaxlasso.models.smoother import ridge_members
from jaxlasso.models.subset import MOST_COLUMNS, fit_subsets, subset_members
from jaxlasso.resampling.folds import Folds, average_over_folds, check_folds
from jaxlasso.resampling.schemes import Scheme, check_scheme
from jaxlasso.results import Comparison, Fit
from jaxlasso.results.comparison import Entry
from jaxlasso.results.convergence import Certified, warn_unless_converged
from jaxlasso.selection.cross_validation import held_out
from jaxlasso.selection.grids import Scores, deep_enough, scores_of, stretched


@takes_threads
def compare(
    X: ArrayLike,
    y: ArrayLike,
    folds: Any = 10,
    n_resamples: int = 1000,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> Comparison:
    """Tune each estimator by cross-validation, and give its standard errors and prediction error.

    The error includes the tuning: each of the `folds` (a number, or a label for each row) is
    predicted by a model that was tuned on the other folds alone. OLS and ridge have their formulas'
    standard errors. Those of best subset and the lasso come from pairs resamples at the tuned size
    or penalty, each of which selects its columns again. An estimator that does not apply is skipped.

    >>> from jaxlasso.datasets import prostate
    >>> list(compare(*prostate(), n_resamples=100).entries)
    ['ols', 'ridge', 'best_subset', 'lasso']
    """
    model = check_model(X, y, options, DataOptions).require_least_squares("compare")
    nested = Nested.of(check_folds(model, folds, (X, y), seed=seed))
    resamples, whole = check_scheme(model, "pairs", n_resamples, seed), Batch(model, in_numpy=True)
    check_size(model, n_resamples, 1)
    entries, skipped = {}, {}

    try:
        fit = fit_ols(whole)
    except ValueError as error:
        skipped["ols"] = str(error)
    else:
        _, *error_and_se = nested.choose(nested.solve(partial(ridge_members, lambdas=np.zeros(1)), 1))
        entries["ols"] = Entry(fit, "none", fit.se, fit.intercept_se, "formula", *error_and_se)

    entries["ridge"] = tuned_ridge(whole, nested)
    if model.X.shape[1] <= MOST_COLUMNS:
        entries["best_subset"] = tuned_subset(whole, nested, resamples)
    else:
        skipped["best_subset"] = f"The exact search is limited to {MOST_COLUMNS} columns."
    entries["lasso"], evidence = tuned_lasso(model, nested, resamples)
    warn_unless_converged(model.settings, *evidence)
    return Comparison(entries, skipped, len(nested.outer.tests))


class Nested(NamedTuple):
    """K outer folds, each tuned on the other K - 1. Leaving out i and j serves both as inner folds."""

    outer: Folds
    pairs: list[tuple[int, ...]]  # each outer fold alone, then each two

    @classmethod
    def of(cls, outer: Folds) -> Nested:
        K, rows = len(outer.tests), np.concatenate(outer.tests)
        if outer.trains is not None or len(np.unique(rows)) < len(rows) or not 3 <= K <= 100:
            raise ValueError(
                f"compare tunes inside each fold, so it needs 3 to 100 folds that do not overlap, and that "
                f"each train on all other rows. These {K} do not qualify. Give folds as a number such as 10."
            )
        return cls(outer, [*combinations(range(K), 1), *combinations(range(K), 2)])

    def members(self) -> Members:
        tests = self.outer.tests
        left_out = [np.concatenate([tests[k] for k in pair]) for pair in self.pairs]
        return self.outer._replace(tests=left_out).members()

    def errors(self, estimates: Estimates | Solved, chunk: range) -> Floats:
        """(members, 2, L): the errors on the first and on the last fold that each member leaves out."""
        sides = ([self.outer.tests[self.pairs[m][end]] for m in chunk] for end in (0, -1))
        errors = [self.outer._replace(tests=side).scores(estimates, range(len(chunk)))[0] for side in sides]
        return np.stack(errors, axis=1)

    @property
    def weights(self) -> Floats:
        return np.array([self.outer.model.weights[test].sum() for test in self.outer.tests])

    def curve(self, errors: Floats) -> Floats:
        """(L,): the outer folds' total error."""
        return self.weights @ errors[: len(self.outer.tests), 0]

    def choose(self, errors: Floats) -> tuple[int, float, float]:
        """The best setting on all data, and the outer folds' error with its standard error.

        Settings go from simple to complex, so a tie goes to the simpler.
        """
        K, weights = len(self.outer.tests), self.weights
        inner = np.zeros((K, errors.shape[2]))
        for (i, j), (on_i, on_j) in zip(self.pairs[K:], errors[K:], strict=True):
            inner[i] += weights[j] * on_j
            inner[j] += weights[i] * on_i
        mean, se = average_over_folds(errors[np.arange(K), 0, inner.argmin(axis=1), None], weights)
        return int(self.curve(errors).argmin()), mean.item(), se.item()

    def solve(self, estimator: Callable[[Problems], Estimates], settings: int) -> Floats:
        """All members' `errors`."""
        batch = Batch(self.outer.model, self.members(), in_numpy=True)
        chunks = batch.map_members(
            settings, lambda problems, _, chunk: self.errors(estimator(problems), chunk)
        )
        return np.concatenate(list(chunks))


def tuned_ridge(whole: Batch, nested: Nested) -> Entry:
    smoother = smoother_of(whole)

    def attempt(depth: float) -> tuple[tuple[Floats, Floats], list[Scores]]:
        grid = stretched(ridge_grid(smoother, 100), depth)
        errors = nested.solve(partial(ridge_members, lambdas=grid), len(grid))
        return (grid, errors), [Scores(grid, nested.curve(errors))]

    grid, errors = deep_enough(attempt, whole.model)
    best, *error_and_se = nested.choose(errors)
    fit = ridge_path(whole, smoother, grid[best : best + 1], None)[0]
    return Entry(fit, f"lam = {fit.lam:.3g}", fit.se, fit.intercept_se, "formula", *error_and_se)


def tuned_subset(whole: Batch, nested: Nested, resamples: Scheme) -> Entry:
    n, p = whole.model.X.shape
    sizes = np.arange(min(p, n // 2) + 1 if n <= p + 1 else p + 1)
    best, *error_and_se = nested.choose(nested.solve(partial(subset_members, sizes=sizes), len(sizes)))
    size, batch = sizes[best : best + 1], Batch(whole.model, resamples.members(), in_numpy=True)
    chunks = batch.map_members(1, lambda problems, *_: subset_members(problems, size))
    _, coef, intercept = zip(*chunks, strict=True)
    se, intercept_se = (np.concatenate(field)[:, 0].std(axis=0, ddof=1) for field in (coef, intercept))
    fit = fit_subsets(whole, size)[0]
    return Entry(fit, f"k = {best}", se, float(intercept_se), "bootstrap", *error_and_se)


def tuned_lasso(model: Model, nested: Nested, resamples: Scheme) -> tuple[Entry, list[Certified]]:
    batch = Batch(model, nested.members())

    def attempt(depth: float) -> tuple[tuple[Targets, Floats, Evidence], list[Scores]]:
        grid = batch.grid(100, None, depth)
        chunks, evidence = held_out(batch, nested.errors, grid)
        errors = np.concatenate(chunks)
        scores = scores_of(batch, fit_path(batch, grid), nested.curve(errors), evidence.converged.all())
        return (grid, errors, evidence), [scores]

    grid, errors, evidence = deep_enough(attempt, model)
    best, *error_and_se = nested.choose(errors)
    chosen = Targets("lam", grid.values[best : best + 1], single=True)
    boot = resample(Batch(model, resamples.members()), chosen, resamples)
    fit = cast(Fit, boot.estimate)
    entry = Entry(fit, f"lam = {fit.lam:.3g}", boot.se, float(boot.intercept_se), "bootstrap", *error_and_se)
    return entry, [evidence, boot, fit]
