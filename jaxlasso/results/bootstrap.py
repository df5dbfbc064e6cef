"""The result of a bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Bools, Floats, Ints, as_offset, check_level
from jaxlasso.prediction import Scale, linear_predictor, on_scale
from jaxlasso.results.context import ENDS_EARLY
from jaxlasso.results.convergence import WithMembers, describe_convergence
from jaxlasso.results.fit import Fit, Path, spread_over
from jaxlasso.results.samples import Samples
from jaxlasso.results.table import Summarised, Table, count, percentages, rank_notes, with_errors
from jaxlasso.slabs import slabs
lazy from jaxlasso.results.drawing.bootstrap import plot_bootstrap

SLAB = 2**23  # values of `samples` made dense at once


class Retuning(NamedTuple):
    """How each resample chose its own penalty."""

    folds: int
    rule: str
    lambdas: Floats  # (B,)
    missed: int  # fits on the resamples' folds that did not converge


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Summarised, WithMembers):
    """B resamples at L penalties. At one penalty or bound, or with `retune`, the L axis is absent.

    Several responses or classes add a last axis.
    """

    estimate: Fit | Path  # on the data themselves
    method: str
    se: Floats  # (L, p): the standard deviation over resamples, with divisor B - 1, times `rescaling`
    mean: Floats  # (L, p)
    selection_frequency: Floats  # (L, p)
    samples: Samples  # (B, L, p)
    intercept_samples: Floats  # (B, L)
    gap: Floats  # (B, L)
    converged: Bools  # (B, L)
    lost: Ints  # (p,): resamples in which the column was constant, though it is not in the data
    lost_rank: int  # with `s=`: resamples whose least-squares fit is not unique
    lost_outcome: int  # resamples without a class, a positive count or an event
    units: str  # what was drawn, if not plain rows; for the title
    rescaling: Any  # of the spread of `samples`, to `se`: a number, or (L, 1)
    oob: Callable[[], Floats]
    pilot: Fit | None = None  # what the new responses scatter around, for the methods that keep X
    retuning: Retuning | None = None
    leverage: Any = 1.0  # the part of `rescaling` that allows for the fit's degrees of freedom
    status_codes: Ints | None = None  # (B, L), for `status`

    @property
    def _to_full_size(self) -> float:
        """The rest of `rescaling`, which takes subsamples to the size of the data."""
        return float(np.max(self.rescaling / self.leverage))

    @property
    def _by_penalty(self) -> Any:
        """`rescaling`, without the axis of the columns."""
        return self.rescaling[:, 0] if np.ndim(self.rescaling) else self.rescaling

    @property
    def n_resamples(self) -> int:
        return len(self.samples)

    @property
    def lambdas(self) -> Floats:
        return self.estimate.lambdas if isinstance(self.estimate, Path) else np.array([self.estimate.lam])

    @property
    def coef(self) -> Floats:
        return self.estimate.coef

    @property
    def intercept(self) -> Any:
        return self.estimate.intercept

    @property
    def intercept_se(self) -> Any:
        return self._by_penalty * self.intercept_samples.std(axis=0, ddof=1)

    @property
    def se_error(self) -> Floats:
        """The Monte Carlo error of `se`: how much it would vary with the seed."""
        B, variance = self.n_resamples, (self.se / self.rescaling) ** 2
        unit = np.where(variance > 0, variance, 1)
        fourth = self._by_columns(lambda x, at: ((x - self.mean[at]) ** 2 / unit[at]) ** 2, np.mean)
        return self.se / 2 * np.sqrt(np.maximum(fourth - (B - 3) / (B - 1), 0) / B)

    @property
    def bias(self) -> Floats:
        """The mean of the resamples less what they were drawn from: `pilot`, or else `estimate`.

        Around `estimate`, this leaves out the penalty's shrinkage, which both have alike.
        """
        return self._to_full_size**2 * (self.mean - (self.coef if self.pilot is None else self.pilot.coef))

    @property
    def oob_error(self) -> Any:
        """The mean error of each row under the resamples that left it out; NaN if none are left out."""
        self.samples.require()
        return self.oob() if isinstance(self.estimate, Path) else float(self.oob()[0])

    @property
    def lam_samples(self) -> Floats:
        """(B,): the penalty that each resample chose."""
        if self.retuning is None:
            raise AttributeError("The resamples did not choose their penalties. Pass retune=True.")
        return self.retuning.lambdas

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.estimate.feature_names

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None, scale: Scale = "link") -> Any:
        """The predictions of `estimate`."""
        return self.estimate.predict(X, offset, scale)

    def predict_se(self, X: ArrayLike, offset: ArrayLike | None = None, scale: Scale = "link") -> Floats:
        """The standard errors of `predict`, as estimates of the mean. The link's need no `offset`."""
        context = self.estimate.context
        if scale == "class":
            raise ValueError("Labels have no standard error. Choose the scale 'link' or 'response'.")
        rows, offset = context.check_rows(X), 0 if scale == "link" else offset
        centre, outputs = self.predict(rows, offset, scale), self.se.shape[-1:] if context.outputs else ()
        shifts = as_offset(offset, len(centre), context.outputs, context.kind.ignores_shifts)[:, None, None]
        around = centre.reshape(len(centre), 1, -1, *outputs)
        intercepts, sums = self.intercept_samples.reshape(-1, *around.shape[2:]), np.zeros((2, *around.shape))
        for chunk, columns, coef in self.samples.chunks():
            own_intercepts = intercepts[chunk] - context.reference(coef, scale, columns)
            for part in slabs(len(centre), len(chunk) * around[0].size, SLAB):
                eta = linear_predictor(rows[part][:, columns], coef, own_intercepts, bool(outputs))
                off = on_scale(eta + shifts[part], scale, context.family) - around[part]
                sums[:, part, 0] += off.sum(axis=1), (off**2).sum(axis=1)
        variance = np.maximum(sums[1] - sums[0] ** 2 / self.n_resamples, 0) / (self.n_resamples - 1)
        return self._by_penalty * np.sqrt(variance).reshape(centre.shape)

    def cov(self, columns: Any = None) -> Floats:
        """The covariance (L, k, k) of k `columns`, given by number or by name; by default of all.

        With several outputs, each column has a row for each of them.
        """
        context, B = self.estimate.context, self.n_resamples
        at = self._at(context.find(columns))
        mean = context.terms(self.mean[at])
        if mean.size * mean.shape[-1] > 2**28:
            raise ValueError(
                f"The covariance of {mean.shape[-1]} terms needs over 2 GiB. Choose some columns."
            )
        total = np.zeros((*mean.shape, mean.shape[-1]))
        for part in slabs(B, mean.size, SLAB):
            off = np.moveaxis(context.terms(self.samples[(part, *at)]) - mean, 0, -1)
            total += off @ off.mT
        rescaling = self.rescaling.reshape(-1, 1, 1) if np.ndim(self.rescaling) else self.rescaling
        return rescaling**2 * total / (B - 1)

    def quantile(self, q: ArrayLike, columns: Any = None) -> Floats:
        """Quantiles of the resamples, with the axes of `q` first; of all `columns`, or of those given."""
        levels = np.asarray(q, float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q is {q!r}, but quantiles go from 0 to 1.")
        chosen = self.estimate.context.find(columns)
        found = self._by_columns(lambda x, _: x, lambda x, axis: np.quantile(x, levels, axis), chosen)
        return self._at_full_size(found, chosen)

    def band(self, level: float = 0.95, columns: Any = None) -> Floats:
        """The lower and upper edge of the central `level` of the resamples. It is no confidence interval."""
        check_level(level)
        return self.quantile([(1 - level) / 2, (1 + level) / 2], columns)

    def _at(self, columns: Ints) -> tuple[Any, ...]:
        """The index of some columns, in any field."""
        return (..., columns, slice(None)) if self.estimate.context.outputs else (..., columns)

    def _at_full_size(self, values: Floats, columns: Ints) -> Floats:
        """Subsamples' values for some columns, drawn toward the estimate."""
        return values + (self._to_full_size - 1) * (values - self.coef[self._at(columns)])

    def _by_columns(self, transform: Any, reduce: Any, columns: Ints | None = None) -> Floats:
        """`reduce(transform(samples, index), axis=0)`, a few columns at a time; zero for unused ones."""
        columns = np.arange(len(self.lost)) if columns is None else columns
        used = np.flatnonzero(np.isin(columns, self.samples.used_columns()))
        result = reduce(0 * self.se[self._at(columns)][None], axis=0)
        for part in slabs(len(used), self.n_resamples * self.se.size // len(self.lost), SLAB):
            at = self._at(columns[used[part]])
            result[self._at(used[part])] = reduce(transform(self.samples[at], at), axis=0)
        return result

    def _tidy(self) -> dict[str, Any]:
        always = np.ones(np.shape(self.intercept))
        return self.estimate.context.tidy(
            self.lambdas if isinstance(self.estimate, Path) else None,
            coef=(self.intercept, self.coef),
            se=(self.intercept_se, self.se),
            mean=(self.intercept_samples.mean(axis=0), self.mean),
            selection_frequency=(always, self.selection_frequency),
        )

    def summary(self, lam: float | None = None) -> Table:
        """Estimates and standard errors: at the penalty nearest to `lam`, or at five along the path."""
        return self._table(max_rows=None, lam=lam)

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Draw the coefficients and some resamples, with dotted bands that hold the central `level` of all.

        The bands show how much the estimate varies. They are not confidence intervals, since the
        lasso is biased.
        """
        return plot_bootstrap(self, ax, level)

    def _notes(self) -> list[str]:
        notes = self._reasons()
        if self.retuning:
            folds, rule, lambdas, missed = self.retuning
            low, middle, high = np.quantile(lambdas, [0.25, 0.5, 0.75])
            misses = f" {count(missed, 'fit')} on their folds did not converge." if missed else ""
            notes.append(
                f"Each resample chose its penalty by {folds}-fold cross-validation ({rule}): "
                f"median {middle:.3g}, quartiles {low:.3g} and {high:.3g}.{misses}"
            )
        if (pilot := self.pilot) is not None:
            notes.append(f"Responses were drawn around {pilot.df} nonzero, from lam = {pilot.lam:.3g}.")
        if self.method == "subsample" or np.any(self.leverage != 1):
            noun = "subsamples" if self.method == "subsample" else "resamples"
            ends = dict.fromkeys(f"{end(self.rescaling):.3g}" for end in (np.min, np.max))
            notes.append(f"The spread of the {noun} is rescaled by {' to '.join(ends)}.")
        return notes

    def _table(self, max_rows: int | None, lam: float | None = None) -> Table:
        context, lambdas = self.estimate.context, self.lambdas
        at = spread_over(len(lambdas), 6)[len(lambdas) > 5 :]  # at λ_max there is nothing to see
        if lam is not None:
            if context.ends_early and lam < lambdas.min() * (1 - 1e-9):
                raise ValueError(
                    f"lam is {lam:.4g}, but the last penalty is {lambdas.min():.4g}. {ENDS_EARLY}"
                )
            at = np.abs(lambdas - lam).argmin(axis=0, keepdims=True)
        pairs = (
            (self.intercept, self.coef),
            (self.intercept_se, self.se),
            (np.nan * self.intercept, self.selection_frequency),
        )
        coef, se, frequency = (np.atleast_2d(context.with_intercepts(*pair))[at] for pair in pairs)
        sizes = (np.abs(coef) + se).max(axis=0)[-len(context.term_scale) :]
        labels, shown, hidden = context.rows(sizes, max_rows)
        coef, se = coef[:, shown], se[:, shown]

        columns: dict[str, Any] = {"": labels}
        if len(at) == 1:
            where, notes = f" at lam = {lambdas[at[0]]:.4g}", []
            columns |= {"coef": coef[0], "se": se[0], "selected": percentages(frequency[0, shown])}
        else:
            where, notes = "", [f"Estimate (standard error), at {len(at)} of {len(lambdas)} penalties."]
            for i, estimates, errors in zip(at, coef, se, strict=True):
                columns[f"[{i}] lam {lambdas[i]:.3g}"] = with_errors(estimates, errors)
        notes += hidden + self._notes()
        notes += context.lost_notes(self.lost, "Resamples", self.lost_outcome)
        notes += rank_notes(self.lost_rank, "resample")
        return Table.of(
            f"{context.model} on {context.shape}{where}, "
            f"{self.n_resamples} {self.method} resamples{self.units}: "
            + describe_convergence(self.gap, self.converged),
            columns,
            notes + context.notes(),
        )
