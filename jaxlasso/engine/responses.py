"""Each family's response, checked and brought to numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxlasso.arrays import (
    Floats,
    Ints,
    as_array,
    as_floats,
    as_labels,
    as_vector,
    check_finite,
    check_not_negative,
    column_names,
    label_array,
    number_labels,
)
from jaxlasso.columns import declared_order

MOST_CLASSES = 1000  # each takes a value for every row, and a coefficient for every column


class Response(NamedTuple):
    y: Floats  # (n,); (n, C) for several responses or for the indicators of classes; (n, 2) for cox
    outputs: tuple[str, ...] | None = None  # the names of C responses or classes
    classes: NDArray[Any] | None = None


def check_response(given: Any, family: Any, shape: tuple[int, ...], rows: Ints) -> Response:
    """The response on `rows`, which are those of positive weight."""
    n, p = shape
    if family in ("binomial", "multinomial"):
        return check_classes(given, family, n, rows)
    if family == "cox":
        return check_survival(given, n, rows)
    y = as_floats("y", given, column_names(given), rows)
    if y.ndim == 2 and len(y) == n and y.shape[1] > 1:
        if family != "gaussian":
            raise ValueError(
                f"y has {y.shape[1]} columns, but the {family} family takes one. Fit each in turn."
            )
        check_finite("y", y, column_names(given), rows)
        return Response(y[rows], column_names(given) or tuple(f"y{c}" for c in range(y.shape[1])))
    if y.ndim == 1 and n != len(y) == p:
        raise ValueError(
            f"X has {n} rows but y has {p} values; it needs one per row. "
            "If your samples are the columns of X, pass X.T."
        )
    y = as_vector("y", y, n)
    check_finite("y", y, rows=rows)
    if family == "poisson":
        check_not_negative("y", y, "row", rows)
        if not y[rows].any():
            raise ValueError(
                "All counts in y are zero, so no finite model fits. At least one must be positive."
            )
    return Response(y if len(rows) == n else y[rows])


def check_classes(given: Any, family: str, n: int, rows: Ints) -> Response:
    labels = as_labels("y", given, rows)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"y has shape {labels.shape}, but the {family} family needs one label for each of the {n} "
            "rows of X. "
            "For counts or proportions, give each outcome its own row, and pass the counts as weights."
        )
    if labels.dtype.kind == "f":
        check_finite("y", labels.ravel().astype(float), rows=rows)
    classes, numbers = number_labels("y", labels.ravel(), rows)
    if (declared := declared_order(given)) is not None:
        classes, numbers = in_declared_order(declared, labels.ravel()[rows], numbers)
    if len(classes) < 2:
        raise ValueError(
            f"y has only the class {classes[0]} on rows with any weight, but two classes are needed."
        )
    measured = classes.dtype.kind == "f" and (classes % 1 != 0).any()
    if len(classes) > 2 and (family == "binomial" or measured or len(classes) > max(len(rows) // 2, 20)):
        other = "multinomial" if family == "binomial" and not measured else "gaussian"
        raise ValueError(
            f"y has {len(classes)} distinct values ({', '.join(map(str, classes[:4]))}, ...), which "
            f'do not fit the {family} family. Check the labels, or use family="{other}".'
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and the limit is {MOST_CLASSES}. Merge the rare ones."
        )
    if family == "binomial":
        return Response(numbers.astype(float), None, classes)
    return Response(np.eye(len(classes))[numbers], tuple(map(str, classes)), classes)


def in_declared_order(declared: Any, labels: NDArray[Any], numbers: Ints) -> tuple[NDArray[Any], Ints]:
    """The classes that occur, in the order of `declared`, and the rows' `numbers` in that order."""
    levels = np.asarray(declared)
    position = {level: k for k, level in enumerate(levels.tolist())}
    examples = labels[np.unique(numbers, return_index=True)[1]]
    present, renumbered = np.unique([position[label] for label in examples.tolist()], return_inverse=True)
    classes = levels[present]
    return label_array(classes.tolist()) if classes.dtype == object else classes, renumbered[numbers]


def check_survival(given: Any, n: int, rows: Ints) -> Response:
    if fields := getattr(
        getattr(given, "dtype", None), "names", None
    ):  # a record array, status first or last
        given = tuple(given[name] for name in sorted(fields, key=lambda name: given.dtype[name].kind == "b"))
    y = as_array("y", given)
    y = y.T if y.shape == (2, n) and (n != 2 or isinstance(given, tuple)) else y
    if y.shape != (n, 2):
        raise ValueError(
            f"y has shape {y.shape}, but the cox family needs two columns, time and status: ({n}, 2)."
        )
    names = "time", "status"
    y = as_floats("y", y, names, rows)
    check_finite("y", y, names, rows)
    for i in rows[(y[rows, 1] != 0) & (y[rows, 1] != 1)]:
        raise ValueError(
            f"y, row {i} has the status {y[i, 1]:g}. Give the time first, "
            "then 1 for an event or 0 if censored."
        )
    if not y[rows, 1].any():
        raise ValueError("y has no event on rows with any weight. The status must be 1 for at least one.")
    return Response(y[rows])
