"""The families whose response is a class label."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import expit, softmax

from jaxlasso import core
from jaxlasso.arrays import (
    Bools,
    Floats,
    Ints,
    Tensor,
    Xp,
    as_labels,
    check_finite,
    label_array,
    number_labels,
)
from jaxlasso.columns import declared_order
from jaxlasso.families.base import LARGEST_LINK, UNSEEN, Family, Response, Weighted, blended

MOST_CLASSES = 1000  # each takes a value for every row, and a coefficient for every column


class Binomial(Family):
    """Two classes. y is 1 for the second."""

    has_classes = has_one_odds = is_on_log_scale = True
    measures = "deviance", "misclassification", "auc"
    loss = staticmethod(core.logistic)

    @staticmethod
    def mean(eta: Floats) -> Floats:
        return expit(eta)

    @staticmethod
    def deviance(xp: Xp, eta: Tensor, y: Tensor) -> Tensor:
        odds_against = xp.exp(xp.minimum(eta * (1 - 2 * y), LARGEST_LINK))
        return surprise(xp, xp.log1p(odds_against))

    def response(self, given: Any, shape: tuple[int, ...], rows: Ints) -> Response:
        classes, numbers = check_classes(given, self, shape[0], rows)
        return Response(numbers.astype(float), None, classes)

    def strata(self, y: Floats) -> Floats:
        return y

    def residual_size(self, y: Floats) -> float:
        return 1.0

    def with_every_outcome(self, data: Weighted) -> tuple[Floats, Bools]:
        return blended(data, (data.weights @ data.y == 0) | (data.weights @ (1 - data.y) == 0), 0.5)

    def null_intercepts(self, data: Weighted, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean)) - data.weights @ data.offset


class Multinomial(Family):
    """Several classes. y has a column of indicators for each."""

    has_classes = ignores_shifts = is_on_log_scale = True
    measures = "deviance", "misclassification"
    loss = staticmethod(core.multinomial)

    @staticmethod
    def mean(eta: Floats) -> Floats:
        return softmax(eta, axis=-1)

    @staticmethod
    def deviance(xp: Xp, eta: Tensor, y: Tensor) -> Tensor:
        eta -= eta.max(axis=3, keepdims=True)
        return surprise(xp, xp.log(xp.exp(eta).sum(axis=3)) - (eta * y).sum(axis=3))

    def response(self, given: Any, shape: tuple[int, ...], rows: Ints) -> Response:
        classes, numbers = check_classes(given, self, shape[0], rows)
        return Response(np.eye(len(classes))[numbers], tuple(map(str, classes)), classes)

    def strata(self, y: Floats) -> Tensor:
        return y.argmax(axis=1)

    def residual_size(self, y: Floats) -> float:
        return 1.0

    def with_every_outcome(self, data: Weighted) -> tuple[Floats, Bools]:
        return blended(data, (data.weights @ data.y == 0).any(axis=1), 1 / data.y.shape[1])

    def null_intercepts(self, data: Weighted, mean: Floats) -> Floats:
        return np.log(mean) - data.weights @ data.offset


def surprise(xp: Xp, minus_log_chance: Tensor) -> Tensor:
    """The deviance of a row. As in glmnet, no probability counts as less than 1e-5."""
    return 2 * xp.clip(minus_log_chance, -math.log1p(-UNSEEN), -math.log(UNSEEN))


def check_classes(given: Any, family: Family, n: int, rows: Ints) -> tuple[NDArray[Any], Ints]:
    """The classes in order, and the number of each of `rows` among them."""
    labels = as_labels("y", given, rows)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"y has shape {labels.shape}, but the {family} family needs one label for each of the {n} rows "
            "of X. For counts or proportions, give each outcome its own row, and pass the counts as weights."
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
    if len(classes) > 2 and (family.has_one_odds or measured or len(classes) > max(len(rows) // 2, 20)):
        other = "multinomial" if family.has_one_odds and not measured else "gaussian"
        raise ValueError(
            f"y has {len(classes)} distinct values ({', '.join(map(str, classes[:4]))}, ...), which "
            f'do not fit the {family} family. Check the labels, or use family="{other}".'
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and the limit is {MOST_CLASSES}. Merge the rare ones."
        )
    return classes, numbers


def in_declared_order(declared: Any, labels: NDArray[Any], numbers: Ints) -> tuple[NDArray[Any], Ints]:
    """The classes that occur, in the order of `declared`, and the rows' `numbers` in that order."""
    levels = np.asarray(declared)
    position = {level: k for k, level in enumerate(levels.tolist())}
    examples = labels[np.unique(numbers, return_index=True)[1]]
    present, renumbered = np.unique([position[label] for label in examples.tolist()], return_inverse=True)
    classes = levels[present]
    return label_array(classes.tolist()) if classes.dtype == object else classes, renumbered[numbers]
