"""scikit-learn's `cv`, and its way to choose from the folds' errors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import _raise_for_params, process_routing

from jaxlasso.arrays import Floats
from jaxlasso.results import CrossValidation


class Splits(NamedTuple):
    """Training and test rows that are drawn once, as a splitter for `cross_validate`."""

    pairs: list[tuple[Any, Any]]

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, metadata: dict[str, Any]) -> Splits:
        """From `estimator.cv`, which gets the `metadata` that it has requested."""
        _raise_for_params(metadata, estimator, "fit")
        routed = process_routing(estimator, "fit", **metadata).splitter.split if metadata else {}
        splitter = check_cv(estimator.cv, y, classifier=is_classifier(estimator))
        return cls(list(splitter.split(X, y, **routed)))

    def split(self, *data: Any) -> list[tuple[Any, Any]]:
        """A lone split is given twice, since `cross_validate` needs two for its standard error."""
        return self.pairs * 2 if len(self.pairs) == 1 else self.pairs

    def fold_errors(self, curves: Sequence[CrossValidation]) -> Floats:
        """(l1_ratios, folds, penalties)."""
        return np.array([curve.fold_errors[: len(self.pairs)] for curve in curves])


def least(errors: Floats) -> tuple[int, int]:
    """The first l1_ratio and penalty with the least mean error. Folds of any size count the same."""
    return divmod(int(np.nanmean(errors, axis=1).argmin()), errors.shape[2])
