"""Names and labels that people type in more than one way."""

import re
import unicodedata
from typing import Any

import numpy as np
lazy import pandas as pd

from jaxlasso.columns import Cells
from jaxlasso.values import brief, to_number

UNSEEN_OR_ACCENT = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\xad\u0300-\u036f\u200b-\u200f\u2060\ufeff]")
BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[-\s._'’–]+(?=[^\W\d_])")
AMOUNT = re.compile(r"[-+]?[\d.,]*\d\s*(?P<unit>[^\W\d_]\D*|°\D*)")
EXACT_DIGITS = 15  # that a float tells apart


def skeleton(text: str) -> str:
    """What is left without case, accents, the marks between words and the punctuation at the end.

    >>> {skeleton(text) for text in ("Saint-Étienne", "SAINT ETIENNE.", "saint_étienne")}
    {'saintetienne'}
    >>> [skeleton(text) for text in ("A+", "A-", "A", "1.5", "15")]
    ['a+', 'a-', 'a', '1.5', '15']
    """
    text = UNSEEN_OR_ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return " ".join(BETWEEN_LETTERS.sub("", text).split()).rstrip(" .,;:!。")


def check_labels(name: str, column: Any, declared: bool, distinct: bool) -> None:
    """Of a complete pandas column. It may be `declared` categorical, and its labels may be `distinct`."""
    if pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        return
    codes, values = column.factorize()
    cells = Cells(name, list(values), codes, np.arange(len(codes)))
    if not declared:
        if cells.are_numbers():
            return
        check_no_unit(cells)
    if not distinct:
        check_spelled_alike(cells)


def check_no_unit(cells: Cells) -> None:
    """Refuse amounts such as 12 kg. With just two values, a 0/1 column says as much as the numbers."""
    units = {match and match["unit"] for match in map(AMOUNT.fullmatch, cells.labels)}
    if len(cells.values) > 2 and len(units) == 1 and None not in units:
        raise cells.error(0, f"is {brief(cells.values[0])}, a number with a unit", "unit")


def check_spelled_alike(cells: Cells) -> None:
    """Of two spellings, the rarer is taken for the mistake."""
    labels, usual = cells.labels, dict[str | float, str]()
    for k in np.argsort(-np.bincount(cells.codes), kind="stable").tolist():
        text = labels[k]
        number = to_number(text) if len(text) <= EXACT_DIGITS else None
        other = usual.setdefault(skeleton(text) if number is None else number, text)
        if other != text:
            raise cells.error(
                k, f"is {brief(text)}, which looks like another spelling of {brief(other)}", "spelling"
            )
