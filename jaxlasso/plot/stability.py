"""Stability paths."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.plot.canvas import axes, grey_lines, legend, tuning_axis
from jaxlasso.plot.coefficients import NAMED_LINES
from jaxlasso.results import Stability


def plot_stability(stable: Stability, ax: Axes | None = None) -> Axes:
    ax, x, along = axes(ax), stable.lambdas, stable.path_frequency
    named = np.argsort(-stable.frequency, kind="stable")[: min(len(stable.selected), NAMED_LINES)]
    grey_lines(ax, x, along, named)
    labels = [f"{stable.feature_names[j]} ({stable.frequency[j]:.0%})" for j in named]
    lines: list[Any] = [
        ax.plot(x, along[:, j], lw=1.8, label=label)[0] for j, label in zip(named, labels, strict=True)
    ]
    lines.append(ax.axhline(stable.threshold, color="0.2", ls="--", lw=1.2, label="threshold"))
    if (beyond := along.sum(axis=1) > stable.q).any():
        label = f"halves average\nover q = {stable.q}"
        lines.append(ax.axvspan(x[beyond.argmax()], x[-1], color="0.93", zorder=0, label=label))
    legend(ax, lines)
    tuning_axis(ax, "lam", x)
    title = f"Stability selection: at most {stable.bound:.2g} false selections expected"
    ax.set(ylabel="share of half-samples that select the column", ylim=(-0.02, 1.02), title=title)
    return ax
