"""A bootstrap, drawn as the resamples themselves.

A filled band or a bar would pass for a confidence interval, which the spread of a biased estimate is not.
"""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxlasso.arrays import Floats, Ints, check_level
from jaxlasso.results.drawing.canvas import axes, missed_notes, set_title
from jaxlasso.results.drawing.coefficients import (
    draw_lines,
    draw_points,
    estimate_notes,
    is_path,
    name_of,
    shown_columns,
)

if TYPE_CHECKING:
    from jaxlasso.results import Bootstrap, Fit, Path

DRAWN_PATHS, DRAWN_POINTS = 15, 200  # resamples
ROW_HEIGHT = 0.3  # to either side of a column's row


def plot_bootstrap(boot: Bootstrap, ax: Axes | None = None, level: float = 0.95) -> Axes:
    estimate = boot.estimate
    if is_path(estimate) and len(estimate) == 1:
        estimate = estimate[0]
    columns = shown_columns(estimate)
    edges, resamples = spread(boot, columns, level, DRAWN_PATHS if is_path(estimate) else DRAWN_POINTS)
    ax = axes(ax)
    if is_path(estimate):
        draw_resampled_paths(ax, estimate, columns, edges, resamples)
    else:
        draw_resampled_points(ax, estimate, columns, edges[:, 0], resamples[:, 0])
        write_selection_frequencies(ax, estimate.context.terms(boot.selection_frequency).ravel()[columns])
    some = f"{len(resamples)} of " * (len(resamples) < boot.n_resamples)
    retuned = " that each chose their own λ" * (boot.retuning is not None)
    some, kind = (some, "") if len(resamples) else ("the spread of ", "normal ")
    set_title(
        ax,
        f"{name_of(estimate)}, and {some}its {boot.n_resamples} resamples{retuned}",
        f"Dotted: {kind}{100 * level:g}% bands of the resamples' spread, not confidence intervals",
        *estimate_notes(estimate, columns),
        *missed_notes(boot.converged, "resampled fit"),
    )
    return ax


def spread(boot: Bootstrap, terms: Ints, level: float, most: int) -> tuple[Floats, Floats]:
    """The bands' edges (2, L, terms) and the first resamples (most, L, terms), on the picture's scale."""
    context = boot.estimate.context
    outputs, L = len(context.outputs or [None]), len(boot.lambdas)
    columns, output = np.divmod(terms, outputs)
    at = boot._at(columns)
    if boot.samples.pieces:
        edges, first = (
            boot.band(level, columns),
            boot._at_full_size(boot.samples[(slice(most), *at)], columns),
        )
    else:
        check_level(level)
        reach = NormalDist().inv_cdf((1 + level) / 2) * (boot.se / boot.rescaling)[at]
        edges = boot._at_full_size(boot.mean[at] + np.array([-reach, reach]), columns)
        first = edges[:0]

    def of_terms(values: Floats) -> Floats:
        by_output = values.reshape(len(values), L, len(terms), outputs)
        return by_output[..., np.arange(len(terms)), output] * context.term_scale[terms]

    return of_terms(edges), of_terms(first)


def draw_resampled_paths(ax: Axes, path: Path, columns: Ints, edges: Floats, resamples: Floats) -> None:
    order, faint = np.argsort(path.lambdas), len(resamples)
    styles, widths = [":", ":"] + ["-"] * faint, [1.2, 1.2] + [0.6] * faint
    for k, line in draw_lines(ax, path, columns).items():
        curves = [np.c_[path.lambdas, values[:, k]][order] for values in (*edges[::-1], *resamples)]
        colors = [(line.get_color(), alpha) for alpha in [0.9, 0.9] + [0.16] * faint]
        ax.add_collection(LineCollection(curves, colors=colors, ls=styles, lw=widths, zorder=1))
    ax.autoscale_view()


def draw_resampled_points(ax: Axes, fit: Fit, columns: Ints, edges: Floats, resamples: Floats) -> None:
    places = np.arange(len(columns))
    heights = places + np.linspace(-ROW_HEIGHT, ROW_HEIGHT, len(resamples))[:, None]
    if len(resamples):
        ax.scatter(resamples, heights, s=5, color="0.45", alpha=0.35, lw=0, label="resamples")
    both = np.tile(places, 2)
    ax.vlines(edges.ravel(), both - 1.5 * ROW_HEIGHT, both + 1.5 * ROW_HEIGHT, ls=":", label="bands")
    draw_points(ax, fit, columns)


def write_selection_frequencies(ax: Axes, shares: Floats) -> None:
    margin = ax.secondary_yaxis("right")
    margin.set_yticks(np.arange(len(shares)), [f"{share:.0%}" for share in shares])
    margin.set_ylabel("share of the resamples in which it is not zero")
