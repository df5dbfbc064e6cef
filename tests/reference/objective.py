"""The documented objective, its optimality conditions and its dual, straight from the data."""

import numpy as np


class Objective:
    def __init__(
        self,
        X,
        y,
        l1_ratio=1.0,
        penalty_factor=1.0,
        bounds=(-np.inf, np.inf),
        weights=None,
        offset=0.0,
        standardize=True,
        fit_intercept=True,
    ):
        self.X, self.y = np.asarray(X, float), np.asarray(y, float) - offset
        n, p = self.X.shape
        self.w = np.full(n, 1 / n) if weights is None else np.asarray(weights) / np.sum(weights)
        varies = np.ptp(self.X[self.w > 0], axis=0) > 0
        sd = np.sqrt(self.w @ (self.X - self.w @ self.X) ** 2) * varies
        self.s = sd if standardize else np.ones(p)
        self.l1 = penalty_factor * self.s * l1_ratio
        self.l2 = penalty_factor * self.s**2 * (1 - l1_ratio)
        self.lower, self.upper = (np.broadcast_to(np.asarray(bound, float), p) for bound in bounds)
        self.fit_intercept = fit_intercept
        self.Xc = (self.X - self.w @ self.X) * varies if fit_intercept else self.X
        self.yc = self.y - self.w @ self.y if fit_intercept else self.y
        self.null = self.w @ self.yc**2 / 2

    def intercept(self, coef):
        return self.w @ (self.y - self.X @ coef) if self.fit_intercept else 0.0

    def value(self, coef, intercept, lam):
        residual = self.y - intercept - self.X @ coef
        return self.w @ residual**2 / 2 + lam * (self.l1 @ np.abs(coef) + self.l2 @ coef**2 / 2)

    def violation(self, coef, lam):
        """The worst distance of a gradient from its allowed interval, free of units."""
        pull = self.Xc.T @ (self.w * (self.yc - self.Xc @ coef)) - lam * self.l2 * coef
        least = np.where(coef <= self.lower, -np.inf, lam * self.l1 * np.where(coef > 0, 1, -1))
        most = np.where(coef >= self.upper, np.inf, lam * self.l1 * np.where(coef < 0, -1, 1))
        size = np.sqrt(2 * self.null * (self.w @ self.Xc**2))
        return (np.abs(pull - np.clip(pull, least, most)) / np.where(size > 0, size, np.inf)).max()

    def relative_gaps(self, path):
        """For the lasso without bounds or unpenalised columns: the duality gap over the objective."""
        primal = np.array(
            [self.value(*fit) for fit in zip(path.coef, path.intercept, path.lambdas, strict=True)]
        )
        residual = self.yc - path.coef @ self.Xc.T
        worst = (np.abs((residual * self.w) @ self.Xc) / np.where(self.l1 > 0, self.l1, np.inf)).max(axis=1)
        residual *= np.minimum(1, path.lambdas / worst)[:, None]
        return 1 - (residual * (self.yc - residual / 2)) @ self.w / primal
