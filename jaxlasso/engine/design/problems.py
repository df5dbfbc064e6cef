"""A batch of standardised problems, and the way back to the user's units."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints, Tensor, Xp
from jaxlasso.core import ElasticNet
from jaxlasso.engine.design.base import Design
from jaxlasso.engine.design.scaling import Scaling, Statistics
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.portable import by_member

if TYPE_CHECKING:
    from jaxlasso.engine.path.outcome import Fits


class Estimates(NamedTuple):
    """B members' models at L settings, in the user's units. C outputs add a last axis."""

    columns: Ints  # (u,): the others are zero
    coef: Floats  # (B, L, u)
    intercept: Floats  # (B, L)

    @property
    def missed(self) -> int:
        """These come from factorisations, which cannot fail to converge."""
        return 0

    def head(self, members: int) -> Estimates:
        return Estimates(self.columns, self.coef[:members], self.intercept[:members])


class UserUnits(NamedTuple):
    """What turns the standardised coefficients of some columns into the user's."""

    unit: Floats  # (B, u), like x_mean
    x_mean: Floats
    y_mean: Floats  # (B,) or (B, C)

    def of(self, xp: Xp, coef: Tensor, intercept: Tensor) -> tuple[Tensor, Tensor]:
        """Steps from the origin, and intercepts, for `coef` (B, L, u) or (B, L, C, u). It is portable."""
        coef = coef * by_member(self.unit, coef)
        centre = xp.vecdot(coef, by_member(self.x_mean, coef))
        return coef.swapaxes(2, -1), self.y_mean[:, None] + intercept - centre


class Draw(NamedTuple):
    """How B members differ from the model's own data. Each field is (B, n), or None for no difference."""

    counts: Floats | None = None  # multiply the weights
    y: Floats | None = None
    rows: Ints | None = None  # of another matrix, which take the place of X

    def take(self, members: Ints | slice) -> Draw:
        return Draw(*(None if field is None else field[members] for field in self))  # type: ignore[arg-type]


class Source(NamedTuple):
    """Where the problems of a batch came from, should their rows be needed again."""

    draw: Callable[[int], Draw] = lambda member: Draw()
    matrix: Floats | None = None  # what a draw's `rows` refer to
    response: int | None = None  # the column of y, if it is one of several


@dataclasses.dataclass(frozen=True)
class Problems:
    """B problems. The design of a likelihood has one more column than X, for the intercept."""

    model: Model
    design: Design
    x_mean: Floats  # (B, p); zero without an intercept, like y_mean, but Cox's columns are centred too
    y_mean: Floats  # (B,) or (B, C): the intercept where all standardised coefficients are zero
    y_length: Floats  # (B,)
    unit: Floats  # (B, p): the user's coefficient is origin + unit * the standardised one
    origin: Floats  # (p,): the point nearest to zero within the bounds
    scale: Floats  # (B, p): s_j of the objective
    empty: Bools  # (B, p): constant columns, or without an intercept, columns of zeros
    lost_outcome: Bools  # (B,): a class, all positive counts or all events are missing
    adaptation: Floats | float = 1.0  # (B, p): multiplies the model's penalty factors
    apart: tuple[Problems, ...] = ()  # one for each response that is fitted on its own; this is the first
    likely: Bools | None = None  # (B, P): columns that an earlier solve used, for the first working set
    source: Source = Source()  # noqa: RUF009
    null_fits: list[Fits] = dataclasses.field(default_factory=list, init=False)  # the grid's, for the path
    penalties: dict[float, ElasticNet] = dataclasses.field(default_factory=dict, init=False)  # by l1_ratio

    @classmethod
    def of(cls, model: Model, design: Design, x: Statistics, y_mean: Floats, y_length: Floats) -> Problems:
        x = Statistics(*map(np.asarray, x))
        return cls(
            model=model,
            design=design,
            x_mean=Scaling.of_columns(model).intercept * x.mean,
            y_mean=y_mean,
            y_length=y_length,
            unit=y_length[:, None] / x.length,
            origin=model.origin,
            scale=x.sd if model.settings.standardize else np.ones_like(x.sd),
            empty=x.empty,
            lost_outcome=np.zeros(len(y_length), bool),
        )

    @property
    def x_length(self) -> Floats:
        return self.y_length[:, None] / self.unit

    def numbers(self, chunk: range) -> Ints:
        """Those of its members: `chunk`, with the last repeated for any that pad it on an accelerator."""
        return np.minimum(chunk.start + np.arange(len(self.unit)), chunk.stop - 1)

    def drawn_by(self, draw: Callable[[int], Draw], matrix: Floats | None) -> Problems:
        source = self.source._replace(draw=draw, matrix=matrix)
        apart = tuple(one.drawn_by(draw, matrix) for one in self.apart)
        return dataclasses.replace(self, source=source, apart=apart)

    def with_intercept(self, field: Tensor, value: float) -> Tensor:
        """A field (B, p) with a value for each of the design's columns."""
        if self.model.settings.family.is_least_squares:
            return field
        return np.concatenate([field, np.full((len(field), 1), value)], axis=1)

    def user_units(self, columns: Ints) -> UserUnits:
        x_mean = self.x_mean[:, columns] * self.model.has_intercept
        return UserUnits(self.unit[:, columns], x_mean, self.y_mean)

    def in_user_units(self, columns: Ints, coef: Floats) -> Estimates:
        """Standardised coefficients of least squares, as steps from `origin`."""
        return Estimates(columns, *self.user_units(columns).of(np, coef, 0.0))

    def penalty(self, l1_ratio: float) -> ElasticNet:
        """The elastic net at λ = 1 on the standardised coefficients, with a row of each field per member."""
        if l1_ratio not in self.penalties:
            self.penalties[l1_ratio] = self._penalty(l1_ratio)
        return self.penalties[l1_ratio]

    def _penalty(self, l1_ratio: float) -> ElasticNet:
        model, unit = self.model, self.unit
        weight = model.penalty_factor * self.adaptation * self.scale * unit / self.y_length[:, None] ** 2
        if model.bounds is None:
            upper = np.where(self.empty, 0, np.inf)
            lower = 0 - upper
        else:
            lower, upper = (np.where(self.empty, 0, (bound - self.origin) / unit) for bound in model.bounds)
        l1, l2 = weight, np.zeros(weight.shape)
        if l1_ratio < 1:  # seen from an origin other than zero, the ridge term has a slope
            ridge = (1 - l1_ratio) * self.scale
            l1, l2 = weight * (l1_ratio + ridge * np.abs(self.origin)), weight * ridge * unit
        return ElasticNet(
            *map(self.with_intercept, (l1, l2, lower, upper), (0, 0, -np.inf, np.inf), strict=True)
        )

    def free_within(self, allowed: Bools) -> ElasticNet:
        """No penalty on the `allowed` columns of the design, and all others held at zero."""
        box = self.penalty(1.0)
        return ElasticNet(*(np.where(allowed, field, 0.0) for field in (0, 0, box.lower, box.upper)))  # type: ignore[arg-type]
