"""Each member's loss, for the families other than least squares."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlasso import core
from jaxlasso.arrays import Bools, Floats
from jaxlasso.engine.compilation import bounded_jit
from jaxlasso.engine.inputs import Model

UNSEEN = 1e-5  # the probability, or the share of the usual mean count, of what a member never saw
TERMS = {"binomial": core.logistic, "poisson": core.poisson, "multinomial": core.multinomial}


class Losses(NamedTuple):
    loss: Any  # every array has a leading axis for the members, of length one if they share it
    start: Floats  # (B,) or (B, C): about the null model's intercept, which the loss's offset includes
    lost_outcome: Bools  # (B,): a class, all positive counts or all events are missing


def losses_of(model: Model, counts: Floats, offset: Floats) -> Losses:
    """For members with these `counts` (B, n). `offset` is (n,) or (n, C)."""
    family, weights = model.settings.family, counts * model.weights
    weights = weights / weights.sum(axis=1, keepdims=True)
    if family == "cox":
        lost = weights @ model.y[:, 1] == 0
        return Losses(cox_loss(model, counts, weights, offset), np.zeros(len(counts)), lost)

    y, offset = model.y.T[None], offset.T[None]
    mean, lost = weights @ model.y, np.zeros(len(counts), bool)
    if family in TERMS:  # without a little of each outcome, the intercept would have no finite optimum
        missing = (mean == 0) | ((weights @ (1 - model.y) == 0) & (family == "binomial"))
        if (lost := missing.reshape(len(counts), -1).any(axis=1)).any():
            usual = {"binomial": 0.5, "poisson": model.y.mean()}.get(family, 1 / model.y[0].size)
            y = np.where(lost, (y + UNSEEN * (usual - y)).T, y.T).T
            mean = np.einsum("b...n,bn->b...", y, weights)

    terms, start = TERMS.get(family) or family.loss, np.zeros_like(mean)
    if family not in TERMS:
        check_loss(family, y[0], offset[0])
    if model.settings.fit_intercept and family == "poisson":
        start = np.log(mean / (weights @ np.exp(offset[0] - offset.max()))) - offset.max()
    elif model.settings.fit_intercept and family in TERMS:
        start = np.log(mean / (1 - mean) if family == "binomial" else mean) - weights @ offset[0].T
    elif model.settings.fit_intercept:
        start = np.asarray(null_intercepts(y[0], weights, offset[0], terms=terms))
    return Losses(core.RowLoss(terms, y, weights, offset + start[..., None]), start, lost)  # type: ignore[arg-type]


def check_loss(family: Any, y: Floats, offset: Floats) -> None:
    values = np.asarray(family.loss(jnp.asarray(y), jnp.asarray(offset)))
    if values.shape != y.shape:
        raise ValueError(
            f"The loss gave shape {values.shape}. It must give one value for each row: {y.shape}."
        )
    for i in np.flatnonzero(~((values >= 0) & (values < np.inf))):
        raise ValueError(
            f"The loss is {values[i]} for y = {y[i]:g} and eta = {offset[i]:g}, but must be finite and never "
            "negative. Subtract its least value for that y."
        )


@bounded_jit
def null_intercepts(y: Array, weights: Array, offset: Array, *, terms: Any) -> Array:
    """By bisection, on a scale that is logarithmic away from zero."""

    def one(own: Array) -> Array:
        def halve(k: Array, at: Array) -> Array:
            pull = core.RowLoss(terms, y, own, offset).residual(jnp.full_like(y, jnp.sinh(at))).sum()
            return at + 32 * 0.5**k * jnp.where(jnp.isnan(pull), -jnp.sign(at), jnp.sign(pull))

        return jnp.sinh(lax.fori_loop(0, 56, halve, 0.0))

    return jax.vmap(one)(weights)


def cox_loss(model: Model, counts: Floats, weights: Floats, offset: Floats) -> core.Cox:
    """Under Efron's rule, a row that is drawn twice is two tied events."""
    (B, n), (time, status) = counts.shape, model.y.T
    order = np.argsort(-time, kind="stable")
    last_tied = np.searchsorted(-time[order], -time[order], side="right") - 1
    events = (weights * status)[:, order]
    totals = np.array([np.bincount(last_tied, own, n) for own in events])
    place, mass, fraction = last_tied[None], events, None
    if model.settings.ties == "efron":
        copies = np.where((counts % 1 == 0).all(axis=1, keepdims=True), counts, counts > 0)[:, order] * (
            events > 0
        )
        size = n * int(np.ceil(max(copies.sum(axis=1).max(), 1) / n))
        place, (mass, fraction) = np.zeros((B, size), int), np.zeros((2, B, size))
        for b, own in enumerate(copies.astype(int)):
            at = last_tied.repeat(own)
            tied, used = np.bincount(at, minlength=n)[at], slice(len(at))
            place[b, used], mass[b, used] = at, totals[b, at] / tied
            fraction[b, used] = (np.arange(len(at)) - np.searchsorted(at, at)) / tied
    least = np.take_along_axis(totals, place, 1) * (1 if fraction is None else 1 - fraction)
    saturated = (mass * np.log(np.where(mass > 0, least, 1))).sum(axis=1)
    shared = (field[None] for field in (offset, status, order, last_tied))
    return core.Cox(weights, *shared, place, mass, fraction, saturated)  # type: ignore[arg-type,call-arg]
