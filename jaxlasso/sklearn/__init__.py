"""Estimators with scikit-learn's names, defaults and fitted attributes."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "sklearn":
        raise
    raise ImportError(
        'jaxlasso.sklearn needs scikit-learn, which is an extra. Run: pip install "jaxlasso[sklearn]"'
    ) from error

from jaxlasso.sklearn.classifiers import LogisticLasso, LogisticLassoCV
from jaxlasso.sklearn.paths import enet_path, lasso_path
from jaxlasso.sklearn.regressors import ElasticNet, ElasticNetCV, Lasso, LassoCV
from jaxlasso.sklearn.selector import StabilitySelector

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticLasso",
    "LogisticLassoCV",
    "StabilitySelector",
    "enet_path",
    "lasso_path",
]
