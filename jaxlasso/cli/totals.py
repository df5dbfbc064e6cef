"""Rows that sum up a table, and would be taken for data."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxlasso.arrays import LARGEST, Floats

LABEL = re.compile(
    r"(?i)(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|итого|合計|合计)\W*"
)
FOOTER_ROWS = 5  # the last rows that are tried, since a count or a standard deviation may follow the sum
MOST_COLUMNS = 100  # that are compared
CLOSE = 0.05  # a match is at most this share of the other rows' median distance from the statistic
LEAST_SURPRISE = 3  # summed over the columns
MOST_DECIMALS = 12


def find_totals(numbers: Any, last_label: str) -> Iterator[tuple[int, str]]:
    """The position of each row of totals in a frame of `numbers`, and what gives it away."""
    values = numbers.iloc[:, -MOST_COLUMNS:].to_numpy(float, na_value=np.nan)
    values, n = np.where(np.abs(values) <= LARGEST, values, np.nan), len(values)
    for row in range(max(n - FOOTER_ROWS, 2), n):
        if sums_up(values[row], values[:row]):
            yield row, "its numbers are the sums or the means of the rows above it"
    if n > 2 and sums_up(values[0], values[1:]):
        yield 0, "its numbers are the sums or the means of the rows below it"
    if LABEL.fullmatch(last_label):
        yield n - 1, f"it starts with {last_label!r}"
    elif n > 2 and any(map(LABEL.fullmatch, last_label.split())) and sums_up_a_group(values[-1], values[:-1]):
        yield n - 1, f"it starts with {last_label!r}, and sums up the rows just above it"


def sums_up_a_group(row: Floats, above: Floats) -> bool:
    """Whether `row` sums up some number of the last rows `above` it, as a subtotal does."""
    sums = np.nancumsum(above[::-1], axis=0)
    misses = np.nansum(np.abs(sums - row) / (np.abs(sums) + np.abs(row) + 1e-300), axis=1)
    return sums_up(row, above[-1 - misses.argmin() :])


def sums_up(row: Floats, others: Floats) -> bool:
    """Whether most numbers of `row` match a statistic of their column, more closely than chance allows.

    A blank or a zero may be a cell that the summary leaves unused, so it counts neither way.
    """
    columns = np.flatnonzero(np.nan_to_num(row))
    found = [surprise(row[j], others[:, j]) for j in columns]
    telling = [each for each in found if each is not None]
    return 2 * sum(map(bool, telling)) > len(telling) and sum(telling) >= LEAST_SURPRISE


def surprise(value: float, column: Floats) -> float | None:
    """How unlikely it is that data would lie so near the column's sum or mean, in powers of ten.

    The first power does not count, or many loose matches would add up. The result is 0 if `value` lies
    near neither, and None if the column cannot tell.
    """
    column = column[~np.isnan(column)]
    if np.count_nonzero(column) < 2 or np.ptp(column) == 0:
        return None
    total, mean, spread = column.sum(), column.mean(), column.std()
    best = 0.0
    for statistic in (total, total / 2, mean):  # under subtotals, the total is half of the sum
        miss = abs(value - statistic)
        if miss > CLOSE * (abs(statistic - mean) + 2 * spread):  # a bound that spares most medians
            continue
        distance = np.median(np.abs(column - statistic))
        if miss < CLOSE * distance:
            # Round numbers meet by chance, and by Chebyshev's inequality data seldom lie far from the rest.
            unit = rounding(np.append(column, value))
            chance = (miss + unit / 2) / distance * min(1, (spread / distance) ** 2)
            best = max(best, -float(np.log10(10 * chance)))
    return best


def rounding(column: Floats) -> float:
    """The largest power of ten of which all values are multiples."""
    largest = np.floor(np.log10(np.abs(column).max()))
    for unit in 10 ** (largest - np.arange(MOST_DECIMALS)):
        if np.abs(column / unit - np.round(column / unit)).max() < 1e-3:
            break
    return unit
