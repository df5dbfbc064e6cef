"""The benchmark's judge, its race and its reports."""

import json
import math
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

from bench import adelie_contender, card, check_gpu, estimates, measure, ours, report, unseen
from bench.contenders import PEERS, roll_call
from bench.family_job import FamilyJob
from bench.job import ACCURATE, Job
from bench.job_files import answer_of
from bench.ledger import Ledger
from bench.measure import Effort, Timing
from bench.problems import Problem
from bench.process import deadline, isolated
from bench.record import Record as BenchRecord
from bench.record import unseen_draw
from bench.scripts import launch, peers, problems
from bench.scripts import report as scripts_report
from bench.scripts.dataset import Dataset
from bench.scripts.race import Result
from bench.scripts.record import Record
from bench.scripts.search import Search
from bench.synthetic import STRUCTURES, Synthetic
from bench.workloads import WORKLOADS, Workload
from jaxlasso.runtime.compilation import bounded_jit

X, y = Synthetic(60, 8, 4).draw(0)
WEIGHTS = np.linspace(0.2, 3, len(y))
LAMBDAS = np.array([0.3, 0.03])
MODELS = [{}, {"weights": WEIGHTS}, {"positive": True}, {"l1_ratio": 0.4}]


def solved(weights=None, positive=False, l1_ratio=1.0):
    """By scikit-learn's estimator, which does its own centring and weighting."""
    sd = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))
    models = [ElasticNet(lam, l1_ratio=l1_ratio, positive=positive, tol=1e-14) for lam in LAMBDAS]
    return np.array([[model.fit(X / sd, y, sample_weight=weights).coef_ / sd for model in models]])


def judged(**model):
    job = Job(X, y, LAMBDAS, **model)
    return job._replace(optimum=job.bounds(solved(**model))[1])


@cache
def is_installed(name):
    return PEERS[name].installed()


@cache
def runner(name):
    if not is_installed(name):
        pytest.skip(f"{name} is not installed")
    return PEERS[name].runner()


def python(*arguments):
    root = Path(__file__).parents[1]
    return subprocess.run(
        [sys.executable, *arguments], cwd=root, text=True, stdout=subprocess.PIPE, check=True
    ).stdout


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_judge_tells_the_optimum_from_a_near_miss(model):
    job, coef = judged(**model), solved(**model)
    assert abs(job.error(coef)) < 1e-10
    assert job.error(coef + 0.01) > ACCURATE
    assert (job.bounds(coef + 0.01)[1] <= job.bounds(coef)[0]).all()


@pytest.mark.parametrize("model", MODELS[1:], ids=["weights", "positive", "l1_ratio"])
@pytest.mark.parametrize("name", ["lasso_path", "celer", "glmnet", "adelie"])
def test_peers_solve_the_same_problem(name, model):
    peer, job = PEERS[name], judged(**model)
    coef, _ = runner(name)(job, peer.variants(job)[0] | peer.rungs(job)[-1])
    assert_allclose(coef, solved(**model), atol=1e-6)


def small_job(name):
    rng = np.random.default_rng(0)
    indices, folds = rng.integers(len(y), size=(3, len(y))), np.arange(len(y)) % 5
    match name:
        case "group":
            return Job(X, y, group_size=4)
        case "weights":
            return Job(X, y, weights=WEIGHTS)
        case "cv":
            return Job(X, y, folds=folds)
        case "pairs" | "residual":
            return Job(X, y, indices=indices, method=name)
        case "responses":
            return FamilyJob(X, np.c_[y, y[::-1] + X[:, 0]], None, "gaussian", True)
        case "logistic pairs":
            return FamilyJob(*Problem(len(y), 3, 2, "binomial").data(rng), None, "binomial", indices=indices)
        case "sparse":
            return FamilyJob(*Problem(200, 8, 3, "binomial", per_row=3).data(rng), None, "binomial")
    return FamilyJob(*Problem(200, 8, 3, name).data(rng), None, name, grouped=name == "multinomial")


