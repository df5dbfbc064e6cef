"""Coefficients at one penalty or along a path, with bootstrap bands.

They are drawn as the penalty sees them, times `s_j`, so that columns in any units can be compared.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxlasso.arrays import Floats, Ints
from jaxlasso.results import Bootstrap, Fit, Path
from jaxlasso.results.context import Context

NAMED_LINES, NAMED_POINTS = 10, 30


def plot_path(path: Path, ax: Axes | None = None) -> Axes:
    if len(path) == 1:
        return plot_coefficients(path[0], ax)
    return draw_lines(path, shown_columns(path), None, axes(ax))


def plot_coefficients(fit: Fit, ax: Axes | None = None) -> Axes:
    return draw_points(fit, shown_columns(fit), None, axes(ax))


def plot_bootstrap(boot: Bootstrap, ax: Axes | None = None, level: float = 0.95) -> Axes:
    if not 0 < level < 1:
        raise ValueError(f"level is {level}, but must lie between 0 and 1, such as 0.95.")
    estimate = (
        boot.estimate[0] if isinstance(boot.estimate, Path) and len(boot.estimate) == 1 else boot.estimate
    )
    columns = shown_columns(estimate)
    bands = np.quantile(boot.samples[..., columns], [(1 - level) / 2, (1 + level) / 2], axis=0)
    bands *= estimate.context.scale[columns]
    if isinstance(estimate, Path):
        ax = draw_lines(estimate, columns, bands, axes(ax))
    else:
        ax = draw_points(estimate, columns, bands.reshape(2, len(columns)), axes(ax))
    ax.set_title(f"{ax.get_title()}, with {100 * level:g}% bands from {boot.n_resamples} resamples")
    return ax


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(8, 5), layout="constrained")[1]


def shown_columns(estimate: Fit | Path) -> Ints:
    size = np.abs(np.atleast_2d(estimate.coef)).mean(axis=0)
    return estimate.context.leading(size, NAMED_LINES if isinstance(estimate, Path) else NAMED_POINTS)


def coefficient_label(context: Context) -> str:
    return "coefficient" if (context.scale == 1).all() else "coefficient × standard deviation of its column"


def draw_lines(path: Path, columns: Ints, bands: Floats | None, ax: Axes) -> Axes:
    order = np.argsort(path.lambdas)
    lambdas, coef = path.lambdas[order], path.coef[order] * path.context.scale
    others = np.setdiff1d(np.flatnonzero(coef.any(axis=0)), columns)
    if len(others):
        ax.add_collection(LineCollection([np.c_[lambdas, coef[:, j]] for j in others], colors="0.8", lw=0.6))
    lines = []
    for k in np.argsort(-coef[0, columns], kind="stable"):  # the legend reads like the lines' ends
        j = columns[k]
        lines += ax.plot(lambdas, coef[:, j], lw=1.8, label=path.feature_names[j])
        if bands is not None:
            ax.fill_between(lambdas, *bands[:, order, k], color=lines[-1].get_color(), alpha=0.13, lw=0)
    if lines:
        names = [str(line.get_label()) for line in lines]
        legend = ax.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)

    if lambdas[0] > 0:
        ax.set_xscale("log")
    elif lambdas[-1] > 0:
        ax.set_xscale("symlog", linthresh=lambdas[lambdas > 0][0])
    ax.margins(x=0)
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="penalty λ", ylabel=coefficient_label(path.context), title=f"{path.context.model} path")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_points(fit: Fit, columns: Ints, bands: Floats | None, ax: Axes) -> Axes:
    places = np.arange(len(columns))
    ax.axvline(0, color="0.8", lw=0.8)
    if bands is not None:
        ax.hlines(places, bands[0], bands[1], lw=6, alpha=0.3)
    ax.plot((fit.coef * fit.context.scale)[columns], places, "o")
    ax.set_yticks(places, [fit.feature_names[j] for j in columns], parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.set(xlabel=coefficient_label(fit.context), title=f"{fit.context.model} at λ = {fit.lam:.3g}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
