"""What a result keeps of its model, and the path of an estimator that factorises."""

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine import Batch
from jaxlasso.inputs.options import Settings
from jaxlasso.results import Path
from jaxlasso.results.context import Context


def context_of(batch: Batch, name: str, copies: tuple[tuple[int, ...], ...] = ()) -> Context:
    model = batch.model
    is_cox = model.settings.family.is_survival
    return Context(
        model=name,
        n=len(model.y),
        names=model.names,
        scale=batch.scale,
        has_offset=model.has_offset,
        copies=copies,
        t_ols=batch.t_ols,
        encoding=model.encoding,
        family=model.settings.family.saved_name,
        outputs=model.outputs,
        classes=model.classes,
        device=batch.runtime.name,
        convex=getattr(model.settings.penalty, "convex", True),
        mean_row=batch.whole.x_mean[0] if is_cox else None,
        mean_offset=float(np.average(model.offset, weights=model.weights)) if is_cox else 0.0,
    )


def factorised_path(batch: Batch, name: str, lambdas: Floats, standardised: Floats, pull: Floats) -> Path:
    """Of `standardised` coefficients (L, p) that needed no solver. `pull` is their negative gradient."""
    whole = batch.whole
    coef, intercept = whole.user_units(np.arange(len(batch.scale))).of(np, standardised[None], 0.0)
    gap = np.abs(pull).max(axis=1) / max(np.abs(whole.design.xy).max(), 1e-8)
    return Path(
        lambdas=lambdas,
        coef=coef[0],
        intercept=intercept[0],
        t=np.abs(coef[0]) @ batch.scale,
        gap=gap,
        converged=gap <= batch.model.settings.tol,
        n_iter=np.zeros(len(lambdas), int),
        context=context_of(batch, name),
    )


def name_of(settings: Settings) -> str:
    """Such as "Elastic net (l1_ratio 0.5, binomial)"."""
    ratio = float(settings.l1_ratio)
    plain = "Lasso" if ratio == 1 else "Elastic net" if ratio else "Ridge"
    name, _, own = str(settings.penalty or plain).partition(" (")
    details = [own.removesuffix(")"), f"l1_ratio {ratio:g}" * (0 < ratio < 1), "grouped" * settings.grouped]
    details.append(str(settings.family) * (not settings.family.is_least_squares))
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name
