"""Stability paths."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.results.drawing.canvas import axes, grey_lines, legend, missed_notes, set_title, tuning_axis
from jaxlasso.results.drawing.coefficients import NAMED_LINES
from jaxlasso.results.table import count

if TYPE_CHECKING:
    from jaxlasso.results import Stability


def plot_stability(stable: Stability, ax: Axes | None = None) -> Axes:
    """Each curve rises to its column's `frequency`, so only those of selected columns reach the threshold."""
    ax, x, along = axes(ax), stable.lambdas, stable.running_frequency
    if along is None:  # only the curves' ends are known
        x, along = x[-1:], stable.frequency[None]
        ax.plot(np.full(along.size, x[0]), along[0], ".", color="0.6", clip_on=False)
    selected = len(stable.selected)
    named = np.argsort(-stable.frequency, kind="stable")[: min(selected, NAMED_LINES)]
    grey_lines(ax, x, along, named)
    lines: list[Any] = []
    for j in named:
        label = f"{stable.feature_names[j]} ({stable.frequency[j]:.0%})"
        lines += ax.plot(x, along[:, j], lw=1.8, marker="o", markevery=[-1], clip_on=False, label=label)
    lines.append(ax.axhline(stable.threshold, color="0.2", ls="--", lw=1.2, label="threshold"))
    legend(ax, lines)
    ax.update_datalim([(stable.lambdas[0], 0)])
    tuning_axis(ax, "lam", stable.lambdas)
    ax.set(ylabel=f"share of halves with the column among the first {stable.q} to enter", ylim=(-0.02, 1.02))
    set_title(
        ax,
        f"Stability selection: {selected} of {count(len(stable.frequency), 'column')} selected"
        + f", of which the top {len(named)} are named" * (len(named) < selected),
        f"At most {stable.bound:.3g} false selections expected, if the noise columns are exchangeable"
        + "\nand how often they are selected has one mode" * (stable.assumption == "unimodal"),
        *missed_notes(stable.converged, "half-sample fit"),
    )
    return ax
