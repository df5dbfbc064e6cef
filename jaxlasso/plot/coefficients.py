"""Coefficients at one penalty or along a path, with bootstrap bands.

They are drawn as the penalty sees them, times `s_j`, so that columns in any units can be compared.
"""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.arrays import Floats, Ints
from jaxlasso.plot.canvas import axes, grey_lines, legend, tuning_axis
from jaxlasso.results import Bootstrap, Comparison, Debiased, Fit, LinearFit, Path, Subsets
from jaxlasso.results.context import Context

NAMED_LINES, NAMED_GROUPS, NAMED_POINTS = 10, 12, 30


def plot_path(path: Path, ax: Axes | None = None, against: str = "lam") -> Axes:
    if len(path) == 1:
        return plot_coefficients(path[0], ax)
    return draw_lines(path, shown_columns(path), None, axes(ax), against)


def plot_coefficients(fit: Fit, ax: Axes | None = None) -> Axes:
    columns = shown_columns(fit)
    if not isinstance(fit, LinearFit):
        return draw_points(fit, columns, None, axes(ax))
    bands = (fit.coef + np.outer([-1, 1], fit.se)) * fit.context.scale
    ax = draw_points(fit, columns, bands[:, columns], axes(ax))
    ax.set_title(f"{ax.get_title()}, ± one standard error")
    return ax


def plot_bootstrap(boot: Bootstrap, ax: Axes | None = None, level: float = 0.95) -> Axes:
    estimate = (
        boot.estimate[0] if isinstance(boot.estimate, Path) and len(boot.estimate) == 1 else boot.estimate
    )
    columns = shown_columns(estimate)
    context = estimate.context
    owners, output = np.divmod(columns, len(context.outputs or [None]))
    bands = boot.band(level, owners)
    bands = (bands[..., np.arange(len(columns)), output] if context.outputs else bands) * context.scale[
        owners
    ]
    if isinstance(estimate, Path):
        ax = draw_lines(estimate, columns, bands, axes(ax))
    else:
        ax = draw_points(estimate, columns, bands.reshape(2, len(columns)), axes(ax))
    ax.set_title(f"{ax.get_title()}, with {100 * level:g}% bands from {boot.n_resamples} resamples")
    return ax


def plot_intervals(result: Debiased, ax: Axes | None = None) -> Axes:
    context = result.fit.context
    columns = context.leading(result.sizes, NAMED_POINTS)
    bands = np.array([result.lower, result.upper])[:, columns]
    bands = np.where(np.isfinite(bands), bands, np.nan) * context.scale[columns]
    ax = draw_points(replace(result.fit, coef=result.coef), columns, bands, axes(ax))
    ax.set_title(f"Debiased lasso, with {result.intervals}")
    return ax


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Axes:
    ax, context, entries = axes(ax), comparison.context, comparison.entries
    columns = context.leading(comparison.sizes, NAMED_GROUPS)
    scale, handles = context.scale[columns], []
    for shift, (name, entry) in zip(np.linspace(-0.27, 0.27, len(entries)), entries.items(), strict=True):
        coef, se, places = entry.fit.coef[columns] * scale, entry.se[columns] * scale, np.arange(len(columns))
        handles.append(ax.errorbar(coef, places + shift, xerr=se, fmt="o", ms=4, lw=1.2, label=name))
    legend(ax, handles)
    name_rows(ax, context, columns, "Estimates ± one standard error")
    return ax


def shown_columns(estimate: Fit | Path) -> Ints:
    size = np.abs(np.atleast_2d(estimate.context.terms(estimate.coef))).mean(axis=0)
    return estimate.context.leading(size, NAMED_LINES if isinstance(estimate, Path) else NAMED_POINTS)


def coefficient_label(context: Context) -> str:
    return "coefficient" if (context.scale == 1).all() else "coefficient × standard deviation of its column"


def positions(path: Path, against: str) -> Floats:
    first = "size" if isinstance(path, Subsets) else "lam"
    if against not in (first, "t", "s"):
        raise ValueError(f"against is {against!r}. Choose from: {first!r}, 't', 's'.")
    values = getattr(path, {"lam": "lambdas", "size": "sizes"}.get(against, against))
    if np.isnan(values).any():
        raise ValueError('s needs a unique least-squares fit, which these data lack. Use against="t".')
    return values


def draw_lines(path: Path, columns: Ints, bands: Floats | None, ax: Axes, against: str = "lam") -> Axes:
    x = positions(path, against)
    order = np.argsort(x)
    x, coef = x[order], path.context.terms(path.coef[order]) * path.context.term_scale
    grey_lines(ax, x, coef, columns)
    names = path.context.term_names
    lines, ends = [], coef[0 if against == "lam" else -1, columns]
    for k in np.argsort(-ends, kind="stable"):  # the legend reads like the lines' ends
        j = columns[k]
        lines += ax.plot(x, coef[:, j], lw=1.8, label=names[j])
        if bands is not None:
            ax.fill_between(x, *bands[:, order, k], color=lines[-1].get_color(), alpha=0.13, lw=0)
    legend(ax, lines)
    tuning_axis(ax, against, x)
    ax.set(ylabel=coefficient_label(path.context), title=f"{path.context.model} path")
    return ax


def draw_points(fit: Fit, columns: Ints, bands: Floats | None, ax: Axes) -> Axes:
    places = np.arange(len(columns))
    name_rows(ax, fit.context, columns, fit.context.model + f" at λ = {fit.lam:.3g}" * (fit.lam > 0))
    if bands is not None:
        ax.hlines(places, bands[0], bands[1], lw=6, alpha=0.3)
    ax.plot((fit.context.terms(fit.coef) * fit.context.term_scale)[columns], places, "o")
    return ax


def name_rows(ax: Axes, context: Context, columns: Ints, title: str) -> None:
    names = context.term_names
    ax.axvline(0, color="0.8", lw=0.8, zorder=0)
    ax.set_yticks(np.arange(len(columns)), [names[j] for j in columns], parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.set(xlabel=coefficient_label(context), title=title)
