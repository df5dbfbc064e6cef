"""A family is all that depends on the kind of response: its check, loss, null fit, mean and scores."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxlasso import core
from jaxlasso.arrays import Bools, Floats, Ints, as_floats, as_vector, check_finite, column_names
from jaxlasso.runtime.compilation import bounded_jit

LARGEST_LINK = 300  # its exponential can still be squared
UNSEEN = 1e-5  # the probability, or the share of the usual mean count, of what a fold or resample never saw
BY_NAME: dict[str, type[Family]] = {}


class Response(NamedTuple):
    y: Floats  # (n,); (n, C) for several responses or for the indicators of classes; (n, 2) for cox
    outputs: tuple[str, ...] | None = None  # the names of C responses or classes
    classes: NDArray[Any] | None = None


class Weighted(NamedTuple):
    """One response under the weights of B folds or resamples."""

    y: Floats
    offset: Floats  # (n,) or (n, C)
    counts: Floats  # (B, n): how often each row was drawn
    weights: Floats  # (B, n): the counts times the caller's weights, scaled to sum to one
    fit_intercept: bool
    ties: str


class Losses(NamedTuple):
    loss: Any  # every array has a leading axis of length B, or of length one if all share it
    start: Floats  # (B,) or (B, C): about the null model's intercept, which the loss's offset includes
    lost_outcome: Bools  # (B,): a class, all positive counts or all events are missing


class Family:
    """A subclass is known to `family=` by its name in lower case. It needs only a static `loss`.

    The defaults describe one numeric response, whose mean is the linear predictor `eta`. A result keeps
    only the name, so what it needs is read from the class.
    """

    is_least_squares: ClassVar[bool] = False  # its Gram matrix holds all that a solver needs
    is_survival: ClassVar[bool] = False  # y is a time and a status; there is no intercept, and no loss by row
    has_classes: ClassVar[bool] = False  # y holds labels, which a fit may separate
    has_one_odds: ClassVar[bool] = False  # eta is the log-odds of the second class against the first
    ignores_shifts: ClassVar[bool] = False  # adding one number to all outputs of eta changes nothing
    is_on_log_scale: ClassVar[bool] = False  # so a change of 1 in eta is a moderate one, whatever the data
    measures: ClassVar[tuple[str, ...]] = ("deviance",)  # for cross-validation
    outcome: ClassVar[str] = "a class"  # what a fold or resample can lose
    # Each row's `loss(y, eta)`, in jax.numpy. It is convex and differentiable in eta, and never negative.
    loss: Any
    # `deviance(xp, eta, y)`, for NumPy or jax.numpy, spares scores a compilation. It may overwrite eta.
    deviance: Any = None

    def __init_subclass__(cls) -> None:
        BY_NAME[cls.__name__.lower()] = cls

    def __str__(self) -> str:
        return self.saved_name

    @property
    def saved_name(self) -> str:
        return type(self).__name__.lower()

    @staticmethod
    def mean(eta: Floats) -> Floats:
        return eta

    @staticmethod
    def faults(y: Floats) -> tuple[Bools, str]:
        """The rows whose value is impossible, and the words that follow "is VALUE," in the message."""
        return np.zeros(len(y), bool), ""

    def response(self, given: Any, shape: tuple[int, ...], rows: Ints) -> Response:
        """The checked response on `rows`, which are those of positive weight. `shape` is X's."""
        (n, p), y = shape, as_floats("y", given, column_names(given), rows)
        if y.ndim == 2 and len(y) == n and y.shape[1] > 1:
            if not self.is_least_squares:
                raise ValueError(
                    f"y has {y.shape[1]} columns, but the {self} family takes one. Fit each in turn."
                )
            check_finite("y", y, column_names(given), rows)
            return Response(y[rows], column_names(given) or tuple(f"y{c}" for c in range(y.shape[1])))
        if y.ndim == 1 and n != len(y) == p:
            raise ValueError(
                f"X has {n} rows but y has {p} values; it needs one per row. "
                "If your samples are the columns of X, pass X.T."
            )
        y = as_vector("y", y, n)
        check_finite("y", y, rows=rows)
        wrong, fault = self.faults(y)
        for i in rows[wrong[rows]]:
            raise ValueError(f"y, row {i} is {y[i]}, {fault}. Correct the value, or choose another family.")
        return Response(y if len(rows) == n else y[rows])

    def strata(self, y: Floats) -> Floats | None:
        """A label for each row, if random folds should each get their share of every label."""
        return None

    def residual_size(self, y: Floats) -> float:
        """About that of the null model's residuals, which says what is rounding error."""
        return float(y.std())

    def losses(self, data: Weighted) -> Losses:
        """The loss of each fold or resample, in which a zero predictor is about the null model."""
        y, lost = self.with_every_outcome(data)
        mean = np.einsum("b...n,bn->b...", y, data.weights) if len(y) > 1 else data.weights @ data.y
        start = self.null_intercepts(data, mean) if data.fit_intercept else np.zeros_like(mean)
        loss: Any = core.RowLoss(self.loss, y, data.weights, data.offset.T[None] + start[..., None])  # type: ignore[arg-type]
        return Losses(loss, start, lost)

    def with_every_outcome(self, data: Weighted) -> tuple[Floats, Bools]:
        """The responses (1 or B, ..., n), and which folds or resamples lack an outcome."""
        return data.y.T[None], np.zeros(len(data.weights), bool)

    def null_intercepts(self, data: Weighted, mean: Floats) -> Floats:
        """The intercept of the model without columns, given the `mean` response. By default, by bisection."""
        return np.asarray(bisect_intercepts(data.y, data.weights, data.offset, terms=self.loss))


def exponential(eta: Floats) -> Floats:
    """Finite, however far a new row lies from the data."""
    return np.exp(np.minimum(eta, 700))


def blended(data: Weighted, lost: Bools, usual: float) -> tuple[Floats, Bools]:
    """Without a little of each outcome, the intercept would have no finite optimum where one is `lost`."""
    y = data.y.T[None]
    return np.where(lost, (y + UNSEEN * (usual - y)).T, y.T).T if lost.any() else y, lost


@bounded_jit
def bisect_intercepts(y: Array, weights: Array, offset: Array, *, terms: Any) -> Array:
    """On a scale that is logarithmic away from zero."""

    def one(own: Array) -> Array:
        def halve(k: Array, at: Array) -> Array:
            pull = core.RowLoss(terms, y, own, offset).residual(jnp.full_like(y, jnp.sinh(at))).sum()
            return at + 32 * 0.5**k * jnp.where(jnp.isnan(pull), -jnp.sign(at), jnp.sign(pull))

        return jnp.sinh(lax.fori_loop(0, 56, halve, 0.0))

    return jax.vmap(one)(weights)


def named(name: str) -> type[Family]:
    if name not in BY_NAME:
        raise ValueError(f"This version of jaxlasso has no {name} family. Upgrade it to use this result.")
    return BY_NAME[name]


def choices() -> list[str]:
    """The names that `family=` takes: those of the families that need no arguments."""
    return [name for name, kind in BY_NAME.items() if kind.__init__ is object.__init__]
