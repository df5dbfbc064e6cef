"""What stays on an accelerator, and what reaches the host."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from bench.workloads import SYNTHETIC
from jaxlasso.core import Gram
from jaxlasso.core.shifted import Shifted
from jaxlasso.engine import batch, chunks, plan
from jaxlasso.engine.design.matrix import DenseMatrix
from jaxlasso.engine.path import working_set
from jaxlasso.inputs.model import check_model
from jaxlasso.resampling.schemes import Scheme
from jaxlasso.resampling.stream import Stretches
from jaxlasso.runtime import devices, resident
from jaxlasso.runtime.nonzeros import nonzeros
from tests.designs import correlated
from tests.test_accelerator import spy

TWO = {"devices": jax.devices("cpu")[:2]}


def on_both_paths(call, monkeypatch):
    with jax.default_device("cpu"):
        host = call()
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    return host, call()


@pytest.fixture
def received(monkeypatch):
    """The bytes of each array that the host reads. One on two CPU devices cannot be viewed in place."""
    sizes, array = [], type(jnp.zeros(1))
    read = array._value.fget

    def note(self):
        sizes.append(self.nbytes * (self._npy_value is None))
        return read(self)

    monkeypatch.setattr(array, "_value", property(note))
    return sizes


@pytest.fixture
def fits(monkeypatch):
    """The name of each solver that is run, with the type of its design."""
    seen = set()
    spy(
        monkeypatch,
        working_set,
        "run",
        lambda solver, _, width, fit, *rest: seen.add((solver.name, type(fit))),
    )
    return seen


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_nonzeros_come_back_as_numpy_would_pack_them(share, accelerator, x64, rng):
    values = rng.normal(size=(7, 11, 53)) * (rng.random((7, 11, 53)) < share)
    bits, found = nonzeros(jnp.asarray(values))
    assert_array_equal(bits, np.packbits(values != 0))
    assert_array_equal(found, values[values != 0])


@pytest.mark.slow
def test_the_host_receives_little_more_than_the_stored_samples(accelerator, received):
    X, y = SYNTHETIC["mid"].draw(0)
    boot = jl.bootstrap(X, y, n_resamples=300, **TWO)
    stored = sum(field.nbytes for field in (boot.samples, boot.intercept_samples, boot.gap, boot.converged))
    assert stored < sum(received) < 1.2 * stored
    received.clear()
    lean = jl.bootstrap(X, y, n_resamples=300, keep_samples=False, **TWO)
    assert_array_equal(lean.se, boot.se)
    assert sum(received) < stored / 4


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": (-0.2, 0.3)},
        {"lambdas": [0.3, 0.9, 0.5]},
        {"family": "multinomial", "tol": 1e-11},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.slow
def test_wide_resamples_are_converted_on_the_device(options, rng, monkeypatch):
    X, y = correlated(45, 200, rng)
    y = np.argsort(np.argsort(y)) // 15 if "family" in options else y
    options = {"n_resamples": 3, "n_lambdas": 5, "lambda_min_ratio": 0.2} | options
    host, device = on_both_paths(lambda: jl.bootstrap(X + 3, y, **options), monkeypatch)
    for name in "samples", "intercept_samples", "se", "selection_frequency":
        assert_allclose(getattr(device, name), getattr(host, name), atol=1e-6)


@pytest.mark.parametrize(
    ("family", "measure"),
    [
        ("gaussian", "deviance"),
        ("binomial", "auc"),
        ("binomial", "misclassification"),
        ("poisson", "deviance"),
    ],
)
@pytest.mark.slow
def test_folds_are_scored_on_the_device(family, measure, rng, monkeypatch):
    X, y = correlated(61, 6, rng)
    y = {"gaussian": np.c_[y, y**2], "binomial": y > np.median(y), "poisson": np.round(np.abs(y))}[family]
    options = {"family": family, "measure": measure, "offset": X[:, 0] / 9, "weights": rng.uniform(1, 2, 61)}
    host, device = on_both_paths(lambda: jl.cross_validate(X, y, [0.2, 0.02], 4, **options), monkeypatch)
    assert_allclose(device.fold_errors, host.fold_errors, rtol=1e-6)


@pytest.mark.parametrize("folds", [7, "loo"])
@pytest.mark.slow
def test_folds_subtract_their_rows_from_the_whole(folds, rng, monkeypatch):
    X, y = correlated(503, 5, rng)
    passes = []
    spy(monkeypatch, batch, "standardize", lambda *_: passes.append(devices.on_host()))
    host, device = on_both_paths(lambda: jl.cross_validate(X, y, [0.5, 0.01], folds), monkeypatch)
    assert_allclose(device.fold_errors, host.fold_errors, rtol=1e-8)
    assert passes.count(False) == 1


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.slow
def test_logistic_folds_share_one_design_and_form_no_hessian(fit_intercept, fits, rng, monkeypatch):
    X, y = correlated(600, 260, rng)
    X[:, 3], X[:, 4] = np.arange(600) == 0, 1e30 * X[:, 4]  # constant in one fold; past float32 when squared

    def call():
        fits.clear()
        options = {"family": "binomial", "fit_intercept": fit_intercept, "tol": 1e-9}
        return jl.cross_validate(X + 2 * (np.arange(260) > 9), y > 0, [0.1, 0.03], 3, **options)

    host, device = on_both_paths(call, monkeypatch)
    assert_allclose(device.fold_errors, host.fold_errors, rtol=1e-6)
    assert ("conjugate", Shifted) in fits and {name for name, _ in fits} == {"conjugate"}


@pytest.mark.slow
def test_a_large_lasso_is_certified_without_the_homotopy(fits, rng, monkeypatch):
    monkeypatch.setattr(plan, "MANY_KNOTS", 50)
    X, y = correlated(80, 900, rng)
    host, device = on_both_paths(lambda: fits.clear() or jl.lasso_path(X, y, tol=1e-9), monkeypatch)
    assert fits == {("conjugate", Gram)}
    assert_allclose(device.coef, host.coef, atol=1e-6)


@pytest.fixture
def tall(rng, monkeypatch):
    """Above the size at which a JAX array is left where it is."""
    for module in ("runtime.resident", "inputs.model"):
        monkeypatch.setattr(f"jaxlasso.{module}.SLAB", 100)
    X, y = correlated(90, 6, rng)
    return X.astype(np.float32), y


STUDIES = {
    "path": lambda X, y: jl.lasso_path(X, y, n_lambdas=5).coef,
    "folds": lambda X, y: jl.cross_validate(X, y > 0, [0.1, 0.05], 3, family="binomial").mean,
    "pairs": lambda X, y: jl.bootstrap(X, y, n_lambdas=5, n_resamples=4).se,
}
OTHERS = {
    "oob": lambda X, y: jl.bootstrap(X, y, n_lambdas=5, n_resamples=4).oob_error,
    "wild": lambda X, y: jl.bootstrap(X, y, n_lambdas=5, n_resamples=4, method="wild").se,
    "s": lambda X, y: jl.lasso(X, y, s=0.5).coef,
    "zero weight": lambda X, y: jl.lasso(X, y, 0.1, weights=np.arange(90)).coef,
    "bounds": lambda X, y: jl.lasso(X, y, 0.1, bounds=(0.1, None)).coef,
    "cpu": lambda X, y: jl.ols(X, y).coef,
    "tune": lambda X, y: jl.tune(X, y).path.coef,
    "debiased": lambda X, y: jl.debiased_lasso(X, y).se,
}


@pytest.mark.parametrize("name", STUDIES | OTHERS)
@pytest.mark.slow
def test_a_jax_array_gives_the_same_answers(name, tall, accelerator, monkeypatch):
    (X, y), call, fetches = tall, (STUDIES | OTHERS)[name], []
    on_device = jnp.asarray(X)
    assert resident.can_stay(on_device)
    expected = call(X, y)
    if name in STUDIES:  # these leave X on the device
        spy(monkeypatch, np, "asarray", lambda value, *_, **__: fetches.append(value is on_device))
        monkeypatch.delattr(resident.Resident, "__array__")
    assert_allclose(call(on_device, y), expected, rtol=1e-9, atol=1e-12)
    assert not any(fetches)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_first_pass_finds_a_missing_value(family, convert, value, tall, either_path):
    X, y = tall
    X[7, 2] = value
    with pytest.raises(ValueError, match=f"X, row 7, column 2 is {value}"):
        jl.lasso_path(convert(X), y > 0, family=family)


def test_a_checkpoint_serves_a_jax_array_and_its_numpy_copy(tall, accelerator, tmp_path):
    (X, y), options = tall, {"n_lambdas": 5, "n_resamples": 4, "checkpoint": tmp_path / "study"}
    assert_array_equal(jl.bootstrap(jnp.asarray(X), y, **options).se, jl.bootstrap(X, y, **options).se)
    with pytest.raises(ValueError, match="X"):
        jl.bootstrap(jnp.asarray(X).at[45, 3].add(1), y, **options)


def test_running_out_of_memory_on_the_data_themselves_names_a_remedy(rng, monkeypatch):
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: while trying to allocate 64 GiB")

    monkeypatch.setattr(working_set, "run", exhausted)
    with pytest.raises(MemoryError, match="larger penalty"):
        jl.lasso_path(*correlated(20, 5, rng))


def test_host_work_needs_no_cpu_backend(rng, tmp_path, monkeypatch):
    from scipy.sparse import csr_array

    def calls():
        jl.lasso_path(X, y).save(tmp_path / "path")
        results = (
            jl.ols(X, y),
            jl.tune(X, y).path[50],
            jl.debiased_lasso(X, y),
            jl.lasso(csr_array(X), y, 0.1),
        )
        return [jl.load(tmp_path / "path").s[-6:], *(result.coef for result in results)]

    def local_devices(backend=None):
        if backend:
            raise RuntimeError(f"Unknown backend {backend}")
        return jax.devices()[:1]

    X, y = correlated(50, 6, rng)
    expected = calls()
    monkeypatch.setattr(jax, "local_devices", local_devices)
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    assert_allclose(calls(), expected, atol=1e-7)


class SinglePrecision:
    platform = device_kind = "float32 card"
    process_index = 0


def test_a_device_without_float64_is_passed_over(monkeypatch):
    card, cpus = SinglePrecision(), jax.local_devices(backend="cpu")
    monkeypatch.setattr(jax, "device_put", lambda value, device: np.clip(value, 0, 1e38).astype(np.float32))
    monkeypatch.setattr(jax, "local_devices", lambda backend=None: cpus if backend else [card])
    with jax.default_device(None):
        assert devices.default_devices(is_small_job=False) == cpus
    with pytest.raises(ValueError, match="float32 card, which lacks"):
        devices.own_devices((card,))


@pytest.mark.parametrize(
    ("seed", "members", "size"),
    [(0, range(1), 1), (7, range(3, 40), 131), (2**70, range(10**7 - 3, 10**7), 4097)],
)
def test_a_device_makes_numpys_own_random_numbers(seed, members, size, x64):
    stream = np.random.default_rng(seed)
    stream.bit_generator.advance(members.start * size)
    made = jax.jit(Stretches.uniforms)(Stretches.of(seed, members, Stretches.places_of(seed, size)))
    assert_array_equal(made, stream.random((len(members), size)))


@pytest.mark.parametrize(
    "options",
    [
        {"n_resamples": 7, "fit_intercept": False, "weights": np.arange(60) % 4, "bounds": (0.1, None)},
        {"n_resamples": 7, "clusters": np.arange(60) // 3, "strata": np.arange(60) < 21} | TWO,
    ],
    ids=["rows", "clusters"],
)
@pytest.mark.slow
def test_resamples_that_a_device_draws_are_the_hosts(options, rng, monkeypatch):
    X, y = correlated(60, 4, rng)
    monkeypatch.setattr(plan, "MANY_DRAWS", 0)
    monkeypatch.setattr(plan, "DEVICE_WIDTH", 2)  # so the last chunk is short

    def call():
        on_host.clear()
        return jl.bootstrap(X, y, [0.3, 0.05], **options).samples

    on_host = []
    spy(monkeypatch, Scheme, "counts", lambda *_: on_host.append(True))
    assert_allclose(*on_both_paths(call, monkeypatch), atol=1e-9)
    assert not on_host


@pytest.mark.parametrize("shape", [(203, 7), (7, 203)])
@pytest.mark.parametrize("centres", [1, 3])
def test_a_device_holds_one_slab_of_x_at_a_time(shape, centres, accelerator, x64, rng, monkeypatch):
    monkeypatch.setattr(plan, "DEVICE_SLAB", 1)
    X, centre = rng.integers(0, 3, shape, np.int8), rng.normal(size=(centres, shape[1]))
    by_row = rng.normal(size=(3, 2, shape[0]))
    products = jax.jit(lambda matrix: matrix.products(jnp, jnp.asarray(by_row), jnp.asarray(centre), True))
    matrix, Z = DenseMatrix.of(X, devices.current_runtime()), X - centre[:, None]
    assert_allclose(products(matrix), np.concatenate([by_row @ Z, by_row @ Z**2], axis=1))
    # Two products for the slab in the loop, and two for the rest.
    assert products.lower(matrix).as_text().count("dot_general") == 4


@pytest.mark.parametrize(("shape", "width"), [((40, 8), 5), ((250, 900), 1)])
def test_the_own_path_is_padded_only_to_share_programs(shape, width, accelerator, rng):
    assert chunks.own_width(check_model(*correlated(*shape, rng), {}), 100, 5) == width
