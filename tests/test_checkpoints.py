"""A study survives an interruption or a lack of memory, and gives the same result."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import jaxlasso as jl
from jaxlasso.cli import main
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.study import checkpoint
from jaxlasso.engine.study.fingerprints import differences, digest, fingerprint
from jaxlasso.inputs.model import check_model
from jaxlasso.slabs import KeptRows
from tests.designs import X, y
from tests.studies import (
    LAMBDAS,
    STUDIES,
    Interrupted,
    assert_same,
    folds,
    halves,
    numbers,
    pairs,
    retuned,
    simulation,
    stop_at,
    watching,
)

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/data/checkpoints"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "study.checkpoint"


def members(chunks):
    return sorted(member for chunk in chunks for member in chunk)


def sql(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.slow
def test_a_study_resumes_at_another_width(name, file):
    study = STUDIES[name]
    with watching() as everything:
        expected = study()
    with watching(stop_at(5), width=5), pytest.raises(Interrupted):
        study(checkpoint=file)
    [(saved,)] = sql(file, "SELECT sum(stop - start) FROM chunks")
    with watching(width=1) as rest:
        assert_same(study(checkpoint=file, progress=False, devices=jax.local_devices()), expected)
    assert saved >= 5 and len(members(rest)) == len(members(everything)) - saved


@pytest.mark.parametrize("method", ["residual", "thresholded", "bayesian", "subsample"])
def test_every_method_resumes_to_the_same_bits(method, file, monkeypatch):
    monkeypatch.setattr(checkpoint, "PART", 1000)
    with watching(width=5):
        expected = pairs(method=method)
    with watching(stop_at(8), width=5), pytest.raises(Interrupted):
        pairs(method=method, checkpoint=file)
    with watching(width=5) as rest:
        assert_array_equal(numbers(boot := pairs(method=method, checkpoint=str(file))), numbers(expected))
    assert members(rest) == list(range(5, 11))
    boot.save(file.with_suffix(".jaxlasso"))
    assert_same(jl.load(file.with_suffix(".jaxlasso")), expected)


KILLED = """
import os, signal, sys
from jaxlasso.engine.study import checkpoint
from tests.studies import pairs, watching

add = checkpoint.Checkpoint.add

def add_or_die(self, stage, start, stop, result):
    if start:  # die with half of the chunk on the disk
        self.database.execute("PRAGMA cache_size = 1")
        self.database.create_function("die", 0, lambda: os.kill(os.getpid(), signal.SIGKILL))
        trigger = "CREATE TEMP TRIGGER t AFTER INSERT ON chunks WHEN new.part = 2000 BEGIN SELECT die(); END"
        self.database.execute(trigger)
        checkpoint.PART = 1
        print(self.path.stat().st_size, flush=True)
    add(self, stage, start, stop, result)

checkpoint.Checkpoint.add = add_or_die
with watching(width=5):
    pairs(checkpoint=sys.argv[1])
