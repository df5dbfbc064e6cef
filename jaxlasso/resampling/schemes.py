"""The resampling methods. Each gives the rows new counts, or gives them a new response."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import jax
import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.engine import Draw, Members
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import check_choice, check_count
from jaxlasso.lazy import Lazy
from jaxlasso.resampling.pilot import Pilot
from jaxlasso.resampling.stream import Jumps, Stretches, uniforms
from jaxlasso.resampling.units import Units, check_units
from jaxlasso.runtime.portable import portable
from jaxlasso.slabs import slabs

Method = Literal["pairs", "residual", "thresholded", "wild", "bayesian", "subsample"]
KEEP_DESIGN = ("residual", "thresholded", "wild")
CACHED = 2**16  # draws that are made at once; more leave the cache, and take three times as long


@dataclass(frozen=True)
class Scheme:
    """How to make resample b, from the seed and b alone."""

    method: Method
    units: Units
    size: int
    seed: int
    subsample_size: int = 0
    with_replacement: bool = False  # for subsamples
    indices: Ints | None = None  # (B, m): the caller's own draws, with -1 for a row of weight zero
    keeps_samples: bool = True

    @property
    def keeps_design(self) -> bool:
        return self.method in KEEP_DESIGN

    @property
    def rescaling(self) -> float:
        """What turns the spread of the resamples into that of samples of the full size."""
        if self.method != "subsample":
            return 1.0
        n = self.units.size
        m = self.units.share(self.subsample_size).sum() if self.indices is None else self.subsample_size
        return float(np.sqrt(m / (n if self.with_replacement else n - m)))

    def arguments(self) -> dict[str, Any]:
        """What decides the draws, under the caller's names."""
        return {
            "method": self.method,
            "n_resamples": self.size,
            "seed": self.seed,
            "clusters, strata or block_length": self.units,
            "subsample_size": self.subsample_size,
            "replace": self.with_replacement,
            "indices": self.indices,
            "keep_samples": None if self.keeps_samples else False,
        }

    def members(self, pilot: Pilot | None = None) -> Members:
        is_plain = self.method == "pairs" and self.indices is None and self.units.noun != "block"
        places = Lazy(partial(Stretches.places_of, self.seed, self.units.size))
        on_device = partial(self.counts_on_device, places) if is_plain else None
        return Members(self.size, lambda chunk: self.draw(chunk, pilot), counts_on_device=on_device)

    def draw(self, chunk: range, pilot: Pilot | None = None) -> Draw:
        if pilot is None:
            return Draw(counts=self.counts(chunk))
        if self.method == "wild":
            signs = np.where(self._chance(chunk) < 0.5, -1.0, 1.0)
            return Draw(y=pilot.with_signs(signs[:, self.units.of_row]))
        return Draw(y=pilot.with_residuals_of(self.rows(chunk)))

    def counts(self, chunk: range) -> Floats:
        """(B, n): how often each row is drawn, or its Dirichlet weight."""
        counts = np.empty((len(chunk), len(self.units.of_row)))
        for part in slabs(*counts.shape, CACHED):
            counts[part] = self._counts(chunk[part])
        return counts

    def counts_on_device(self, places: Lazy[Jumps], chunk: range, order: Ints | slice) -> Tensor:
        """`counts(chunk)[order]` of pairs resamples, made on the device."""
        starts, jumps = Stretches.of(self.seed, chunk, places())
        units = self.units._replace(noun=None)  # type: ignore[arg-type]  # a program takes no string
        return _pairs_counts(Stretches(starts.take(order), jumps), units)

    def _counts(self, chunk: range) -> Floats | Ints:
        units = self.units
        if self.indices is not None or (self.method == "pairs" and units.noun == "block"):
            return tally(self.rows(chunk) + 1, len(units.of_row) + 1)[:, 1:]
        chance = self._chance(chunk)
        if self.method == "bayesian":
            gamma, starts = -np.log1p(-chance), np.unique(units.first)
            totals = np.add.reduceat(gamma, starts, axis=1).repeat(units.peers[starts], axis=1)
            return (gamma / totals * units.peers)[:, units.of_row]
        if self.method == "pairs":
            drawn = units.with_replacement(chance)
        else:
            pick = units.with_replacement if self.with_replacement else units.shuffled
            drawn = pick(chance)[:, units.share(self.subsample_size)]
        return tally(drawn, units.size).take(units.of_row, axis=1)

    def rows(self, chunk: range) -> Ints:
        """(B, n): for each row, the one that takes its place."""
        if self.indices is not None:
            return self.indices[chunk.start : chunk.stop]
        if self.units.noun == "block":
            return self.units.moving_blocks(self._chance(chunk))
        return self.units.swapped_rows(self.units.with_replacement(self._chance(chunk)))

    def _chance(self, chunk: range) -> Floats:
        return uniforms(self.seed, chunk, self.units.size)


