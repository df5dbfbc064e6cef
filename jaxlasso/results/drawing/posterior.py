"""Posterior medians and credible intervals, times `s_j` as in the other pictures of coefficients."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.results.drawing.canvas import axes, legend
from jaxlasso.results.drawing.coefficients import NAMED_POINTS, name_rows

if TYPE_CHECKING:
    from jaxlasso.results.posterior import Posterior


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
