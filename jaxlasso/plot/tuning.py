"""Cross-validation and criterion curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.plot.canvas import axes, legend, tuning_axis
from jaxlasso.results.tuning import CrossValidation, Curve

CHOICES = {"min": ("minimum", "--"), "1se": ("one standard error", ":")}


def plot_curve(curve: Curve, ax: Axes | None = None) -> Axes:
    ax = axes(ax)
    name = f"cross-validated {curve.measure_name}" if isinstance(curve, CrossValidation) else curve.name  # type: ignore[attr-defined]
    handles: list[Any] = []
    several = curve.curves if isinstance(curve, CrossValidation) else ()
    for each in several or [curve]:
        order = np.argsort(each.grid)
        label = each.label if several else name.split()[0]  # type: ignore[attr-defined]
        values = each.mean if isinstance(each, CrossValidation) else each.errors
        handles += ax.plot(each.grid[order], values[order], lw=1.8, label=label)
        if isinstance(each, CrossValidation) and each.path is curve.path:
            band = (each.mean - each.se)[order], (each.mean + each.se)[order]
            style: dict[str, Any] = {"color": handles[-1].get_color(), "alpha": 0.15, "lw": 0}
            handles.append(ax.fill_between(each.grid[order], *band, **style, label="± standard error"))
    for key, i in curve.choices.items():
        (rule, dashes), symbol = CHOICES[key], "λ" if curve.over == "lam" else curve.over
        rule = rule.replace("minimum", "maximum") if name.endswith(("AUC", "concordance")) else rule
        label = f"{rule}:\n{symbol} = {curve.grid[i]:.3g}, {curve.path.df[i]} nonzero"
        handles.append(ax.axvline(curve.grid[i], color="0.2", ls=dashes, lw=1.2, label=label))
    legend(ax, handles)
    tuning_axis(ax, curve.over, curve.grid)
    ax.set(ylabel=name, title=curve.path.context.model)
    return ax
