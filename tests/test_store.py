"""The folder of compiled programs: what is served from it, what never is, and what goes wrong with it."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso import core
from jaxlasso.cli import main
from jaxlasso.runtime import compilation, executables, store
from jaxlasso.runtime.compilation import bounded_jit
from tests.designs import X, y

posix = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs owners and modes")
VALUES = np.array([-3.0, 0.5, 2.0], np.float32)
shrink = bounded_jit(core.soft_threshold)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(store.VARIABLE, str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def new_run(folder, monkeypatch):
    """`new_run(call)` forgets the programs in memory, and gives the answer and how many were compiled."""
    compiled, compile_with = [], compilation.compile_with
    monkeypatch.setattr(compilation, "compile_with", lambda *job: compiled.append(1) or compile_with(*job))

    def run(call):
        for name in ("_large_programs", "_small_programs"):
            monkeypatch.setattr(compilation, name, lru_cache(64)(compilation.Program))
        compiled.clear()
        return call(), len(compiled)

    return run


@pytest.fixture
def compiles(new_run):
    """Whether a new run has to compile a small program, whose answer is checked."""

    def run():
        found, compiled = new_run(lambda: shrink(VALUES, 1.0))
        assert_array_equal(found, [-2, 0, 1])
        return compiled > 0

    return run


SCRIPT = """
import sys, jax, numpy as np
settings, compiled = jax.config.values, []
jax.monitoring.register_event_duration_secs_listener(lambda event, seconds, **_: compiled.append(event))
import jaxlasso as jl
rng = np.random.default_rng(0)
X = rng.normal(size=(int(sys.argv[1]), int(sys.argv[2])))
path = jl.lasso_path(X, X[:, 0] + rng.logistic(size=len(X)) > 0, family="binomial")
assert jax.config.values == settings and path.converged.all()
print(sum("backend_compile" in event for event in compiled), hash(tuple(path.coef.ravel().tolist())))
assert compiled or not {"scipy.linalg", "pandas", "matplotlib"} & set(sys.modules)
import scipy.linalg.cython_lapack
assert scipy.linalg.cython_lapack and scipy.linalg.det(np.eye(2)) == 1
"""


@pytest.mark.slow
def test_a_script_compiles_once_for_all_similar_data(folder, tmp_path, request):
    def run(n, p, **variables):
        env = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(request.config.rootpath)} | variables
        command = [sys.executable, "-c", SCRIPT, str(n), str(p)]
        done = subprocess.run(command, env=env, text=True, capture_output=True)
        assert (done.returncode, done.stderr) == (0, "")
        return [*map(int, done.stdout.split())]

    # What JAX has read from a cache of its own must be stored whole, too.
    own = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    compiled, bits = run(2000, 40, **own, JAXLASSO_CACHE="off")
    assert compiled and not folder.exists()
    assert run(2000, 40, **own)[1] == bits
    assert run(2000, 40, **own) == [0, bits]
    assert run(1830, 43, **own)[0] == 0


def test_a_program_is_found_again_and_its_folder_is_private(compiles, folder):
    assert compiles() and not compiles()
    [entry] = folder.iterdir()
    if hasattr(os, "geteuid"):
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, entry)] == [0o700, 0o600]


@pytest.mark.parametrize("change", ["source", "processor", "cores", "flags", "setting", "device"])
def test_whatever_shapes_the_machine_code_changes_the_name(change, compiles, monkeypatch):
    class Topology:
        def fingerprint(self):
            return 1

    assert compiles()
    setting = jax.enable_x64(change == "setting")
    match change:
        case "source":
            monkeypatch.setattr(executables, "VERSIONS", ("other", *executables.VERSIONS[1:]))
        case "processor":
            monkeypatch.setattr(
                executables.xla_client, "get_topology_for_devices", lambda devices: Topology()
            )
        case "cores":
            monkeypatch.setattr(os, "process_cpu_count", lambda: 1000)
        case "flags":
            monkeypatch.setenv("XLA_FLAGS", os.environ["XLA_FLAGS"] + " --xla_cpu_max_isa=SSE4_2")
        case "device":
            setting = jax.default_device(jax.devices("cpu")[2])
    with setting:
        assert compiles() and not compiles()


def test_shapes_dtypes_and_places_have_programs_of_their_own(new_run):
    elsewhere = jax.devices("cpu")[3]
    arguments = [VALUES, VALUES[:2], VALUES.astype(np.float16), jax.device_put(VALUES, elsewhere)]
    for expected in (len(arguments), 0):
        found, compiled = new_run(lambda: [shrink(values, 1.0) for values in arguments])
        assert compiled == expected
        assert [(each.shape, each.dtype) for each in found] == [(a.shape, a.dtype) for a in arguments]
        assert found[-1].devices() == {elsewhere}


@pytest.mark.slow
def test_a_study_on_several_devices_is_served_from_the_store(new_run, either_path):
    def study():
        return jl.bootstrap(X, y, [0.1], 64, devices=jax.devices("cpu")[::-1]).se

    (first, compiled), (second, again) = new_run(study), new_run(study)
    assert compiled and not again
    assert_array_equal(first, second)


def test_a_users_function_is_known_by_what_it_computes(new_run):
    table = np.ones(5000, np.float32)  # a constant that is too long to print in full
    total = bounded_jit(lambda values: values @ table)
    assert new_run(lambda: total(np.ones_like(table))) == (5000, 1)
    assert new_run(lambda: total(np.ones_like(table))) == (5000, 0)
    table = np.r_[table[:2500], 2, table[2501:]].astype(np.float32)
    assert new_run(lambda: total(np.ones_like(table))) == (5001, 1)


def test_a_callback_to_python_is_not_stored(new_run, folder):
    for factor in (2, 3):
        scaled = bounded_jit(lambda x, factor=factor: jax.pure_callback(lambda v: factor * v, x, x))
        assert_array_equal(new_run(lambda scaled=scaled: scaled(VALUES))[0], factor * VALUES)
    assert not list(folder.glob("*"))


@pytest.mark.parametrize("kind", ["family", "penalty"])
def test_a_changed_loss_or_penalty_is_never_served_stale(kind):
    """The functions stay the same objects, and only a number that they read changes."""

    def loss(y, eta):
        return (y - eta) ** 2 / (2 * factor)

    def value(b, lam):
        return factor * lam * jnp.abs(b)

    def prox(z, lam, step):
        return core.soft_threshold(z, factor * step * lam)

    own = jl.families.Custom(loss) if kind == "family" else jl.penalties.Custom(value, prox, entry=jnp.abs)
    for factor in (1.0, 2.0):
        fit = jl.lasso(X, y, 0.05, tol=1e-9, **{kind: own})
        assert_allclose(fit.coef, jl.lasso(X, y, 0.05 * factor).coef, atol=1e-6)


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "flipped": lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    "zeros": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_costs_one_compilation(damage, compiles, folder):
    compiles()
    [entry] = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles() and not compiles()


@posix
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_to_is_not_used(mode, compiles, folder, capsys):
    compiles()
    [entry] = folder.iterdir()
    folder.chmod(mode)
    assert compiles()
    entry.unlink()
    assert compiles() and not list(folder.iterdir())
    main(["info"])
    assert f"{folder} is not used, since others can write to it. Run chmod" in capsys.readouterr().out


@posix
def test_nor_is_an_entry_that_they_can_or_another_users_folder(compiles, folder, monkeypatch):
    compiles()
    [entry] = folder.iterdir()
    entry.chmod(0o666)
    assert compiles() and not compiles()
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert compiles()


@pytest.mark.parametrize("step", ["replace", "utime", "mkdir"])
def test_a_full_or_read_only_folder_costs_nothing_else(step, compiles, folder, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, step, refuse)
    assert compiles() and compiles() == (step != "utime")
    assert len(list(folder.glob("*"))) == (step == "utime")


def test_a_file_in_the_folders_place_is_left_alone(compiles, folder):
    folder.write_text("notes")
    assert compiles() and compiles() and folder.read_text() == "notes"
    assert "cannot be written to" in store.summary()


def test_the_variable_moves_the_store_or_turns_it_off(compiles, folder, tmp_path, monkeypatch, capsys):
    compiles()
    main(["info"])
    assert f"{folder} (1 program, 0.0 of 256 MiB)" in capsys.readouterr().out
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "usual"))
    monkeypatch.setenv(store.VARIABLE, "off")
    assert compiles() and compiles() and os.listdir() == ["store"]
    monkeypatch.delenv(store.VARIABLE)
    assert compiles() and len(os.listdir("usual/jaxlasso")) == 1


def test_the_entries_that_were_used_longest_ago_go_first(folder, monkeypatch, rng):
    monkeypatch.setattr(store, "MOST_BYTES", 3500)
    for age, name in enumerate("abc"):
        store.write(name, rng.bytes(1000))
        os.utime(folder / (name + store.SUFFIX), (age, age))
    (folder / "notes.txt").write_bytes(bytes(10_000))
    assert store.read("a")
    store.write("d", rng.bytes(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "d", "notes"]


def test_readers_see_whole_entries_while_others_write_and_prune(folder, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 350_000)
    contents = [np.random.default_rng(k).bytes(100_000) for k in range(5)]

    def write_and_read(k):
        store.write(str(k % 5), contents[k % 5])
        return store.read(str(k % 5))

    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(write_and_read, range(100)))
    assert any(found) and all(each in (None, contents[k % 5]) for k, each in enumerate(found))


def test_an_option_that_xla_lacks_is_dropped_alone(monkeypatch):
    lowered, tried = shrink.lower(VALUES, 1.0), []
    real = lowered.compile
    monkeypatch.setattr(
        type(lowered), "compile", lambda self, options: tried.append(options) or real(options)
    )
    known = {"xla_cpu_enable_fast_min_max": False}
    assert_array_equal(compilation.compile_with(lowered, known | {"xla_gone": 1})(VALUES, 1.0), [-2, 0, 1])
    assert tried[-1] == known
