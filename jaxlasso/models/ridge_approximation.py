"""Tibshirani's view of a lasso fit as a ridge fit, with the penalty λ β² / |β̂| for λ |β|."""

from typing import Any, Literal, NamedTuple, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine import Batch
from jaxlasso.inputs.model import Model, check_model
from jaxlasso.inputs.options import ModelOptions, check_choice, takes_threads
from jaxlasso.inputs.targets import check_one_target
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.linear import Variance, noise_variance
from jaxlasso.models.smoother import Smoother
from jaxlasso.results import Fit, LinearFit
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.results.linear import Sandwich

Form = Literal["active_set", "moore_penrose"]


@takes_threads
def ridge_approximation(
    X: ArrayLike,
    y: ArrayLike,
    lam: float | None = None,
    *,
    t: float | None = None,
    s: float | None = None,
    form: Form = "active_set",
    sigma2: Variance = None,
    **options: Unpack[ModelOptions],
) -> LinearFit:
    """The lasso, with the covariance (X'X + λW⁻)⁻¹ X'X (X'X + λW⁻)⁻¹ σ², where W = diag|β|.

    These standard errors are too small: `bootstrap` gives honest ones. The default form uses the
    nonzero columns alone, and gives the others 0; "moore_penrose" leaves those in, unpenalised.
    σ² is RSS/(n - df - 1), or RSS/n with `sigma2="mle"`, or the number given.

    >>> from jaxlasso.datasets import prostate
    >>> ridge_approximation(*prostate(), s=0.44).se.round(2).tolist()
    [0.05, 0.05, 0.0, 0.0, 0.08, 0.0, 0.0, 0.0]
    """
    model = check_model(X, y, options).require_least_squares("ridge_approximation")
    targets = check_one_target(lam=lam, t=t, s=s)
    check_choice("form", form, get_args(Form))
    fit = fit_path(Batch(model), targets)[0]
    warn_unless_converged(model.settings, fit)

    view = RidgeView.of(model, fit.coef[None], form)
    columns, smoother = view.at(fit)
    (n, p), intercept, shares = model.X.shape, model.settings.fit_intercept, smoother.shares(np.ones(1))[0]
    basis = np.zeros((p, len(shares)))
    basis[columns] = smoother.right / (np.sqrt(n) * view.length[columns, None])
    rss = n * model.mean_squared_errors(fit.coef[None], np.array([fit.intercept]))
    return LinearFit(
        **vars(fit),
        effective_df=float(shares.sum()),
        rss=float(rss[0]),
        sigma2=float(noise_variance(sigma2, rss, n, np.array([n - fit.df - intercept]))[0]),
        sandwich=Sandwich(basis, shares, view.x_mean, intercept / n),
    )


class RidgeView(NamedTuple):
    """The standardised columns that some fits use, reduced to as few rows as columns."""

    model: Model
    form: Form
    used: Ints
    R: Floats
    length: Floats  # (p,), like x_mean
    x_mean: Floats

    @classmethod
    def of(cls, model: Model, coef: Floats, form: Form) -> RidgeView:
        batch = Batch(model, in_numpy=True)
        if form == "moore_penrose" and np.isnan(batch.t_ols()):
            raise ValueError(
                'form="moore_penrose" leaves the zero coefficients unpenalised, so it needs a unique '
                'least-squares fit, which X does not have. Use form="active_set".'
            )
        used = np.flatnonzero((coef.any(axis=0) | (form == "moore_penrose")) & ~batch.empty)
        R: Any = np.linalg.qr(batch.Z[:, used], mode="r")
        return cls(model, form, used, R, batch.whole.x_length[0], batch.whole.x_mean[0])

    def at(self, fit: Fit) -> tuple[Ints, Smoother]:
        """The columns that move with y, and their smoother, with `fit.lam` folded into its λ = 1."""
        model, used, coef = self.model, self.used, fit.coef[self.used]
        moving = (coef != 0) | (self.form == "moore_penrose")
        if model.bounds is not None:
            moving &= (coef == 0) | ((model.bounds[0][used] < coef) & (coef < model.bounds[1][used]))
        scale, l1_ratio = fit.context.scale[used], model.settings.l1_ratio
        inverse = np.divide(1, np.abs(coef), out=np.zeros(len(coef)), where=coef != 0)
        ridge = fit.lam * model.penalty_factor[used] * scale * (l1_ratio * inverse + (1 - l1_ratio) * scale)
        ridge /= self.length[used] ** 2
        return used[moving], Smoother.of(self.R[:, moving], np.zeros(len(self.R)), ridge[moving])