ADELIE_JOBS = (
    "group, weights, cv, pairs, residual, responses, logistic pairs, sparse, poisson, multinomial, cox"
)


@pytest.mark.parametrize(
    ("name", "work"),
    [("adelie", work) for work in ADELIE_JOBS.split(", ")]
    + [("celer", "group"), ("glmnet-family", "logistic pairs"), ("glmnet-family", "multinomial")],
)
def test_every_way_to_call_a_peer_reaches_the_reference(name, work):
    run, peer = runner(name), PEERS[name]
    job = ours.with_reference(small_job(work), n_lambdas=10)
    assert peer.takes(job)
    for variant in peer.variants(job):
        assert abs(job.error(run(job, variant | {"tol": 1e-14})[0])) <= ACCURATE


def test_the_judge_of_a_group_lasso_knows_the_closed_form():
    """On orthonormal columns, each group of the least-squares fit shrinks by λ times the root of its size."""
    Q = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(len(y))
    pulls = (y @ Q / len(y)).reshape(-1, 4)
    norms = np.linalg.norm(pulls, axis=1, keepdims=True)
    lambdas = np.array([norms.mean(), norms.min() / 2]) / 2  # the first leaves out one of the two groups
    coef = np.array([[(pulls * np.maximum(0, 1 - 2 * lam / norms)).ravel() for lam in lambdas]])
    job = Job(3 * Q, y, lambdas, group_size=4)
    primal, dual = job.bounds(coef / 3)
    assert_allclose(primal, dual, rtol=1e-12)
    assert (job.bounds(coef / 3 + 0.01)[1] < primal).all()
    assert job._replace(optimum=dual).error(coef / 3 + 0.01) > ACCURATE


def test_each_resample_of_a_logistic_bootstrap_is_judged_on_its_own_rows():
    job = ours.with_reference(small_job("logistic pairs"), n_lambdas=3)
    answer = ours.answer(job, ours.solve(job, n_lambdas=3))
    assert job.optimum.shape == (3, 3) and job.error(answer) <= ACCURATE < job.error(answer[::-1])
    assert (answer_of(job, np.moveaxis(answer, 3, 1).ravel()) == answer).all()


def test_peers_are_given_only_the_models_that_they_have():
    def able(job):
        return {name for name, peer in PEERS.items() if peer.takes(job)}

    assert able(small_job("group")) == {"adelie", "celer"}
    assert able(small_job("logistic pairs")) == able(small_job("multinomial")) == {"adelie", "glmnet-family"}
    assert able(small_job("multinomial")._replace(grouped=False)) == {"glmnet-family"}


def test_adelie_tries_both_methods_and_all_cores(monkeypatch):
    monkeypatch.setattr(adelie_contender, "CORES", 4)
    tall = PEERS["adelie"].variants(Job(np.empty((5000, 10)), y))
    assert [(each["method"], each.get("threads", 1)) for each in tall] == [
        (method, threads) for threads in (1, 4) for method in ("covariance", "naive")
    ]
    assert len({each["irls_factor"] for each in PEERS["adelie"].variants(small_job("cox"))}) == 2
    assert {"method": "naive", "order": "F", "workers": 4} in PEERS["adelie"].variants(small_job("cv"))
    assert PEERS["adelie"].variants(small_job("logistic pairs")) == [{"method": "naive", "order": "F"}]


def test_an_absent_adelie_is_named_with_the_remedy():
    line = roll_call(["auto", "adelie", "lars_path"], ["lars_path"])
    assert line.startswith("Peers: lars_path. Absent: adelie.") and "--adelie-python" in line
    assert roll_call(["lars_path"], ["lars_path"]) == "Peers: lars_path."


def test_each_workload_has_its_own_name_and_one_row_of_the_summary():
    assert len({w.name for w in WORKLOADS}) == len(WORKLOADS)
    for workload in WORKLOADS:
        assert sum(group.holds(workload) for group in report.GROUPS if group.solver == "auto") == 1


