"""What a result keeps of its model."""

import numpy as np

from jaxlasso.engine import Batch
from jaxlasso.inputs.options import Settings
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


def name_of(settings: Settings) -> str:
    """Such as "Elastic net (l1_ratio 0.5, binomial)"."""
    ratio = float(settings.l1_ratio)
    plain = "Lasso" if ratio == 1 else "Elastic net" if ratio else "Ridge"
    name, _, own = str(settings.penalty or plain).partition(" (")
    details = [own.removesuffix(")"), f"l1_ratio {ratio:g}" * (0 < ratio < 1), "grouped" * settings.grouped]
    details.append(str(settings.family) * (not settings.family.is_least_squares))
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name
