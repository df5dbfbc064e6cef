"""Cross-validation and criterion curves."""

from typing import TYPE_CHECKING, Any, TypeIs

import numpy as np
from matplotlib.axes import Axes

from jaxlasso.results.drawing.canvas import axes, legend, mark_missed, missed_notes, set_title, tuning_axis

if TYPE_CHECKING:
    from jaxlasso.results.tuning import CrossValidation, Curve

CHOICES = {"min": ("minimum", "--"), "1se": ("one standard error", ":")}
RUNAWAY = 3  # an error this many times further from the least than the simplest fit's is off the scale


def has_folds(curve: Curve) -> TypeIs[CrossValidation]:
    return hasattr(curve, "fold_errors")


def plot_curve(curve: Curve, ax: Axes | None = None) -> Axes:
    ax = axes(ax)
    name = f"cross-validated {curve.measure_name}" if has_folds(curve) else curve.name  # type: ignore[attr-defined]
    handles: list[Any] = []
    several = curve.curves if has_folds(curve) else ()
    for each in several or [curve]:
        order = np.argsort(each.grid)
        label = each.label if several else name.split()[0]  # type: ignore[attr-defined]
        values = each.mean if has_folds(each) else each.errors
        handles += ax.plot(each.grid[order], values[order], lw=1.8, label=label)
        if has_folds(each) and each.path is curve.path:
            band = (each.mean - each.se)[order], (each.mean + each.se)[order]
            style: dict[str, Any] = {"color": handles[-1].get_color(), "alpha": 0.15, "lw": 0}
            handles.append(ax.fill_between(each.grid[order], *band, **style, label="± standard error"))
    for key, i in curve.choices.items():
        (rule, dashes), symbol = CHOICES[key], "λ" if curve.over == "lam" else curve.over
        rule = rule.replace("minimum", "maximum") if name.endswith(("AUC", "concordance")) else rule
        label = f"{rule}:\n{symbol} = {curve.grid[i]:.3g}, {curve.path.df[i]} nonzero"
        handles.append(ax.axvline(curve.grid[i], color="0.2", ls=dashes, lw=1.2, label=label))
    converged = curve.path.converged[None]
    if has_folds(curve):
        converged = np.r_[converged, curve.converged]
    legend(ax, handles + mark_missed(ax, curve.grid, np.logical_and.reduce(converged)))
    tuning_axis(ax, curve.over, curve.grid)
    ax.margins(x=0.02)  # or a choice at the grid's end would hide behind the frame
    ax.set_ylabel(name)
    notes = missed_notes(converged)
    if len(several) > 1:
        notes.append("The choices are made on this model's curve, which is the best")
    if curve._stops_too_soon:
        notes.append("The best score is at the grid's end; a smaller penalty may do better")
    if has_folds(curve) and cut_off_runaway(ax, curve):
        notes.append(f"Off the scale, the error rises to {curve.mean.max():.3g}")
    set_title(ax, curve.path.context.model, *notes)
    return ax


def cut_off_runaway(ax: Axes, cv: CrossValidation) -> bool:
    """An overfitted likelihood's deviance can grow so large that it flattens the part with the choices."""
    simplest = cv.lambdas.argmax()
    low, high = (cv.mean - cv.se)[cv.index_min], (cv.mean + cv.se)[simplest]
    if cv.measure != "deviance" or not 0 < RUNAWAY * (high - low) < cv.mean.max() - low:
        return False
    ax.set_ylim(low - 0.2 * (high - low), low + RUNAWAY * (high - low))
    return True