def test_peers_stop_at_their_defaults_only_where_those_count():
    pairs = Job(X, y, indices=np.zeros((8, len(y)), int))
    assert PEERS["glmnet"].rungs(pairs) == [{"tol": 1e-6}, {"tol": 3e-7}, {"tol": 1e-7}]
    assert PEERS["glmnet"].rungs(pairs._replace(method="residual"))[-1] == {"tol": 1e-16}
    assert PEERS["glmnet-family"].rungs(FamilyJob(X, y, None, "binomial"))[-1] == {"tol": 1e-10}
    assert PEERS["glmnet-family"].rungs(FamilyJob(X, y, None, "poisson"))[-1] == {"tol": 1e-16}


def test_a_peer_climbs_to_its_loosest_accurate_tolerance():
    *short, last = measure.climb("lasso_path", judged(), {"order": "F", "gram": True}, Effort(1e6))
    assert short and all(run.unfinished and run.error > ACCURATE for run in short)
    assert last.error <= ACCURATE and not last.unfinished


def test_a_climb_starts_at_a_saved_tolerance():
    [only] = measure.climb(
        "lasso_path", judged(), {"order": "F", "gram": True, "tol": 1e-9}, Effort(1e6, 1e-9)
    )
    assert only.setting["tol"] == 1e-9 and not only.unfinished


def test_an_earlier_race_gives_settings_but_no_times(monkeypatch):
    def tune(name, job, variant, effort):
        return Timing(7, setting=variant)

    monkeypatch.setattr(measure, "tune", tune)
    earlier = {
        "auto": Timing(0.01),
        "adelie": Timing(1, setting={"tol": 1e-9}),
        "glmnet": Timing(1.5, setting={"tol": 1e-11}),
        "celer": Timing(2.1, setting={"tol": 1e-3}, unfinished="dropped"),
    }
    for _ in range(2):  # the results serve as settings in their turn
        earlier = measure.race(["adelie", "glmnet", "celer", "lars_path"], judged(), Effort(10), earlier)
        assert earlier["adelie"] == Timing(7, setting={"tol": 1e-9}) and earlier["glmnet"].setting == {
            "tol": 1e-11
        }
        assert earlier["celer"].unfinished == "skipped" and earlier["lars_path"].warm == 7


def test_only_an_accurate_peer_shortens_the_limit_of_the_next(monkeypatch):
    limits, timings = (
        [],
        {"lars_path": Timing(0.5, unfinished="dropped"), "glmnet": Timing(1), "celer": Timing(3)},
    )
    monkeypatch.setattr(
        measure, "tune", lambda name, job, variant, effort: limits.append(effort.limit) or timings[name]
    )
    assert measure.race(timings, judged(), Effort(10)) == timings
    assert limits == [10, 10, 10, measure.MARGIN + measure.COLD]


def endless():
    yield tempfile.mkdtemp()
    with deadline(0.01):
        time.sleep(600)
    yield "finished"


def test_a_deadline_ends_the_child_and_keeps_what_it_found():
    [folder], overran = isolated(endless, fresh=True)
    assert overran and not Path(folder).exists()


def test_untimed_penalties_are_charged_as_the_timed_one_before():
    Run = estimates.Run
    runs = [Run(estimates.SETUP, 7, True), Run(5, 99, False), Run(5, 1, True), Run(15, 2, True)]
    assert estimates.whole_path(runs, 30) == 7 + 10 * 1 + 15 * 2
    assert estimates.whole_path([*runs, Run(25, 0.1, False)], 30) == 7 + 10 * 1 + 15 * 2
    assert estimates.whole_path([*runs, Run(25, 4, False)], 30) == 7 + 10 * 1 + 10 * 2 + 5 * 4


RESULTS = {
    "prostate": {"auto": Timing(1), "lars_path": Timing(2), "celer": Timing(5, unfinished="dropped")},
    "mid": {
        "auto": Timing(1),
        "lars_path": Timing(math.inf, unfinished="never accurate"),
        "celer": Timing(8),
    },
    "tall": {"auto": Timing(1), "lars_path": Timing(900), "celer": Timing(300, unfinished="dropped")},
    "wide": {"auto": Timing(0.1, unfinished="not accurate"), "lars_path": Timing(5)},
}


