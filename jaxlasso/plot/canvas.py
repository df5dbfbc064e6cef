"""What all pictures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxlasso.arrays import Floats, Ints

AXIS_LABELS = {"lam": "penalty λ", "t": "bound t", "s": "fraction s = t / t_OLS", "size": "number of columns"}


def axes(ax: Axes | None, size: tuple[float, float] = (8, 5)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: Sequence[Any]) -> None:
    """Beside the axes, with the labels as plain text, whatever they hold."""
    if handles:
        labels = [str(handle.get_label()) for handle in handles]
        for text in ax.legend(
            handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
        ).get_texts():
            text.set_parse_math(False)


def grey_lines(ax: Axes, x: Floats, values: Floats, named: Ints) -> None:
    """The columns of `values` that are not `named`, and not all zero."""
    others = np.setdiff1d(np.flatnonzero(values.any(axis=0)), named)
    if len(others):
        thin: dict[str, Any] = {"colors": "0.75", "lw": 0.6, "rasterized": len(others) > 500}
        ax.add_collection(LineCollection([np.c_[x, values[:, j]] for j in others], **thin))


def tuning_axis(ax: Axes, kind: str, values: Floats) -> None:
    """Set up the x axis so that models grow from left to right."""
    ax.set_xlabel(AXIS_LABELS[kind])
    if kind == "lam":
        if values.min() > 0:
            ax.set_xscale("log")
        elif values.max() > 0:
            ax.set_xscale("symlog", linthresh=np.min(values[values > 0]))
    ax.margins(x=0)
    ax.xaxis.set_inverted(kind == "lam")
