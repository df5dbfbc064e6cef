"""Confidence and credible intervals, drawn times `s_j` as in the other pictures of coefficients."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.results.drawing.canvas import axes, legend
from jaxlasso.results.drawing.coefficients import NAMED_POINTS, name_rows

if TYPE_CHECKING:
    from jaxlasso.results import Debiased, Posterior

SURVIVING, OTHER = "C0", "0.55"


def plot_intervals(result: Debiased, ax: Axes | None = None) -> Axes:
    ax, context, shown = axes(ax, (8, 6)), result.fit.context, result.most_significant(NAMED_POINTS)
    columns, places = result.columns[shown], np.arange(len(shown))
    known = np.isfinite(result.se[shown])
    coef, lower, upper = (
        np.where(known, values[shown], np.nan) * context.scale[columns]
        for values in (result.coef, result.lower, result.upper)
    )
    survives = result.p_adjusted < 1 - result.level
    for rows, color, face in ((survives[shown], SURVIVING, SURVIVING), (~survives[shown], OTHER, "white")):
        ax.hlines(places[rows], lower[rows], upper[rows], color=color, lw=1.6)
        ax.plot(coef[rows], places[rows], "o", color=color, markerfacecolor=face)
    for place in places[~known]:
        ax.text(0.01, place, "not identified", transform=ax.get_yaxis_transform(), va="center", color=OTHER)
    name_rows(ax, context, columns, title(result, len(shown), int(survives.sum())))
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return ax


def title(result: Debiased, shown: int, surviving: int) -> str:
    heading = f"Debiased lasso, with {result.intervals}"
    if shown < len(result.coef):
        heading += f": the {shown} most significant of {len(result.coef)}"
    if not (result.fit.converged and result.converged.all()):
        heading += "\nSome fits did not converge"
    verdict = {0: "None survives", 1: "1 (filled) survives"}.get(surviving, f"{surviving} (filled) survive")
    return f"{heading}\n{verdict} {result.adjustment}, at {100 * (1 - result.level):.3g}%"


def plot_posterior(posterior: Posterior, ax: Axes | None = None) -> Axes:
    ax, context = axes(ax), posterior.context
    columns = context.leading(np.abs(posterior.median), NAMED_POINTS)
    scale, places, p = context.scale[columns], np.arange(len(columns)), len(posterior.median)
    which = f": the {len(columns)} largest medians of {p}" if len(columns) < p else ""
    notes = [] if posterior.converged else ["The chains did not converge"]
    name_rows(ax, context, columns, context.model + which, *notes)
    lower, upper = posterior.lower[columns] * scale, posterior.upper[columns] * scale
    quartiles = np.quantile(posterior.samples[:, columns], [0.25, 0.75], axis=0) * scale
    outer = ax.hlines(places, lower, upper, lw=1.2, label=f"{100 * posterior.level:g}% credible")
    inner = ax.hlines(places, quartiles[0], quartiles[1], lw=6, alpha=0.4, label="50% credible")
    medians = ax.plot(posterior.median[columns] * scale, places, "o", ms=5, label="median")
    legend(ax, [*medians, inner, outer])
    return ax
