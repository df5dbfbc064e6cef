"""Coefficients at one penalty or along a path.

They are drawn as the penalty sees them, times `s_j`, so that columns in any units can be compared.
"""

from typing import TYPE_CHECKING, Any, TypeIs

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxlasso.arrays import Floats, Ints
from jaxlasso.results.drawing.canvas import (
    axes,
    grey_lines,
    legend,
    mark_missed,
    missed_notes,
    set_title,
    tuning_axis,
)

if TYPE_CHECKING:
    from jaxlasso.results import Comparison, Fit, Path
    from jaxlasso.results.context import Context

NAMED_LINES, NAMED_GROUPS, NAMED_POINTS = 10, 12, 30
BIAS_NOTE = "The bars leave out the bias of a penalty, and are not confidence intervals"


def plot_path(path: Path, ax: Axes | None = None, against: str = "lam") -> Axes:
    if len(path) == 1:
        return plot_coefficients(path[0], ax)
    ax, columns = axes(ax), shown_columns(path)
    draw_lines(ax, path, columns, against)
    set_title(ax, name_of(path), *estimate_notes(path, columns))
    return ax


def plot_coefficients(fit: Fit, ax: Axes | None = None) -> Axes:
    ax, columns, title = axes(ax), shown_columns(fit), name_of(fit)
    notes = estimate_notes(fit, columns)
    if hasattr(fit, "se"):
        bars = (fit.coef + np.outer([-1, 1], fit.se)) * fit.context.scale
        ax.hlines(np.arange(len(columns)), *bars[:, columns], lw=1.2)
        title += ", ± one standard error"
        notes += [BIAS_NOTE] * (fit.lam > 0)
    draw_points(ax, fit, columns)
    set_title(ax, title, *notes)
    return ax


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Axes:
    ax, context, entries = axes(ax), comparison.context, comparison.entries
    columns = context.leading(comparison.sizes, NAMED_GROUPS)
    scale, handles = context.scale[columns], []
    for shift, (name, entry) in zip(np.linspace(-0.27, 0.27, len(entries)), entries.items(), strict=True):
        coef, se, places = entry.fit.coef[columns] * scale, entry.se[columns] * scale, np.arange(len(columns))
        handles.append(ax.errorbar(coef, places + shift, xerr=se, fmt="o", ms=4, lw=1.2, label=name))
    legend(ax, handles)
    notes = [BIAS_NOTE, *largest_notes(len(columns), len(context.scale))]
    if comparison.skipped:
        notes.append(f"Skipped on these data: {', '.join(comparison.skipped)}")
    notes += missed_notes([entry.fit.converged for entry in entries.values()])
    name_rows(ax, context, columns, "Estimates ± one standard error", *notes)
    return ax


def shown_columns(estimate: Fit | Path) -> Ints:
    size = np.abs(np.atleast_2d(estimate.context.terms(estimate.coef))).mean(axis=0)
    return estimate.context.leading(size, NAMED_LINES if is_path(estimate) else NAMED_POINTS)


def is_path(estimate: Fit | Path) -> TypeIs[Path]:
    return hasattr(estimate, "lambdas")


def name_of(estimate: Fit | Path) -> str:
    model = estimate.context.model
    if is_path(estimate):
        return f"{model} path"
    return f"{model} at λ = {estimate.lam:.3g}" if estimate.lam > 0 else model


def largest_notes(shown: int, total: int) -> list[str]:
    """The largest of many stand out by chance alone, so a picture of them must say of how many."""
    return [f"Named: the {shown} largest of {total} coefficients"] if shown < total else []


def estimate_notes(estimate: Fit | Path, columns: Ints) -> list[str]:
    context, total = estimate.context, len(estimate.context.term_scale)
    notes = largest_notes(len(columns), total) if len(columns) else [f"All {total} coefficients are zero"]
    if context.kind.has_one_odds:
        notes.append(f"Log-odds of {context.classes[1]} against {context.classes[0]}")
    return notes + missed_notes(estimate.converged)


def coefficient_label(context: Context) -> str:
    return "coefficient" if (context.scale == 1).all() else "coefficient × standard deviation of its column"


def positions(path: Path, against: str) -> Floats:
    first = "size" if hasattr(path, "sizes") else "lam"
    if against not in (first, "t", "s"):
        raise ValueError(f"against is {against!r}. Choose from: {first!r}, 't', 's'.")
    values = getattr(path, {"lam": "lambdas", "size": "sizes"}.get(against, against))
    if np.isnan(values).any():
        raise ValueError('s needs a unique least-squares fit, which these data lack. Use against="t".')
    return values


def draw_lines(ax: Axes, path: Path, columns: Ints, against: str = "lam") -> dict[int, Line2D]:
    """Gives the line for each place in `columns`."""
    x, is_subsets = positions(path, against), hasattr(path, "sizes")
    # t and s can turn back along a path, so their fits are joined in the path's order.
    order = np.argsort(x) if against == "lam" or is_subsets else np.lexsort((x, -path.lambdas))
    x, coef = x[order], path.context.terms(path.coef[order]) * path.context.term_scale
    grey_lines(ax, x, coef, columns)
    names, ends = path.context.term_names, coef[0 if against == "lam" else -1, columns]
    style: dict[str, Any] = {"lw": 0.8, "marker": "o", "ms": 4} if is_subsets else {"lw": 1.8}
    lines = {
        int(k): ax.plot(x, coef[:, columns[k]], label=names[columns[k]], **style)[0]
        for k in np.argsort(-ends, kind="stable")  # the legend reads like the lines' ends
    }
    legend(ax, [*lines.values(), *mark_missed(ax, x, path.converged[order])])
    tuning_axis(ax, against, x, linear=hasattr(type(path), "events"))  # as it is between knots
    ax.set_ylabel(coefficient_label(path.context))
    return lines


def draw_points(ax: Axes, fit: Fit, columns: Ints) -> None:
    name_rows(ax, fit.context, columns, name_of(fit))
    ax.plot((fit.context.terms(fit.coef) * fit.context.term_scale)[columns], np.arange(len(columns)), "o")


def name_rows(ax: Axes, context: Context, columns: Ints, title: str, *notes: str) -> None:
    names = context.term_names
    ax.axvline(0, color="0.8", lw=0.8, zorder=0)
    ax.set_yticks(np.arange(len(columns)), [names[j] for j in columns], parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel(coefficient_label(context))
    set_title(ax, title, *notes)
