"""Saved results come back whole, and bad files say what is wrong with them."""

import dataclasses
import hashlib
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso import results
from jaxlasso.results import loading, saving
from jaxlasso.results.saving import MANIFEST, save
from jaxlasso.results.table import Summarised
from tests.data.saved import FOLDER, recorded
from tests.data.saved.make import FRAME
from tests.designs import X, y

FIXTURES = sorted(FOLDER.glob("version-*/*.jaxlasso"))


@pytest.fixture
def fit():
    return jl.ols(FRAME, y)


@pytest.fixture
def file(fit, tmp_path):
    save(fit, tmp_path / "model")
    return tmp_path / "model"


def assert_same(a, b):
    if callable(a):
        return assert_same(a(), b())
    assert type(a) is type(b)
    if type(a) in loading.TYPES.values():
        for name in saving.field_names(type(a)):
            assert_same(getattr(a, name), getattr(b, name))
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, tuple | list):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    else:
        assert_array_equal(a, b, strict=True)


def rewrite(file, change):
    """`change` edits the manifest and the members in place."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members[MANIFEST])
    change(manifest, members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {MANIFEST: json.dumps(manifest)}).items():
            archive.writestr(name, content)


def fields(manifest, name):
    return next(entry["fields"] for entry in manifest["objects"] if entry["type"] == name)


def test_results_come_back_whole(fit, tmp_path):
    data, file = jl.datasets.prostate(), tmp_path / "model"
    fresh = jl.ridge(X, y), jl.cross_validate(*data), jl.bootstrap(*data, lam=0.1, n_resamples=50), fit
    for result in (*map(jl.load, FIXTURES), *fresh):
        save(result, file)
        loaded = jl.load(file)
        assert_same(result, loaded)
        assert repr(pickle.loads(pickle.dumps(loaded))) == repr(result)
        save(loaded, tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == file.read_bytes()
    assert_array_equal(loaded.predict(FRAME.iloc[:, ::-1]), fit.predict(FRAME))


def test_a_shared_part_stays_shared():
    cv = jl.load(FOLDER / "version-1" / "cross-validation.jaxlasso")
    assert sum(curve.path is cv.path for curve in cv.curves) == 1


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_earlier_versions(fixture):
    result, record = jl.load(fixture), json.loads(fixture.with_suffix(".json").read_text())
    assert type(result).__name__ == record["type"] and result.summary()
    if isinstance(result, jl.Fit | jl.Path):
        assert np.array_equal(np.equal(result.status, "converged"), result.converged)
    for name, expected in record["values"].items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(recorded(result, name), expected, rtol=1e-10, err_msg=name)
        else:
            assert recorded(result, name) == expected, name


def test_every_result_type_has_a_fixture():
    kinds = {getattr(results, name) for name in results.__all__}
    kinds = {kind for kind in kinds if issubclass(kind, Summarised)}
    assert kinds <= {type(jl.load(fixture)) for fixture in FIXTURES}


def test_every_kind_of_value(fit, tmp_path):
    values = {
        "scalars": [None, True, 2**70, -0.1, np.nan, np.inf, -np.inf, "λ\n\ud800"],
        (1, "key"): (np.float32(0.1), np.float64("nan"), np.int64(3), np.True_, (), [], {}),
        "arrays": [np.array(["a", "é"]), np.array(2.0), np.zeros((0, 3), bool), X.T, X.astype("i1")[::2]],
        "object": lambda: X,
    }
    save(dataclasses.replace(fit, rss=values, gcv=np.array(["no", "yes"], object)), tmp_path / "model")
    loaded = jl.load(tmp_path / "model")
    assert_same(values, loaded.rss)
    assert loaded.gcv.tolist() == ["no", "yes"]


@pytest.mark.parametrize("value", [{1}, np.array([1, "a"], object), np.array([None])])
def test_what_has_no_form_is_refused(fit, file, value):
    before = file.read_bytes()
    with pytest.raises(TypeError, match=r"Cannot save OLSFit\.rss"):
        save(dataclasses.replace(fit, rss=value), file)
    assert file.read_bytes() == before


def test_numpy_can_open_the_file(fit, file):
    with np.load(file) as archive:
        manifest = json.loads(archive[MANIFEST])
        assert (manifest["format"], manifest["version"]) == ("jaxlasso", 1)
        assert_array_equal(archive[fields(manifest, "OLSFit")["coef"]["array"]], fit.coef)


def test_an_absent_field_takes_its_default(file):
    rewrite(file, lambda manifest, _: fields(manifest, "Context").pop("encoding"))
    assert jl.load(file).context.encoding is None


def with_a_pickle(manifest, members):
    np.save(buffer := io.BytesIO(), np.array([{}]), allow_pickle=True)
    members["0.npy"], manifest["sha256"]["0.npy"] = (
        buffer.getvalue(),
        hashlib.sha256(buffer.getvalue()).hexdigest(),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(version=2), "newer jaxlasso.*version 2.*Upgrade"),
        (lambda m, _: m["objects"][0].update(type="Forest"), "newer jaxlasso.*type 'Forest'"),
        (lambda m, _: fields(m, "Context").update(link="log"), "newer jaxlasso.*field 'link' of Context"),
        (lambda m, _: m.update(format="other"), "not a saved jaxlasso result"),
        (lambda m, _: fields(m, "OLSFit").pop("coef"), "damaged.*coef"),
        (lambda m, _: m.update(result=3), "damaged.*no result"),
        (lambda _, members: members.pop("0.npy"), "damaged.*0.npy"),
        (lambda _, members: members.update({"0.npy": members["1.npy"]}), "damaged.*checksum"),
        (with_a_pickle, "damaged.*allow_pickle=False"),
    ],
)
def test_changed_files(file, change, message):
    rewrite(file, change)
    with pytest.raises(ValueError, match=message):
        jl.load(file)


def test_foreign_files(fit, tmp_path):
    np.savez(tmp_path / "arrays.npz", X=X)
    (tmp_path / "pickle").write_bytes(pickle.dumps(fit))
    for name in ("arrays.npz", "pickle"):
        with pytest.raises(ValueError, match=f"{name} is not a saved jaxlasso result"):
            jl.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        jl.load(tmp_path / "absent")


def test_damage_never_changes_a_result(fit, file):
    whole = file.read_bytes()
    for size in range(0, len(whole), 97):
        file.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged or cut short"):
            jl.load(file)
    for i in range(0, len(whole), 5):
        file.write_bytes(whole[:i] + bytes([whole[i] ^ 0x55]) + whole[i + 1 :])
        try:
            loaded = jl.load(file)
        except ValueError as error:
            assert str(error).startswith((f"{file} is damaged", f"{file} is not a saved"))
        else:  # such as a date in the zip's index
            assert_same(fit, loaded)


def test_a_failed_write_leaves_the_old_file(fit, file, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    before = file.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        save(dataclasses.replace(fit, rss=1.0), file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_links_and_permissions_are_kept(fit, file):
    file.chmod(0o600)
    (link := file.with_name("latest")).symlink_to(file)
    save(dataclasses.replace(fit, rss=1.0), link)
    assert link.is_symlink() and jl.load(file).rss == 1 and file.stat().st_mode & 0o777 == 0o600


def test_bad_places(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        save(fit, tmp_path / "absent" / "model")
    with pytest.raises(OSError, match="it is a folder"):
        save(fit, tmp_path)