def test_lower_bounds_and_inaccurate_answers_stay_out_of_the_means():
    standing = report.standing(report.GROUPS[0], {Workload(name): each for name, each in RESULTS.items()})
    assert standing[1:] == [
        "2",
        "2x (prostate)",
        "4x",
        "2x, 4x",
        "no: wide",
        "tall (≥ 300x), wide (no ratio)",
    ]


@pytest.mark.parametrize(
    ("peer", "ratio", "met"),
    [
        (0.002, 1.1, "yes"),
        (0.002, 0.9, "no: mid"),
        (0.004, 1.1, "no: mid"),
        (0.004, 2.1, "yes"),
        (1, 0.1, "no: the mean, mid"),
    ],
)
def test_a_ratio_of_one_is_enough_only_against_a_quick_peer(peer, ratio, met):
    table = {
        Workload("mid"): {"auto": Timing(peer / ratio), "adelie": Timing(peer)},
        Workload("tall"): {"auto": Timing(1), "adelie": Timing(20)},
    }
    assert report.standing(report.GROUPS[0], table)[5] == met


def test_saved_draws_join_the_summary(tmp_path):
    files = tmp_path / "named.json", tmp_path / "unseen.json"
    BenchRecord("a laptop", 0, {Workload("mid"): RESULTS["mid"]}).save(files[0])
    BenchRecord("a laptop", 5, {unseen_draw(5, 0, "lam"): RESULTS["mid"]}).save(files[1])
    both = BenchRecord.read(*files)
    assert (
        both.seed is None
        and "| Unseen draws | 1 | 8x (draw-5.0-lam) | 8x | 1x, 2.5x | yes |" in report.summary(both.table)
    )


def test_saved_results_give_the_same_tables_and_a_plot(tmp_path):
    saved, again, plot = tmp_path / "saved.json", tmp_path / "again.json", tmp_path / "plot.png"
    rows = {name: {peer: timing._asdict() for peer, timing in each.items()} for name, each in RESULTS.items()}
    saved.write_text(json.dumps({"machine": "a laptop", "seed": 0, "results": rows}))
    printed = python("-m", "bench", "--load", saved, "--json", again, "--plot", plot)
    assert report.summary({Workload(name): each for name, each in RESULTS.items()}) in printed
    assert json.dumps(json.loads(again.read_text())) == saved.read_text()
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("structure", STRUCTURES)
def test_no_structure_draws_a_constant_column(structure):
    X, y = Synthetic(30, 400, 3, structure, 0.95).draw(0)
    assert X.shape == (30, 400) and X.std(axis=0).all() and y.std()


def test_unseen_shapes_span_their_range_within_the_cap(rng):
    n, p = np.array([unseen.draw_design(rng, 1e7)[:2] for _ in range(2000)]).T
    assert (n * p).max() <= 1e7
    assert 30 <= n.min() < 35 and 150_000 < n.max() <= 200_000
    assert p.min() == 5 and 40_000 < p.max() <= 50_000


@pytest.mark.parametrize("name", ["jaxlasso", *peers.NAMES])
def test_each_script_is_judged_on_the_file_that_it_writes(name, tmp_path):
    data = Dataset(judged(l1_ratio=0.4)._replace(folds=np.arange(len(y)) % 5), tmp_path / "data")
    if name == "jaxlasso":
        launch.whole_jaxlasso(["with_jaxlasso.py", *data.arguments({})], tmp_path / "store", 300)
        assert data.judge() <= ACCURATE
    elif (peer := peers.peers(adelie_contender.python())[name]).version():
        with closing(Search({name: peer}, 300)) as search:
            found = search.climb(name, data, peer.ladders(data)[0], 300)
        assert found.error <= ACCURATE and not found.unfinished
    else:
        pytest.skip(f"{name} is not installed")
    assert np.fromfile(data.folder / "summary").shape == LAMBDAS.shape
    assert data.judge() == math.inf  # an answer counts only once
    np.zeros((len(LAMBDAS), 1 + X.shape[1])).tofile(data.answer)
    assert ACCURATE < data.judge() < math.inf


