"""Small studies for the tests of checkpoints and processes, and ways to disturb their chunks."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.engine.study import schedule
from tests.designs import X, y

LAMBDAS = [1.0, 0.3, 0.1]
FIELDS = {
    "Bootstrap": ["se", "mean", "selection_frequency", "samples", "intercept_samples", "lost", "oob_error"],
    "CrossValidation": ["mean", "se", "fold_errors", "lam_min", "lost"],
    "Stability": ["frequency", "path_frequency", "lost"],
}


def pairs(**changes):
    return jl.bootstrap(**{"X": X, "y": y, "lambdas": LAMBDAS, "n_resamples": 11} | changes)


def retuned(**changes):
    return pairs(**{"n_resamples": 3, "method": "wild", "retune": True, "folds": 4} | changes)


def folds(**changes):
    return jl.cross_validate(
        **{"X": X, "y": y, "lambdas": LAMBDAS, "folds": 7, "l1_ratio": [1, 0.5]} | changes
    )


def halves(**changes):
    return jl.stability_selection(**{"X": X, "y": y, "lambdas": LAMBDAS, "n_pairs": 7, "q": 3} | changes)


def simulation(**changes):
    design = {"n": 12, "coef": [2, 0, 1], "n_replications": 3, "n_resamples": 2, "folds": 2}
    methods = {"estimators": ["ridge", "debiased"], "se_methods": ["formula", "pairs"]}
    return jl.simulate(**design | methods | changes)


STUDIES = {study.__name__: study for study in (pairs, retuned, folds, halves, simulation)}


def numbers(result):
    if hasattr(result, "findings"):
        parts = [[row.value for row in result.findings], *result.estimates.values()]
    else:
        parts = [getattr(result, name) for name in FIELDS[type(result).__name__]]
    return np.concatenate([np.ravel(part) for part in parts])


def assert_same(found, expected):
    assert_allclose(numbers(found), numbers(expected), rtol=1e-8, atol=1e-10)


@contextmanager
def watching(before=lambda chunk, width: None, width=None):
    """Call `before` ahead of each chunk, and plan chunks of this `width`. Gives the chunks solved."""
    solved, original = [], schedule.in_order

    def in_order(size, runner, progress):
        def run(chunk, width):
            before(chunk, width)
            result = runner.run(chunk, width)
            solved.append(chunk)
            return result

        return original(size, schedule.Runner(run, width or runner.width, runner.in_flight), progress)

    with patch.object(schedule, "in_order", in_order):
        yield solved


class Interrupted(BaseException):
    pass


def stop_at(member):
    def before(chunk, width):
        if chunk.stop > member:
            raise Interrupted

    return before
