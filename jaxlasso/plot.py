"""Pictures. Results draw themselves with `plot()`; the three here explain the estimators."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jaxlasso import core
from jaxlasso.arrays import Floats
from jaxlasso.inputs.options import DataOptions
from jaxlasso.models.lasso import lasso
from jaxlasso.models.linear import ols, ridge
from jaxlasso.results.drawing.canvas import axes, legend
from jaxlasso.results.drawing.coefficients import coefficient_label
from jaxlasso.runtime.devices import running_on

__all__ = ["constraint_regions", "norm_balls", "shrinkage_functions"]

ANGLES = np.linspace(0, 2 * np.pi, 721)
CIRCLE = np.array([np.cos(ANGLES), np.sin(ANGLES)])


def unit_ball(r: float) -> Floats:
    """(2, points): the curve |b1|^r + |b2|^r = 1."""
    return np.sign(CIRCLE) * np.abs(CIRCLE) ** (2 / r)


def square_axes(ax: Axes | None) -> Axes:
    ax = axes(ax, (7, 5))
    ax.axhline(0, color="0.85", lw=0.8, zorder=0)
    ax.axvline(0, color="0.85", lw=0.8, zorder=0)
    ax.set_aspect("equal")
    return ax


def constraint_regions(
    X: ArrayLike, y: ArrayLike, s: float = 0.5, ax: Axes | None = None, **options: Unpack[DataOptions]
) -> Axes:
    """For two columns, the RSS ellipses that touch the L1 ball and the L2 ball.

    Each ball's radius is the share `s` of the least-squares fit's norm, on the standardised scale.
    """
    if np.shape(X)[1:] != (2,):
        raise ValueError(f"X has shape {np.shape(X)}, but the picture is of two columns. Pass X[:, [i, j]].")
    if not 0 < s < 1:
        raise ValueError(f"s is {s}, but must lie between 0 and 1 for the balls to bind.")
    full = ols(X, y, sigma2=1.0, **options)
    scale, ax = full.context.scale, square_axes(ax)
    centre, shape = full.coef * scale, np.linalg.cholesky(full.cov * np.outer(scale, scale))
    shrunk = ridge(X, y, t=s**2 * full.squared_norm, **options)
    fits = {"lasso": lasso(X, y, s=s, **options), "ridge": shrunk}
    handles: list[Any] = ax.plot(*centre, "k+", ms=10, label="least squares")
    for r, (name, fit) in enumerate(fits.items(), start=1):
        point, colour = fit.coef * scale, f"C{r - 1}"
        ball = np.linalg.norm(point, r) * unit_ball(r)
        radius = np.linalg.norm(np.linalg.solve(shape, point - centre))
        handles += ax.fill(*ball, color=colour, alpha=0.2, label=f"L{r} ball")
        handles += ax.plot(*(centre[:, None] + radius * shape @ CIRCLE), color=colour, label=f"RSS of {name}")
        handles += ax.plot(*point, "o", color=colour, label=name)
    legend(ax, handles)
    first, second = (f"{name}: {coefficient_label(full.context)}" for name in full.feature_names)
    ax.set_xlabel(first, parse_math=False)
    ax.set_ylabel(second, parse_math=False)
    return ax


def shrinkage_functions(lam: float = 1.0, ax: Axes | None = None) -> Axes:
    """Each estimate against least squares, for X'X = nI and the threshold or penalty `lam`."""
    if not 0 < lam < np.inf:
        raise ValueError(f"lam is {lam}, but must be positive.")
    ax, z = square_axes(ax), np.linspace(-3 * lam, 3 * lam, 1201)
    with running_on("cpu"):
        rules = core.soft_threshold, core.shrink_proportionally, core.hard_threshold
        soft, proportional, hard = (np.array(rule(z, lam)) for rule in rules)
    hard[np.flatnonzero(np.diff(hard == 0))] = np.nan  # a jump, not a steep line
    handles = ax.plot(z, z, color="0.6", ls=":", label="least squares")
    handles += ax.plot(z, soft, lw=3, label="lasso: soft")
    handles += ax.plot(z, proportional, label="ridge: proportional")
    handles += ax.plot(z, hard, label="best subset: hard")
    legend(ax, handles)
    ax.set(xlabel="least-squares coefficient", ylabel="estimate")
    return ax


def norm_balls(r: Sequence[float] = (4, 2, 1, 0.5, 0.1), ax: Axes | None = None) -> Axes:
    """The unit balls of |b1|^r + |b2|^r. They are convex for r >= 1, and have corners for r <= 1."""
    if not (np.ndim(r) == 1 and all(0 < power < np.inf for power in r)):
        raise ValueError(f"r is {r!r}, but must be a list of positive powers.")
    ax = square_axes(ax)
    legend(ax, [ax.plot(*unit_ball(power), label=f"r = {power:g}")[0] for power in r])
    ax.set(xlabel="β₁", ylabel="β₂")
    return ax