def test_other_data_differ_by_up_to_a_tenth_in_both_directions():
    pairs = [problems.draw_pair("small", seed, vary=2) for seed in range(30)]
    same, other = (np.array([pair[data].X.shape for pair in pairs]) for data in ("same", "other"))
    assert (abs(other - same) <= 0.1 * same + 0.5).all() and len(np.unique(same[:, 0])) > 20
    assert (other > same).any(axis=0).all() and (other < same).any(axis=0).all()
    assert (problems.draw_pair("small", 0, vary=2)["other"].y == pairs[0]["other"].y).all()


def test_scripts_are_held_to_the_fastest_accurate_peer(tmp_path):
    def result(ours):
        wrong = Timing(0.1, unfinished="not accurate")
        timings = {"jaxlasso": Timing(ours), "glmnet": Timing(4), "adelie": wrong, "scikit-learn": Timing(9)}
        return Result({"same": [9, 2], "other": [8, 2]}, ours + 1, 1, Timing(7), timings, timings)

    Record("a laptop", {}, 0, {"a": result(0.8), "b": result(5)}, {}).save(tmp_path / "saved.json")
    again, other, empty = scripts_report.summary(Record.read(tmp_path / "saved.json")).splitlines()[2:]
    assert "least 0.80x (b), geometric mean 2.00x" in again and again.endswith("| no |")
    assert other.endswith("| yes |")
    assert "5.00 s more" in empty and empty.endswith("| no |")


GPU_COMMAND_ALONE = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in "celer duckdb matplotlib optax pandas polars skglm tqdm".split():
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
from bench import gpu
gpu.main()
"""


@pytest.mark.slow
def test_the_gpu_command_needs_only_four_packages():
    printed = python("-c", GPU_COMMAND_ALONE, "--scale", "0.005", "--only", "fista", "square")
    rate, path = (line.split(" | ") for line in printed.splitlines()[4:6])
    assert "matmul" in rate[1] and rate[3].endswith("x")
    assert "10 of 100 λ" in path[-1] and float(path[5]) <= ACCURATE


HLO = """
%step (p: f64[]) -> f64[] {
  %a = f64[] fusion(%p)
}
%round (p: f64[]) -> f64[] {
  %a = f64[] custom-call(%p)
  %b = f64[] while(%a), condition=%test, body=%step, backend_config={"known_trip_count":{"n":"10"}}
}
ENTRY %main (p: f64[]) -> f64[] {
  %a = f64[] copy(%p)
  %b = f64[] conditional(%i, %a, %a), branch_computations={%step, %round}
  %c = f64[] while(%b), condition=%test, body=%round
}
"""


def test_launches_are_counted_through_loops_and_branches():
    assert card.count_launches(HLO) == (1 + 11, 11)


def test_the_ledger_counts_what_crosses_to_and_from_the_device(monkeypatch):
    monkeypatch.setattr(card, "lower", lambda *_: None)
    ledger, sums = Ledger(X.shape), bounded_jit(lambda X, y: y @ X)
    with ledger.watching(), jax.enable_x64(True):
        found = sums(jax.device_put(X), y)
        assert_allclose(np.asarray(found) + np.asarray(found), 2 * y @ X)
    assert (ledger.sent, ledger.received, ledger.reads) == (X.nbytes + y.nbytes, found.nbytes, 1)
    assert ledger.calls == [(None, ledger.sent + ledger.received)] and ledger.passes == 1


def test_the_gpu_check_fails_over_budget_and_off_the_plan():
    budgets = check_gpu.read_budgets()
    assert budgets.keys() == check_gpu.jobs().keys()
    budget = budgets["path"]
    assert not check_gpu.faults(check_gpu.Finding(budget, 1.2, 0), budget)
    over = check_gpu.Finding(budget._replace(reads=budget.reads + 1), 0.9, 0)
    reads, plan = check_gpu.faults(over, budget)
    assert reads.startswith("reads is") and "0.90 times" in plan
