"""The columns that a subcommand asks of a file, and where they are in its header."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxlasso.cli.notation import Notation
from jaxlasso.cli.spelling import skeleton
from jaxlasso.columns import composed
from jaxlasso.results.table import listing
from jaxlasso.values import brief


class Request(NamedTuple):
    wanted: Sequence[str]
    as_text: Collection[str] = ()  # even if they hold numbers
    verbatim: Sequence[str] = []  # those of `as_text` in which no word marks a missing value
    drop: Collection[str] | None = None  # if given, all columns but these are read
    weights: str | None = None
    earlier: Notation = Notation()  # of the file that the model was fitted to


def choose(path: Path, header: list[str], request: Request) -> dict[int, str]:
    """The positions of the columns to read, and their names."""
    if not any(header):
        raise ValueError(f"{path} is empty. It needs a header with the columns' names, and rows below it.")
    asked = list(dict.fromkeys([*request.wanted, *(request.drop or ())]))
    names = respelled([name or f"column{j + 1}" for j, name in enumerate(header)], asked)
    counts = Counter(names)
    if absent := [name for name in asked if name not in counts]:
        lower = {name.lower(): name for name in names}
        close = difflib.get_close_matches(absent[0].lower(), lower, n=1)
        remedy = f"Did you mean {lower[close[0]]!r}?" if close else "Its first line must name the columns."
        if len(names) == 1:
            remedy = "If that should be several columns, give --delimiter, and look for an unclosed quote."
        raise ValueError(
            f"{path} has no column {listing(list(map(repr, absent)))}. Its header is {brief(names)}. {remedy}"
        )
    used = set(request.wanted)
    if request.drop is not None:  # pandas writes its row labels to Parquet under such a name
        used |= {name for name in names if name not in request.drop and not name.startswith("__index_level_")}
    for name in (name for name in names if name in used and counts[name] > 1):
        raise ValueError(f"{path} has {counts[name]} columns named {name!r}. Give each a name of its own.")
    return {j: name for j, name in enumerate(names) if name in used}


def respelled(header: list[str], asked: list[str]) -> list[str]:
    """The header, in which a name such as PRICE gives way to the `asked` price if no other could be meant."""
    exact = set(header) & set(asked)
    names = [name if name in exact else composed(name) for name in header]
    candidates, seekers = defaultdict(list), defaultdict(list)
    for j, name in enumerate(header):
        if name not in exact:
            candidates[skeleton(name)].append(j)
    for name in asked:
        if name not in exact:
            seekers[skeleton(name)].append(name)
    for key, own in seekers.items():
        if len(own) == len(candidates[key]) == 1:
            names[candidates[key][0]] = own[0]
    return names