def tally(indices: Ints, n: int) -> Ints:
    cells = indices.astype(np.intp, copy=False) + n * np.arange(len(indices))[:, None]
    return np.bincount(cells.ravel(), minlength=len(indices) * n).reshape(-1, n)


@portable
def _pairs_counts(xp: Xp, stretches: Stretches, units: Units) -> Tensor:
    drawn = units.with_replacement(stretches.uniforms())
    tallies = jax.vmap(lambda own: xp.bincount(own, length=units.size))(drawn)
    return tallies[:, units.of_row].astype(float)


def check_scheme(
    model: Model,
    method: Method,
    n_resamples: int,
    seed: int,
    units: Units | None = None,
    subsample_size: int | None = None,
    with_replacement: bool | None = None,
    indices: Any = None,
    keep_samples: bool = True,
) -> Scheme:
    check_choice("keep_samples", keep_samples, [True, False])
    check_choice("method", method, get_args(Method))
    check_choice("replace", with_replacement, [None, True, False])
    check_count("n_resamples", n_resamples, least=2, limited=False)
    check_count("seed", seed, least=0)
    units = units or check_units(model)
    scheme = Scheme(method, units, int(n_resamples), int(seed))
    scheme = replace(scheme, with_replacement=bool(with_replacement), keeps_samples=bool(keep_samples))
    if method != "subsample" and (subsample_size is not None or with_replacement is not None):
        raise ValueError(f'subsample_size and replace are for method="subsample", not for {method!r}.')
    exchanges_clusters = method in ("residual", "thresholded") and units.noun == "cluster"
    if exchanges_clusters and np.ptp(np.bincount(units.of_row)):
        raise ValueError(
            'The clusters differ in size, so they cannot exchange residuals. Use method="wild" or "pairs".'
        )
    if indices is not None:
        given = check_indices(model, scheme, indices)
        scheme = replace(scheme, size=len(given), indices=given)
        subsample_size = max(round((given >= 0).sum(axis=1).mean()), 1)
    if method != "subsample":
        return scheme

    m = units.size // 2 if subsample_size is None else subsample_size
    check_count("subsample_size", m, least=1)
    if m > units.size or (units.share(m).all() and not with_replacement):
        raise ValueError(
            f"Subsamples of size {m} leave none of the {units.size} {units.noun}s out. "
            f"Choose a smaller subsample_size, such as {units.size // 2}."
        )
    return replace(scheme, subsample_size=int(m))


def check_indices(model: Model, scheme: Scheme, given: Any) -> Ints:
    """The caller's row numbers, as the model numbers its rows."""
    n = model.n_given
    if scheme.method in ("wild", "bayesian"):
        raise ValueError(f"The {scheme.method} bootstrap draws no rows, so it takes no indices. Use seed.")
    if scheme.units.description:
        raise ValueError("indices gives the draws themselves. Leave out clusters, strata and block_length.")
    try:
        indices = np.asarray(given)
    except ValueError as error:
        raise ValueError("The rows of indices differ in length. Give each resample as many rows.") from error
    is_table = indices.ndim == 2 and len(indices) >= 2 and indices.size > 0
    if not is_table or (scheme.keeps_design and indices.shape[1] != n):
        raise ValueError(
            f"indices has shape {indices.shape}, but needs shape (B, {n}): "
            "a row of row numbers for each of at least 2 resamples."
        )
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices has dtype {indices.dtype}, but must hold row numbers: pass integers.")
    if indices.min() < 0 or indices.max() >= n:
        b, i = np.argwhere((indices < 0) | (indices >= n))[0]
        raise ValueError(
            f"indices, resample {b}, position {i} is {indices[b, i]}. Row numbers go from 0 to {n - 1}."
        )
    position = np.full(n, -1, np.int32)
    position[model.rows] = np.arange(len(model.rows))
    rows = position[indices[:, model.rows] if scheme.keeps_design else indices]
    if scheme.keeps_design:
        for b in np.flatnonzero(rows.min(axis=1) < 0):
            raise ValueError(f"indices, resample {b} draws a row of weight zero, which has no residual.")
    for b in np.flatnonzero(rows.max(axis=1) < 0):
        raise ValueError(f"indices, resample {b} holds only rows of weight zero. Draw it again.")
    return rows
