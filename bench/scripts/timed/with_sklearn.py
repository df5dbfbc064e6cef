"""scikit-learn."""

import numpy as np
from by_hand import run
from exchange import Exchange
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, PoissonRegressor, enet_path, lars_path, lars_path_gram
from threadpoolctl import threadpool_limits

files = Exchange()
method, tol = files.given["method"], float(files.given.get("tol", 0))
gram = method.endswith("gram")


def by_lars(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    options = {"method": "lasso", "alpha_min": lambdas[-1], "max_iter": 10**5, "copy_X": False}
    if gram:
        knots, _, coef = lars_path_gram(y @ Z, Z.T @ Z, n_samples=len(y), copy_Gram=False, **options)
    else:
        knots, _, coef = lars_path(Z, y - y.mean(), **options)
    at = np.interp(-lambdas, -knots, np.arange(len(knots)))
    low = at.astype(int)
    high, share = np.minimum(low + 1, len(knots) - 1), (at - low)[:, None]
    return np.full(len(lambdas), y.mean()), (1 - share) * coef.T[low] + share * coef.T[high]


def by_descent(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    options = {"alphas": lambdas, "l1_ratio": files.l1_ratio, "tol": tol, "max_iter": 10**6}
    options |= {"precompute": Z.T @ Z, "Xy": y @ Z} if gram else {"precompute": False}
    mean = np.zeros(Z.shape[1])
    if not isinstance(Z, np.ndarray):  # a sparse matrix is centred by the solver
        mean = np.asarray(Z.mean(axis=0)).ravel()
        options |= {"X_offset": mean, "X_scale": np.ones_like(mean)}
    coef = enet_path(Z, y - y.mean(), copy_X=False, check_input=False, **options)[1].T
    return y.mean() - coef @ mean, coef


def by_newton(Z: np.ndarray, y: np.ndarray, lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # LogisticRegression sums its loss over the rows.
    estimator, scale = (PoissonRegressor, 1) if files.family == "poisson" else (LogisticRegression, len(y))
    model = estimator(l1_ratio=files.l1_ratio, solver=method, tol=tol, max_iter=1000, warm_start=True)
    intercepts, coefs = [], []
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for lam in lambdas:
            model.set_params(alpha=lam * scale).fit(Z, y)
            intercepts.append(np.array(model.intercept_))
            coefs.append(np.array(model.coef_))
    return np.stack(intercepts, axis=-1), np.stack(coefs, axis=-2)


solve = {"lars": by_lars, "enet": by_descent, "newton": by_newton}[method.split("-")[0]]
with threadpool_limits(int(files.given.get("threads", 1))):
    run(files, solve, "C" if gram else "F")