"""


def test_a_process_that_is_killed_while_it_writes(file):
    child = subprocess.run([sys.executable, "-c", KILLED, file], cwd=ROOT, capture_output=True, text=True)
    assert child.returncode == -signal.SIGKILL, child.stderr
    assert file.stat().st_size > int(child.stdout)
    with watching() as rest:
        resumed = pairs(checkpoint=file)
    assert members(rest) == list(range(5, 11))
    assert_same(resumed, pairs())


@pytest.mark.parametrize("name", STUDIES)
def test_files_of_version_1_are_read(name, file):
    shutil.copy(FIXTURES / f"version-1/{name}.checkpoint", file)
    with watching() as solved:
        found = STUDIES[name](checkpoint=file)
    assert not solved
    assert_same(found, STUDIES[name]())


CHANGES = [
    *[
        (pairs, {name: value})
        for name, value in {
            "X": X + np.eye(8, 3) * 1e-12,
            "y": y[::-1],
            "lambdas": LAMBDAS[::-1],
            "n_resamples": 12,
            "method": "bayesian",
            "seed": 1,
            "retune": True,
            "clusters": np.arange(8) // 2,
            "strata": np.arange(8) // 4,
            "block_length": 2,
            "indices": np.zeros((11, 8), int),
            "family": "poisson",
            "penalty": "mcp",
            "l1_ratio": 0.5,
            "weights": np.arange(8),
            "offset": np.ones(8),
            "penalty_factor": [1, 1, 2],
            "bounds": (0, None),
            "standardize": False,
            "fit_intercept": False,
            "solver": "fista",
            "tol": 1e-7,
            "max_iter": 9,
            "feature_names": list("abc"),
        }.items()
    ],
    *[(retuned, change) for change in ({"retune": "1se"}, {"folds": 3}, {"pilot": 0.1})],
    *[(folds, change) for change in ({"folds": 6}, {"l1_ratio": [1, 0.4]}, {"penalty": "relaxed"})],
    *[(halves, change) for change in ({"q": 2}, {"n_pairs": 8}, {"seed": 1}, {"threshold": 0.9})],
    *[
        (simulation, change)
        for change in ({"noise": 2}, {"cov": 0.1}, {"lam": 1}, {"level": 0.9}, {"se_methods": ["formula"]})
    ],
]


@pytest.mark.parametrize(("study", "change"), CHANGES, ids=[next(iter(change)) for _, change in CHANGES])
def test_other_settings_are_refused(study, change, file):
    before = (FIXTURES / f"version-1/{study.__name__}.checkpoint").read_bytes()
    file.write_bytes(before)
    with pytest.raises(ValueError, match=f"another study, which differs in: [^.]*{next(iter(change))}"):
        study(checkpoint=file, **change)
    assert file.read_bytes() == before


def test_another_function_is_refused_but_a_call_that_did_no_work_leaves_the_file_free(file):
    with pytest.raises(ValueError, match="q is 9"):
        halves(q=9, checkpoint=file)
    halves(checkpoint=file)
    with pytest.raises(ValueError, match="differs in: the function called"):
        pairs(checkpoint=file)


def test_a_noise_function_is_known_by_its_values(file):
    def student(df):
        return lambda rng, X: rng.standard_t(df, len(X))

    assert_same(simulation(noise=student(3), checkpoint=file), simulation(noise=student(3), checkpoint=file))
    with pytest.raises(ValueError, match="differs in: noise"):
        simulation(noise=student(4), checkpoint=file)


def tabulated(last):
    table = np.r_[np.ones(999), last]  # JAX passes so large a constant as an argument
    return {"family": jl.families.Custom(lambda y, eta: jnp.mean(table) * (y - eta) ** 2)}


def huber(edge):
    return {"family": jl.families.Custom(lambda y, eta: jnp.minimum((y - eta) ** 2, edge * jnp.abs(y - eta)))}


def weighted(factor):
    weights = np.array([1, factor, 1.0])
    prox = jax.jit(lambda z, lam, step: jl.core.soft_threshold(z, step * lam * weights))
    return {"penalty": jl.penalties.Custom(lambda b, lam: lam * jnp.abs(b), prox)}


@pytest.mark.parametrize(
    "options",
    [
        huber,
        tabulated,
        weighted,
        lambda k: {"penalty": jl.penalties.MCP(k)},
        lambda k: {"penalty": jl.penalties.Group([2, 3, k])},
    ],
)
def test_families_and_penalties_are_known_by_what_they_compute(options):
    first, same, other = (fingerprint({"model": check_model(X, y, options(k))}) for k in (2, 2, 3))
    assert first == same and differences(first, other) == next(iter(options(2)))


def test_a_design_is_hashed_by_value_and_in_blocks(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.int8, (40_000, 200), fortran_order=True)
    mapped[::7] = 2
    tracemalloc.start()
    found, peak = digest(mapped), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 2**20 and found == digest(np.array(mapped, float, order="C"))
    mapped[-1, -1] = 1
    assert digest(mapped) != found
    assert digest(csr_array(X)) == digest(csr_array(X.astype(int))) != digest(csr_array(X[:, ::-1]))


@pytest.mark.parametrize("content", [b"\n", b"a,b\n1,2\n" * 1000, None])
def test_a_foreign_file_is_left_alone(content, file):
    sql(file, "CREATE TABLE chunks (x)") if content is None else file.write_bytes(content)
    before = file.read_bytes()
    with pytest.raises(ValueError, match="not a jaxlasso checkpoint"):
        pairs(checkpoint=file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda file: sql(file, "PRAGMA user_version = 2"), "newer format 2"),
        (lambda file: sql(file, "DELETE FROM chunks WHERE start = 0"), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-5000]), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"<f8", b"<i8")), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(harm, message, file):
    with watching(width=5):
        pairs(checkpoint=file)
    harm(file)
    with pytest.raises(ValueError, match=message):
        pairs(checkpoint=file)


def test_a_bad_name_is_refused(tmp_path):
    with pytest.raises(TypeError, match="checkpoint is True"):
        pairs(checkpoint=True)
    with pytest.raises(OSError, match="it is a folder"):
        pairs(checkpoint=tmp_path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        pairs(checkpoint=tmp_path / "missing/file")


def test_a_file_in_use_is_refused(file):
    def second_run(chunk, width):
        if chunk.start == 0:
            with pytest.raises(OSError, match="in use by another run"):
                pairs(checkpoint=file)

    with watching(second_run, width=5):
        first = pairs(checkpoint=file)
    assert_same(pairs(checkpoint=file), first)


def test_the_command_resumes(tmp_path, capsys):
    np.savetxt(data := tmp_path / "data.csv", np.c_[X, y], delimiter=",", header="a,b,c,y", comments="")
    command = ["fit", str(data), "--response", "y", "--folds", "4", "--resamples", "11", "--format", "json"]
    with watching(width=5):
        main(command)
    expected = capsys.readouterr().out
    with watching(stop_at(5), width=5), pytest.raises(Interrupted):
        main([*command, "--checkpoint", str(tmp_path / "work")])
    with watching(width=5) as rest:
        main([*command, "--checkpoint", str(tmp_path / "work")])
    assert capsys.readouterr().out == expected and members(rest) == list(range(5, 11))
    with pytest.raises(SystemExit):
        main([*command, "--checkpoint", str(data)])
    assert "takes a folder" in capsys.readouterr().err


def exhaust_xla():
    jnp.zeros(2**50, jnp.uint8).block_until_ready()


def exhaust_numpy():
    np.empty(2**60, np.uint8)


@pytest.mark.parametrize("exhaust", [exhaust_xla, exhaust_numpy])
def test_running_out_of_memory_halves_the_width(exhaust):
    def before(chunk, width):
        if chunk.start >= 5 and width > 1:
            exhaust()

    with watching(before, width=5) as solved:
        found = pairs()
    assert set(solved) == {range(5), *(range(b, b + 1) for b in range(5, 11))}
    assert_same(found, pairs())


def test_a_member_that_cannot_fit_is_an_error_and_other_errors_are_not_retried():
    widths = []

    def before(chunk, width):
        widths.append(width)
        exhaust_numpy()

    with watching(before, width=5), pytest.raises(MemoryError, match=r"only one fold.*fewer penalties"):
        pairs()
    assert list(dict.fromkeys(widths)) == [5, 2, 1]
    with watching(lambda chunk, width: 1 / (width - 5), width=5), pytest.raises(ZeroDivisionError):
        pairs()


def test_stability_selection_needs_no_automatic_path_when_given_lambdas_and_q(monkeypatch):
    expected = halves()
    monkeypatch.delattr(Batch, "grid")
    assert_same(halves(), expected)


def test_rows_that_are_skipped_in_place_hash_like_a_copy_of_the_others(rng):
    X, rows = rng.integers(3, size=(9, 4), dtype=np.int8), np.arange(1, 9)
    assert digest(KeptRows(X, rows)) == digest(X[rows].astype(float)) != digest(X)
