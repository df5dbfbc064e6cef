"""Confidence intervals, drawn times their columns' standard deviations so that they can be compared."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.results.drawing.canvas import axes
from jaxlasso.results.drawing.coefficients import NAMED_POINTS, name_rows

if TYPE_CHECKING:
    from jaxlasso.results import Debiased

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
