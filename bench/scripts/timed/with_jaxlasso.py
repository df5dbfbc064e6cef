"""jaxlasso, with its default settings."""

import numpy as np
from exchange import Exchange, tables

import jaxlasso as jl

files = Exchange()
X, y = files.design("C"), files.read("y")
model = {"family": files.family, "l1_ratio": files.l1_ratio}
if "lambda_min_ratio" in files.given:
    model["lambda_min_ratio"] = float(files.given["lambda_min_ratio"])

if files.task == "bootstrap":
    boot = jl.bootstrap(X, y, indices=files.read("indices"), **model)
    files.write("summary", boot.se)
    intercept, coef = boot.intercept_samples[: files.kept], boot.samples[: files.kept]
elif files.task == "cv":
    # It is given the grid, because its own may go on below the one that the peers have.
    cv = jl.cross_validate(X, y, files.read("lambdas"), folds=files.read("folds"), **model)
    files.write("summary", cv.mean)
    intercept, coef = cv.path.intercept, cv.path.coef
else:
    path = jl.lasso_path(X, y, **model)
    intercept, coef = path.intercept, path.coef
    if files.family == "multinomial":
        intercept, coef = intercept.T, np.moveaxis(coef, -1, 0)
files.write("answer", tables(intercept, coef))
