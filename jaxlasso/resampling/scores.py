"""The errors of members' estimates on their test rows."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np

from jaxlasso.arrays import Floats, Ints, is_sparse
from jaxlasso.engine import Draw, Estimates, padded_loss
from jaxlasso.families.base import choices, named
from jaxlasso.families.cox import cox_loss
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import check_choice
from jaxlasso.prediction import linear_predictor
from jaxlasso.resampling.concordance import concordance
from jaxlasso.resampling.deviances import misclassified, own_deviances, weighted_errors
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.devices import running_on
from jaxlasso.runtime.memory import device_slab
from jaxlasso.runtime.portable import is_on_device, over_members, portable
from jaxlasso.slabs import read, slabs, times

Measure = Literal["deviance", "misclassification", "auc", "concordance"]
WIDEST = 2**14  # values for a row; with more, a slab would hold too few rows to repay reading the estimates


def check_measure(model: Model, measure: Measure) -> None:
    check_choice("measure", measure, get_args(Measure))
    if measure not in (family := model.settings.family).measures:
        fitting = [name for name in choices() if measure in named(name).measures]
        raise ValueError(
            f"{measure} is for the {' or '.join(fitting)} family. "
            f"For the {family} family, choose from: {', '.join(family.measures)}."
        )


class Tests(NamedTuple):
    """Each member's test rows, as rectangles (B, m) that are padded with rows of weight zero."""

    model: Model
    X: Any  # the model's, a device's copy of it, or another table
    rows: Ints
    weights: Floats
    y: Floats
    trained: Floats | None = None  # (B, n): the counts of the training rows, which Cox's deviance needs

    @classmethod
    def counted(cls, model: Model, counts: Floats, draw: Draw, table: Floats | None = None) -> Tests:
        """The rows whose `counts` (B, n) are positive, for members that were trained on `draw`."""
        most = max(np.count_nonzero(counts, axis=1).max(), 1)
        at = np.argsort(counts == 0, axis=1, kind="stable")[:, :most]
        return cls(
            model,
            model.X if table is None else table,
            at if draw.rows is None else np.take_along_axis(draw.rows, at, 1),
            np.take_along_axis(counts, at, 1) * model.weights[at],
            model.y[at] if draw.y is None else np.take_along_axis(draw.y, at, 1),
            draw.counts,
        )

    def pieces(self, estimates: Estimates) -> Iterator[Tests]:
        """A slab of each member's rows at a time."""
        width = len(self.rows) * (not is_sparse(self.X)) * len(estimates.columns) + estimates.intercept.size
        size = (width, device_slab()) if is_on_device(self.X) else (min(width, WIDEST),)
        for part in slabs(self.rows.shape[1], *size):
            yield self._replace(rows=self.rows[:, part], weights=self.weights[:, part], y=self.y[:, part])

    def predictors(self, estimates: Estimates) -> Any:
        """(B, m, L), or (B, m, L, C). They are on the device if X is."""
        (X, rows), (columns, coef, intercept) = self[1:3], estimates
        offset = self.model.offset[rows][:, :, None] if self.model.has_offset else None
        if is_on_device(X):
            return _predictors_on_device(X, rows, estimates, offset)
        if is_sparse(X) or self.model.outputs:
            tables = (X[own][:, columns] if is_sparse(X) else read(X, own, columns) for own in rows)
            members = zip(tables, coef, intercept, strict=True)
            eta = np.array([linear_predictor(*member, coef.ndim > 3) for member in members])
        else:
            eta = read(X, rows, columns) @ coef.mT
            eta += intercept[:, None]
        return eta if offset is None else eta + offset

    def weighted_errors(self, estimates: Estimates, measure: Measure, divisor: Floats) -> Floats:
        """(B, L): the sums over these rows, divided by `divisor` (B, 1)."""
        family, eta, shares = self.model.settings.family, self.predictors(estimates), self.weights / divisor
        if row_errors := misclassified if measure == "misclassification" else family.deviance:
            return np.asarray(weighted_errors(eta, self.y[:, :, None], shares, row_errors=row_errors))
        return (shares[:, None] @ own_deviances(np.asarray(eta), self.y[:, :, None], family.loss))[:, 0]

    def errors(self, fits: Any, measure: Measure = "deviance") -> tuple[Floats, Floats]:
        """The weighted means (B, L), and the weight (B,) that each rests on: zero where there is none."""
        total, estimates = self.weights.sum(axis=1), Estimates(*fits[:3])
        is_ranked, is_cox = measure in ("auc", "concordance"), self.model.settings.family.is_survival
        if not is_on_device(self.X) or is_cox:
            estimates = estimates._replace(coef=np.asarray(estimates.coef))
        if is_ranked:
            eta = np.concatenate([piece.predictors(estimates) for piece in self.pieces(estimates)], axis=1)
            found = np.array([*map(ranking, eta, self.y, self.weights, strict=True)])
            return found, total * ~np.isnan(found[:, 0])
        divisor = np.where(total > 0, total, 1)[:, None]
        if is_cox:
            return self._added_deviance(estimates) / divisor, total
        sums: Any = sum(
            piece.weighted_errors(estimates, measure, divisor) for piece in self.pieces(estimates)
        )
        return sums, total

    def _added_deviance(self, estimates: Any) -> Floats:
        """What the test rows add to the training rows' partial likelihood."""
        model, n, found = self.model, len(self.model.y), []
        assert self.trained is not None
        for b, trained in enumerate(self.trained):
            tested = np.round(np.bincount(self.rows[b], self.weights[b], n) / model.weights, 9)
            counts = np.array([trained + tested, trained])
            data = model.weighted(counts, model.offset)._replace(weights=counts * model.weights)
            eta = times(model.X, estimates.coef[b].T, estimates.columns).T
            with running_on("cpu"):
                both, alone = np.asarray(_values(*padded_loss(cox_loss(data), eta[None])))
            is_finite = np.isfinite(both) & np.isfinite(alone)  # past separation, the risks overflow
            found.append(2 * np.subtract(both, alone, out=np.full(len(both), np.inf), where=is_finite))
        return np.array(found)


def ranking(eta: Floats, y: Floats, weights: Floats) -> Floats:
    """A row that is censored at the time of an event has outlived it."""
    if y.ndim == 1:
        return concordance(eta.T, (y == 0) * 1, y > 0, weights)
    return concordance(
        eta.T, 2 * np.unique(y[:, 0], return_inverse=True)[1] + (y[:, 1] == 0), y[:, 1] > 0, weights
    )


@portable
def _predictors_on_device(xp: Any, X: Any, rows: Any, estimates: Estimates, offset: Any) -> Any:
    columns, coef, intercept = estimates
    values = X[rows] if len(columns) == X.shape[1] else X[rows[:, :, None], columns]
    eta = xp.einsum("bmu,blu...->bml...", values.astype(float), coef) + intercept[:, None]
    return eta if offset is None else eta + offset


@bounded_jit
def _values(losses: Any, eta: Any) -> Any:
    return over_members(lambda loss, own: jax.vmap(loss.value)(own), losses, eta)
