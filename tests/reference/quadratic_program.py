"""The problem as a quadratic program in β = β⁺ - β⁻ with both parts not negative, solved by Clarabel."""

import numpy as np
import pytest
from scipy import sparse


def solve(objective, lam=0.0, t=np.inf):
    """With the penalty `lam`, or under the constraint sum(|s_j β_j|) <= t."""
    clarabel = pytest.importorskip("clarabel")
    X, p = objective.Xc, len(objective.l1)
    split = np.c_[np.eye(p), -np.eye(p)]
    hessian = split.T @ ((X.T * objective.w) @ X + lam * np.diag(objective.l2)) @ split
    linear = lam * np.tile(objective.l1, 2) - split.T @ (X.T @ (objective.w * objective.yc))
    rows = np.r_[-np.eye(2 * p), split, -split, [np.tile(objective.s, 2)]]
    limits = np.r_[np.zeros(2 * p), objective.upper, -objective.lower, t]
    finite = np.isfinite(limits)

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-13
    cone = [clarabel.NonnegativeConeT(int(finite.sum()))]
    program = sparse.csc_matrix(np.triu(hessian)), linear, sparse.csc_matrix(rows[finite]), limits[finite]
    solution = clarabel.DefaultSolver(*program, cone, settings).solve()
    assert "Solved" in str(solution.status)
    return split @ np.array(solution.x)
