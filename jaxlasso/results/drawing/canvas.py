"""What all pictures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot

from jaxlasso.arrays import Bools, Floats, Ints

AXIS_LABELS = {"lam": "penalty λ", "t": "bound t", "s": "fraction s = t / t_OLS", "size": "number of columns"}


def axes(ax: Axes | None, size: tuple[float, float] = (8, 5)) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: Sequence[Any]) -> None:
    """Beside the axes, with the labels as plain text, whatever they hold."""
    if handles:
        labels = [str(handle.get_label()) for handle in handles]
        box = ax.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        for text in box.get_texts():
            text.set_parse_math(False)


def set_title(ax: Axes, title: str, *notes: str) -> None:
    """Under the title, a line for each thing that a reader must know to take the picture rightly."""
    size = "medium" if notes else rcParams["axes.titlesize"]
    ax.set_title("\n".join([title, *notes]), fontsize=size, parse_math=False)


def missed_notes(converged: ArrayLike, noun: str = "fit") -> list[str]:
    missed, size = np.count_nonzero(~np.asarray(converged)), np.size(converged)
    which = f"{missed} of {size} {noun}s" if size > 1 else f"The {noun}"
    return [f"{which} did not converge"] if missed else []


def mark_missed(ax: Axes, x: Floats, converged: Bools) -> list[Any]:
    """Crosses along the x axis, and their handle for the legend if there are any."""
    if converged.all():
        return []
    heights, along_axis = np.full(np.count_nonzero(~converged), 0.015), ax.get_xaxis_transform()
    return ax.plot(x[~converged], heights, "rx", ms=4, transform=along_axis, label="not converged")


def grey_lines(ax: Axes, x: Floats, values: Floats, named: Ints) -> None:
    """The columns of `values` that are not `named`, and not all zero."""
    others = np.setdiff1d(np.flatnonzero(values.any(axis=0)), named)
    if len(others):
        thin: dict[str, Any] = {"colors": "0.75", "lw": 0.6, "rasterized": len(others) > 500}
        ax.add_collection(LineCollection([np.c_[x, values[:, j]] for j in others], **thin))


def tuning_axis(ax: Axes, kind: str, values: Floats, linear: bool = False) -> None:
    """Set up the x axis so that models grow from left to right."""
    ax.set_xlabel(AXIS_LABELS[kind])
    if kind == "lam" and not linear:
        if values.min() > 0:
            ax.set_xscale("log")
        elif values.max() > 0:
            ax.set_xscale("symlog", linthresh=np.min(values[values > 0]))
    ax.margins(x=0)
    ax.xaxis.set_inverted(kind == "lam")
