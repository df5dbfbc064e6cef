"""One value of a user's data: whether it is a number, and if not, what to do about it."""

import datetime
import math
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np

CONVERSIONS = {  # what each awkward kind of value must be converted to
    "date": "numbers, such as days since a start",
    "duration": "numbers, such as days",
    "complex": "real numbers, such as the real and imaginary parts",
    "container": "numbers, with a column for each value inside",
}


def awkward_kind(value: Any) -> str | None:
    """The key in `CONVERSIONS` for what is neither a number nor a label."""
    if isinstance(value, str | bytes | int | float):
        return None
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "duration"
    if isinstance(value, datetime.date | datetime.time | np.datetime64) or type(value).__name__ == "Period":
        return "date"
    if isinstance(value, complex | np.complexfloating):
        return "complex"
    is_scalar_array = getattr(value, "ndim", None) == 0
    return "container" if isinstance(value, Collection) and not is_scalar_array else None


def to_number(value: Any) -> float | None:
    """None for what is not a number. That includes "18_24", which Python itself reads as 1824.

    >>> to_number("1e3"), to_number("18_24")
    (1000.0, None)
    """
    if awkward_kind(value) or (isinstance(value, str | bytes) and "_" in str(value)):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except TypeError, ValueError:
        return None


def is_number(value: Any) -> bool:
    return to_number(value) is not None


def is_missing(value: Any) -> bool:
    """None, or what does not equal itself: NaN, NaT and pandas' NA."""
    if value is None or value is np.ma.masked:
        return True
    if awkward_kind(value) == "container":
        return False
    same = value == value
    return not (isinstance(same, bool | np.bool_) and same)


def label(value: Any) -> str:
    """A level's name, which is the same for 2 and 2.0."""
    return str(int(value) if isinstance(value, float | np.floating) and float(value).is_integer() else value)


def brief(value: Any) -> str:
    """A `repr` that is cut short if the text or the list is long."""
    short = reprlib.Repr()
    short.maxstring, short.maxother, short.maxlist = 80, 80, 10
    return short.repr(value)
