"""One metric of a Monte Carlo study."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.results.drawing.canvas import axes, legend, set_title
from jaxlasso.results.table import count

if TYPE_CHECKING:
    from jaxlasso.results import Simulation

LABELS = {"se_ratio": "estimated over true standard error", "selected": "share selected"}


def plot_simulation(study: Simulation, ax: Axes | None = None, metric: str | None = None) -> Axes:
    metrics = list(dict.fromkeys(row.metric for row in study.findings))
    metric = metric or ("se_ratio" if "se_ratio" in metrics else "model_error")
    if metric not in metrics:
        raise ValueError(f"metric is {metric!r}. This study has: {', '.join(metrics)}.")
    rows = [row for row in study.findings if row.metric == metric]
    names = list(dict.fromkeys(row[:2] for row in rows))
    groups = list(dict.fromkeys(row.coefficients for row in rows))
    ax, handles = axes(ax), []
    for i, group in enumerate(groups):
        own = [row for row in rows if row.coefficients == group]
        places = np.array([names.index(row[:2]) for row in own]) + 0.25 * (i - (len(groups) - 1) / 2)
        values, errors = np.array([row[4:] for row in own]).T
        handles.append(
            ax.errorbar(values, places, xerr=2 * errors, fmt="o", ms=5, label=f"{group} coefficients")
        )
    if target := {"se_ratio": 1, "coverage": study.level}.get(metric):
        ax.axvline(target, color="0.2", ls="--", lw=1)
    legend(ax, handles if groups != ["all"] else [])
    ax.set_yticks(range(len(names)), [", ".join(filter(None, name)) for name in names])
    label = LABELS.get(metric, metric.replace("_", " "))
    ax.set(xlabel=f"{label}, ± two Monte Carlo errors", ylim=(len(names) - 0.5, -0.5))
    replications = len(next(iter(study.estimates.values())))
    notes = [f"{count(study.missed, 'fit')} did not converge"] if study.missed else []
    set_title(ax, f"{count(replications, 'replication')} of {study.n} × {len(study.coef)}", *notes)
    return ax
