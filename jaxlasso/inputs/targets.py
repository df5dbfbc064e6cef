"""Where on the path to solve: at penalties λ, at bounds t, or at fractions s."""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, as_floats
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import MOST, check_count
from jaxlasso.runtime.memory import require_room


class Targets(NamedTuple):
    kind: str  # "lam", "t" or "s"
    values: Floats  # (L,)
    single: bool = False  # the caller gave one number, not a list

    @property
    def n_fits(self) -> int:
        """About how many fits are held at once; a bound is found from several."""
        return len(self.values) * (1 if self.kind == "lam" else 4)

    @property
    def simplicity(self) -> Floats:
        """Larger for the simpler of two fits."""
        return self.values if self.kind == "lam" else -self.values


def check_targets(**given: Any) -> Targets | None:
    """The one of `lam`, `lambdas`, `t` and `s` that is not None."""
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise ValueError(f"Both {names[0]} and {names[1]} were given. Pass only one of {', '.join(given)}.")
    if not names:
        return None
    name, value = names[0], given[names[0]]
    values, noun = as_floats(name, value), "bound" if name in "ts" else "penalty"
    if name == "lam" and values.ndim:
        raise TypeError(f"lam must be one number, but is {value!r}. For several, use lasso_path or lambdas=.")
    if values.ndim > 1 or values.size == 0:
        raise ValueError(f"{name} has shape {values.shape}. Pass a flat list of at least one {noun}.")
    if values.size > MOST["n_lambdas"]:
        raise ValueError(
            f"{name} has {values.size:,} values, but the limit is {MOST['n_lambdas']:,}. Give a coarser grid."
        )
    flat = values.flatten()
    for i in np.flatnonzero(~((flat >= 0) & (flat < np.inf))):
        where = f"{name}[{i}]" if values.ndim else name
        raise ValueError(f"{where} is {flat[i]}, but a {noun} must be finite, and zero or positive.")
    return Targets("lam" if noun == "penalty" else name, flat, name != "lambdas" and values.ndim == 0)


def check_one_target(**given: Any) -> Targets:
    targets = check_targets(**given)
    if targets is None:
        raise TypeError(
            f"Give one of {', '.join(given)}. To choose the penalty from the data, use cross_validate."
        )
    if not targets.single:
        raise TypeError(f"{targets.kind} must be one number here. For several, use lasso_path.")
    return targets


def check_size(model: Model, n_resamples: int, n_lambdas: int) -> None:
    """What memory cannot hold is a `MemoryError`, even if it is past a limit too."""
    check_count("n_lambdas", n_lambdas, least=1, limited=False)
    require_room_for_results(model, n_resamples, n_lambdas)
    check_count("n_lambdas", n_lambdas, least=1)
    check_count("n_resamples", n_resamples, least=0)


def require_room_for_results(model: Model, members: int, n_lambdas: int) -> None:
    """The path is dense. A member's coefficients are not, but each of its fits has its evidence."""
    terms = model.X.shape[1] * model.n_outputs
    require_room(
        n_lambdas * (16 * terms + 32 * members),
        f"A path of {n_lambdas} penalties × {terms} coefficients"
        + f" on {members} data sets" * (members > 0),
        "Ask for fewer penalties" + ", or fewer resamples or folds" * (members > 0) + ".",
    )
