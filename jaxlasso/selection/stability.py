"""Stability selection with complementary pairs (Meinshausen and Bühlmann 2010; Shah and Samworth 2013)."""

from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Bools, Floats, Ints, as_number
from jaxlasso.engine import Batch, Draw, Evidence, Job, Members, Solved
from jaxlasso.files import File
from jaxlasso.inputs.model import Model, check_labels, check_model
from jaxlasso.inputs.options import ModelOptions, check_choice, check_count, takes_threads
from jaxlasso.inputs.targets import Targets, check_targets
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.saturation import past_the_end
from jaxlasso.penalties import Lr
from jaxlasso.resampling.stream import uniforms
from jaxlasso.resampling.units import Units, check_units
from jaxlasso.results import Stability
from jaxlasso.results.convergence import warn_unless_converged

Assumption = Literal["none", "unimodal"]


@takes_threads
def stability_selection(
    X: ArrayLike,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    n_pairs: int = 50,
    seed: int = 0,
    *,
    threshold: float = 0.75,
    q: int | None = None,
    false_selections: float | None = None,
    assumption: Assumption = "unimodal",
    clusters: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    checkpoint: File | None = None,
    **options: Unpack[ModelOptions],
) -> Stability:
    """Select the columns that at least `threshold` of all half-samples select, with a bound on the errors.

    The rows are split in two `n_pairs` times. Each half selects the first `q` columns to enter its
    path. By default `q` is the most that keeps the expected number of `false_selections` at 1.
    `checkpoint` names a file from which the same call resumes: see `docs/long-studies.md`.

    >>> from jaxlasso.datasets import prostate
    >>> stable = stability_selection(*prostate())
    >>> stable.selected.tolist(), bool(stable.bound <= 1)
    ([0], True)
    """
    with Job("stability_selection", checkpoint, options.get("devices")) as job:
        model, given = check_model(X, y, options), check_targets(lambdas=lambdas)
        check_labels(X, {"clusters": clusters, "strata": strata})
        check_settings(model, n_pairs, seed, threshold, assumption)
        units = check_units(model, clusters, strata)
        if (units.peers // 2 * 2 / units.peers).sum() < 4:
            raise ValueError(
                f"{units.size} {units.noun}s are too few to split in halves. At least 4 are needed."
            )
        job.begin(
            model=model,
            lambdas=given,
            n_pairs=n_pairs,
            seed=seed,
            threshold=threshold,
            q=q,
            false_selections=false_selections,
            assumption=assumption,
            **{"clusters or strata": units},
        )

        batch = Batch(model, Members(2 * int(n_pairs), lambda chunk: halves(units, int(seed), chunk)))
        candidates = (model.penalty_factor > 0) & ~batch.empty & (batch.whole.origin == 0)
        p = max(int(candidates.sum()), 1)
        chosen_by_us = q is None and false_selections is None
        bounds = [error_bound(k, p, threshold, n_pairs, assumption) for k in range(1, p + 1)]
        q = check_q(q, false_selections, bounds)
        if chosen_by_us or not given:
            grid, sizes, has_copies = own_path(batch, candidates)
        if chosen_by_us:  # groups and copies enter together
            first_size = int(sizes[np.argmax(sizes > 0)]) if has_copies else 0
            q = max(q, first_size, largest_group(model, candidates))
        targets = Targets("lam", np.sort(given.values)[::-1]) if given else automatic_grid(grid, sizes > q)
        path = fit_path(batch, targets)
        along, times, running, overshot, evidence = count_selections(batch, targets, candidates, q)
    if overshot > n_pairs:
        raise ValueError(
            f"In {overshot} of {2 * n_pairs} halves, more than q = {q} columns enter at once, so that "
            "none can be selected. Raise q, or give lambdas that start higher and lie closer together."
        )
    # On our own grid, a half that runs into separation has selected what entered until then.
    judged = [
        evidence._replace(gap=gap, converged=converged | (past_the_end(gap) & (not given)))
        for gap, converged in ((path.gap, path.converged), (evidence.gap, evidence.converged))
    ]
    warn_unless_converged(model.settings, *judged)
    return Stability(
        path=path,
        frequency=times / (2 * n_pairs),
        path_frequency=along / (2 * n_pairs),
        threshold=float(threshold),
        q=q,
        bound=error_bound(q, p, threshold, n_pairs, assumption),
        assumption=assumption,
        gap=evidence.gap,
        converged=evidence.converged,
        lost=evidence.lost * ~batch.empty,
        lost_outcome=evidence.lost_outcome,
        running_frequency=None if running is None else running / (2 * n_pairs),
    )


def check_settings(model: Model, n_pairs: int, seed: int, threshold: float, assumption: Assumption) -> None:
    check_count("n_pairs", n_pairs, least=1)
    check_count("seed", seed, least=0)
    check_choice("assumption", assumption, ["none", "unimodal"])
    if not 0.5 < as_number("threshold", threshold) <= 1:
        raise ValueError(f"threshold is {threshold}, but the bound needs it above 0.5, and at most 1.")
    penalty = model.settings.penalty
    if model.settings.l1_ratio == 0 or (isinstance(penalty, Lr) and penalty.convex):
        raise ValueError(
            "Under this penalty no coefficient is ever zero, so nothing is selected. Use the lasso."
        )


def own_path(batch: Batch, candidates: Bools) -> tuple[Floats, Ints, bool]:
    """The data's automatic grid, how many candidates are in use along it, and whether X has copies."""
    grid = batch.grid(100, None)
    whole = batch.solve(grid)
    return grid.values, (whole.nonzero[0] & candidates[whole.columns]).sum(axis=1), bool(whole.copies)


def count_selections(
    batch: Batch, targets: Targets, candidates: Bools, q: int
) -> tuple[Floats, Floats, Floats | None, int, Evidence]:
    """How many halves use each column at each penalty, have it among their first q, and jump past q.

    The second count is given for the whole path, and as it runs up to each penalty.
    """

    def digest(solved: Solved, chunk: range) -> tuple[Ints, Ints, Ints, int, Evidence]:
        nonzero = solved.nonzero
        entered = np.logical_or.accumulate(nonzero, axis=1)
        size = (entered & candidates[solved.columns]).sum(axis=2, keepdims=True)
        chosen = np.logical_or.accumulate(entered & (size <= q), axis=1).sum(axis=0)
        overshot = (size[:, -1] > q) & ~((size > 0) & (size <= q)).any(axis=1)
        return solved.columns, nonzero.sum(axis=0), chosen, int(overshot.sum()), Evidence.of(solved)

    along, parts = np.zeros((len(targets.values), len(candidates))), []
    running, has_running, overshot = np.zeros_like(along), True, 0
    for columns, nonzero, chosen, past, part in batch.solve_members(targets, digest):
        overshot += past
        along[:, columns] += nonzero
        has_running &= chosen.ndim == 2  # a checkpoint of version 0.3.0 holds only the last penalty's count
        running[:, columns] += chosen
        parts.append(part)
    return along, running[-1], running if has_running else None, overshot, Evidence.join(parts)


def halves(units: Units, seed: int, chunk: range) -> Draw:
    """Members 2b and 2b + 1 are disjoint halves of each stratum."""
    pairs = range(chunk.start // 2, (chunk.stop + 1) // 2)
    pair, side = np.divmod(np.array(chunk) - 2 * pairs.start, 2)
    place = np.argsort(units.shuffled(uniforms(seed, pairs, units.size))) - units.first
    half = np.where(units.peers > 1, place // np.maximum(units.peers // 2, 1), 2)
    return Draw((half[pair] == side[:, None]).astype(float)[:, units.of_row])


def error_bound(q: int, p: int, threshold: float, n_pairs: int, assumption: Assumption) -> float:
    """The expected number of selected columns that are no likelier to enter than the average column."""
    worst, share, step = q**2 / p / (2 * threshold - 1), q / p, 1 / (2 * n_pairs)
    threshold = np.ceil(threshold / step - 1e-9) * step  # frequencies are multiples of the step
    least = 0.5 + min(share**2, step + 0.75 * share**2)
    if assumption == "none" or share > 3**-0.5 or threshold <= least or threshold < 0.5 + 1.5 * step:
        return float(worst)
    if threshold <= 0.75 + 1e-9:
        return float(min(worst, q**2 / p / (2 * (2 * threshold - 1 - step))))
    return float(min(worst, q**2 / p * 4 * (1 - threshold + step) / (1 + 2 * step)))


def check_q(q: Any, false_selections: Any, bounds: list[float]) -> int:
    """`bounds` holds the bound for each q from 1 to p."""
    if q is not None:
        if false_selections is not None:
            raise ValueError("Both q and false_selections were given, but each sets the other. Pass one.")
        check_count("q", q, least=1)
        if q > len(bounds):
            raise ValueError(f"q is {q}, but there are only {len(bounds)} penalised columns. Choose fewer.")
        return int(q)
    most = 1 if false_selections is None else as_number("false_selections", false_selections)
    allowed = sum(bound <= most for bound in bounds)
    if not allowed and false_selections is not None:
        raise ValueError(
            f"false_selections is {false_selections}, but even q = 1 gives {bounds[0]:.3g}. "
            "Allow more, or raise the threshold."
        )
    return max(allowed, 1)


def largest_group(model: Model, candidates: Bools) -> int:
    return 0 if model.groups is None else int(np.bincount(model.groups.labels, candidates).max())


def automatic_grid(grid: Floats, past: Bools) -> Targets:
    """From above the λ_max of most halves, to well below where the data's own path on `grid` is `past` q."""
    end = max(grid[past.argmax()] / 3, grid[-1]) if past.any() else grid[-1]
    return Targets("lam", np.geomspace(2 * grid[0], end, 100))
