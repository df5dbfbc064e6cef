"""The rounds of a walk down the λ grid, and the solutions that they add up to."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.core import Solution
from jaxlasso.core.newton import ran_off
from jaxlasso.runtime.devices import on_host
from jaxlasso.runtime.portable import portable, to_host


class Round(NamedTuple):
    columns: Ints  # (B, m)
    solution: Solution  # (B, K, ...)
    passed: Ints  # (B,): after it


def have_run_off(rounds: list[Round], L: int) -> bool:
    """Whether every member has just passed a fit without an optimum, and so has none further on."""
    last, before = rounds[-1], rounds[-2].passed if len(rounds) > 1 else 0
    kept = np.arange(last.solution.gap.shape[1]) < (last.passed - before)[:, None]
    return bool(((ran_off(last.solution) & kept).any(axis=1) | (last.passed >= L)).all())


def with_last_fits(solution: Solution, passed: Ints) -> Solution:
    """The penalties that a member has not `passed` repeat its last coefficients, as in a single block."""
    for coef, end in zip(solution.coef, passed, strict=True):
        coef[end:] = coef[end - 1]
    return solution


def gather(rounds: list[Round], shape: tuple[int, ...], carried: bool) -> Solution:
    """The final solutions. Steps past a violation count if they were `carried` into the next round."""
    stays = shape[0] > 1 and not on_host()
    coef = coefficients_on_device(rounds, shape) if stays and rounds else coefficients(rounds, shape)
    gap, converged, n_iter = np.full(shape[:2], np.inf), np.zeros(shape[:2], bool), np.zeros(shape[:2], int)
    kind = type(rounds[0].solution) if rounds else Solution
    finals = [gap, converged] if kind is Solution else [gap, converged, np.zeros(shape[:2])]  # and λ
    firsts, members = np.zeros((shape[0], 1), int), np.arange(shape[0])[:, None]
    for (*evidence, steps), passed in to_host([(one.solution[1:], one.passed) for one in rounds]):
        rows = firsts + np.arange(steps.shape[1])
        owners, final = members + 0 * rows, rows < passed[:, None]
        for whole, part in zip(finals, evidence, strict=True):
            whole[owners[final], rows[final]] = part[final]
        counted = rows < shape[1] if carried else final
        n_iter[owners[counted], rows[counted]] += steps[counted]
        firsts = passed[:, None]
    return kind._make([coef, *finals, n_iter])


def coefficients(rounds: list[Round], shape: tuple[int, ...]) -> Floats:
    coef, firsts = np.zeros(shape), [0] * shape[0]
    for columns, solution, passed in to_host(rounds):
        ends = passed.tolist()
        for b, (first, end) in enumerate(zip(firsts, ends, strict=True)):
            coef[b, first:end][..., columns[b]] = solution.coef[b, : end - first]
        firsts = ends
    return coef


def coefficients_on_device(rounds: list[Round], shape: tuple[int, ...]) -> Tensor:
    coef, firsts = _zeros(shape=shape), np.zeros(shape[0], int)
    for columns, solution, passed in rounds:
        coef, firsts = _with_round(coef, columns, solution.coef, firsts, passed), passed
    return coef


@portable
def _zeros(xp: Xp, *, shape: tuple[int, ...]) -> Tensor:
    return xp.zeros(shape)


@portable
def _with_round(xp: Xp, coef: Tensor, columns: Tensor, found: Tensor, firsts: Tensor, ends: Tensor) -> Tensor:
    """`coef` (B, L, ..., p) with the rows of `found` (B, K, ..., m) that are final."""
    rows = firsts[:, None] + xp.arange(found.shape[1])
    rows = xp.where(rows < ends[:, None], rows, coef.shape[1])  # those past the end are dropped
    members = xp.arange(len(coef))[:, None, None]
    return coef.at[members, rows[:, :, None], ..., columns[:, None]].set(found.swapaxes(2, -1), mode="drop")
