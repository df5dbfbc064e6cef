"""What a result keeps of its model."""

from jaxlasso.engine.batch import Batch
from jaxlasso.results.context import Context


def context_of(batch: Batch, name: str, copies: tuple[tuple[int, ...], ...] = ()) -> Context:
    model = batch.model
    return Context(name, len(model.X), model.names, batch.scale, model.has_offset, copies, batch.t_ols)
