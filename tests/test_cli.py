"""The command gives the library's numbers, for files as people save them."""

import base64
import csv
import html
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso.cli import main
from jaxlasso.results.saving import save

DATA = jl.datasets.prostate()
FRAME = pd.DataFrame(DATA.X, columns=DATA.feature_names).round(4)
FRAME = FRAME.assign(svi=np.where(FRAME.svi, "yes", "no"), age=FRAME.age * 100 + 0.5, lpsa=DATA.y.round(4))
X, y = FRAME.drop(columns="lpsa"), FRAME.lpsa
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
EUROPEAN = FRAME.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
FIT = "fit", "data.csv", "--response", "lpsa"
QUICK = *FIT, "--lam", "0.01", "--resamples", "0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(CLEAN)


@pytest.fixture
def run(capsys):
    """Gives standard output, and keeps standard error in `run.notes`."""

    def run(*argv):
        main(list(map(str, argv)))
        printed, run.notes = capsys.readouterr()
        return printed

    return run


@pytest.fixture
def refused(capsys):
    def refused(message, *argv):
        with pytest.raises(SystemExit) as stop:
            main(list(argv))
        printed, error = capsys.readouterr()
        assert stop.value.code == 1 and not printed and re.search(message, error), error

    return refused


def write(content, name="data.csv"):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def table(printed):
    return pd.read_csv(io.StringIO(printed))


def with_cell(row, column, text):
    frame = FRAME.astype(object)
    frame.loc[row - 1, column] = text
    return frame


def with_line(number, line, text=CLEAN):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_fit_gives_the_librarys_numbers(run, rule):
    options = *FIT, "--resamples", 50, "--seed", 3, "--rule", rule
    cv = jl.cross_validate(X, y, seed=3)
    boot = jl.bootstrap(X, y, lam=getattr(cv, f"lam_{rule}"), n_resamples=50, seed=3)
    found = json.loads(run(*options, "--format", "json"))
    estimates = pd.DataFrame(found["estimates"])
    assert found["lam"] == pytest.approx(boot.estimate.lam) and found["converged"] and found["rows"] == 97
    assert found["cross_validation"]["mean"] == pytest.approx(cv.mean[cv.choices[rule]])
    assert list(estimates.term) == ["(intercept)", *boot.feature_names]
    assert_allclose(estimates.coef[1:], jl.lasso_path(X, y).coef[cv.choices[rule]], atol=1e-9)
    assert_allclose(estimates.se, [boot.intercept_se, *boot.se])
    assert_allclose(estimates.selected, [np.nan, *boot.selection_frequency])
    pd.testing.assert_frame_equal(table(run(*options, "--format", "csv")), estimates)
    printed = run(*options)
    assert printed == run(*options) and not run.notes
    assert "svi=yes" in printed and "Baseline levels: svi=no" in printed and "1151 fits converged" in printed


def test_model_options(run):
    weights, offset = np.arange(97) % 3 + 1, np.arange(97) / 100
    write(FRAME.assign(w=weights, o=offset, name=[f"man {i}" for i in range(97)]))
    flags = "--weights w --offset o --drop name --l1-ratio 0.5 --lower -0.01 --upper 0.7 --unpenalized svi"
    run(*QUICK, *flags.split(), "--no-standardize", "--no-intercept", "--drop", "age", "--save", "model")
    options = {"l1_ratio": 0.5, "bounds": (-0.01, 0.7), "standardize": False, "fit_intercept": False}
    design = X.drop(columns="age")
    fit = jl.lasso(
        design, y, 0.01, weights=weights, offset=offset, penalty_factor=design.columns != "svi", **options
    )
    assert_allclose(jl.load("model").coef, fit.coef, atol=1e-9)
    predicted = table(run("predict", "model", "data.csv", "--offset", "o")).prediction
    assert_allclose(predicted, fit.predict(X, offset))


SAME_DATA = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + with_line(3, "\n,,,,,,,,\n  ") + "\n\n",
    "mixed line endings": CLEAN.replace("\n", "\r\n", 30).replace("\n", "\r", 10),
    "the response in capitals": "Study\n" + CLEAN.replace("lpsa", "LPSA"),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "title": "Prostate study, 1989\n\n" + CLEAN,
    "padded title": "lpsa,,,,,,,,\n,,,,,,,,\n" + CLEAN,
    "title of two lines": '"Prostate\nstudy",,,,,,,,\n' + CLEAN,
    "title with a lone quote": 'Glands over 1" wide\n' + CLEAN,
    "decimal commas": EUROPEAN,
    "title and decimal commas": "sep=;\r\nStudie\r\n\r\n" + EUROPEAN.replace("\n", "\r\n"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": re.sub(r",(\d)(\d00\.5),", r',"\1,\2",', CLEAN),
    "European thousands": re.sub(r";(\d)(\d00,5);", r";\1.\2;", EUROPEAN),
}


@pytest.mark.parametrize("form", SAME_DATA)
def test_files_as_people_save_them(run, form):
    assert SAME_DATA[form] != CLEAN
    write(SAME_DATA[form])
    found = table(run(*QUICK, "--format", "csv"))
    fit = jl.lasso(X, y, 0.01)
    assert list(found.term[1:]) == list(fit.feature_names)
    assert_allclose(found.coef, [fit.intercept, *fit.coef], atol=1e-12)


def test_options_for_reading(run):
    expected = run(*QUICK)
    for content, *flags in [
        (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
        (("Étude\n" + CLEAN).encode("latin-1"), "--encoding", "latin-1"),
        (("Prices in €\n" + CLEAN).encode("cp1252"), "--encoding", "windows-1252"),
        (CLEAN.replace(",", ":"), "--delimiter", ":"),
        (FRAME.to_csv(), "--drop", "column1"),
    ]:
        write(content)
        assert run(*QUICK, *flags) == expected


@pytest.mark.parametrize(
    ("mark", "decimal", "value"), [(",", "comma", 1.25), (",", "point", 1250), (".", "comma", 1250)]
)
def test_ambiguous_numbers_follow_the_option(run, mark, decimal, value):
    save(jl.ols(pd.DataFrame({"a": [0, 1, 2]}), [0, 1, 2]), "model")
    write(f"a;b\n1{mark}250;1\n2;1\n")
    assert_allclose(table(run("predict", "model", "data.csv", "--decimal", decimal)).prediction, [value, 2])


def test_a_long_file_keeps_its_order(run):
    """DuckDB works on more than 122,880 values in several parts."""
    n = 130_000
    frame = pd.DataFrame({"a": np.arange(n) + 0.5, "kind": np.array(["u", "v", "v"])[np.arange(n) % 3]})
    save(jl.ols(frame[:4], [0.5, 1.75, 2.75, 3.5]), "model")
    write(frame.to_csv(sep=";", decimal=",", index=False))
    predicted = table(run("predict", "model", "data.csv")).prediction
    assert_allclose(predicted, frame.a + (frame.kind == "v") / 4, rtol=1e-9)


def predictions(run, content, *flags):
    write(content, "new.csv")
    return table(run("predict", "model", "new.csv", *flags)).prediction


@pytest.mark.parametrize(("delimiter", "mark", "value"), [(";", ",", 5200), (";", ".", 5.2), (",", ".", 5.2)])
def test_predict_reads_numbers_as_fit_did(run, refused, delimiter, mark, value):
    frame = pd.DataFrame({"a": [0.5, 1, 2, 4], "b": [1, 0, 0, 2], "lpsa": [0.5, 1, 2, 4]})
    write(frame.to_csv(index=False, sep=delimiter, decimal=mark))
    run(*FIT, "--lam", 0, "--resamples", 0, "--save", "model")
    assert_allclose(predictions(run, f"a{delimiter}b\n5.200{delimiter}10\n"), value)
    assert_allclose(predictions(run, "a;b\n5.200;0,5\n"), 5200)
    for other in "\t" + "," * (mark == ","):
        write(f"a{other}b\n5.200{other}10\n", "new.csv")
        refused("'5.200' in column 'a' may have a decimal point.*--decimal", "predict", "model", "new.csv")


def test_between_commas_a_point_is_decimal(run):
    save(jl.ols(pd.DataFrame({"a": [0, 1, 2]}), [0, 1, 2]), "model")
    assert_allclose(predictions(run, "Sales\nname,a\nu,1.250\n"), 1.25)
    assert "line 2 for the header" in run.notes


def test_markers_of_missing_values_hold_for_every_spelling_and_for_predict(run, refused):
    write(with_cell(5, "age", "-999.0"))
    run(*QUICK, "--missing", -999, "--drop-missing", "--save", "model")
    assert jl.load("model").context.n == 96
    refused(r"missing values: column 'age' \(row 5\)", "predict", "model", "data.csv")


def summary_row(statistic, name="no", rows=FRAME):
    return pd.DataFrame([rows.drop(columns="svi").agg(statistic).round(2)]).assign(svi=name)


@pytest.mark.parametrize(
    ("parts", "row"),
    [
        ([FRAME, summary_row("sum", "Alle Männer")], 98),
        ([FRAME, summary_row("sum", None)], 98),
        ([FRAME, summary_row("mean"), summary_row("std")], 98),
        ([FRAME, summary_row("sum").assign(age=FRAME.age.mean(), gleason=0)], 98),
        ([summary_row("sum"), FRAME], 1),
        ([FRAME[:40], FRAME[:1].assign(svi="Total")], 41),
        ([FRAME, summary_row("sum", "Paris total", FRAME[70:])], 98),
    ],
)
def test_a_row_of_totals_is_refused(run, refused, parts, row):
    save(jl.ols(X, y), "model")
    frame = pd.concat(parts)
    write(frame[["svi", *frame.columns.drop("svi")]])
    for command in (QUICK, ("predict", "model", "data.csv")):
        refused(f"row {row} looks like a row of totals.*--no-totals", *command)


def test_rows_that_are_not_totals(run):
    expected = run(*QUICK, "--format", "csv")
    write(pd.concat([FRAME, summary_row("sum", None)]))
    assert run(*QUICK, "--format", "csv", "--drop-missing") == expected
    write(pd.concat([FRAME, summary_row("mean")]))
    assert json.loads(run(*QUICK, "--no-totals", "--format", "json"))["rows"] == 98
    save(jl.ols(pd.DataFrame({"a": [0, 1, 2]}), [0, 1, 2]), "model")
    assert_allclose(predictions(run, "a\n100\n200\n300\n"), [100, 200, 300])


@pytest.mark.parametrize(
    ("no", "yes", "flags"),
    [
        ("18_24", "5_17", ()),
        ("A+", "A-", ()),
        ("1,2", "some", ("--categorical", "svi")),
        ("AA", "Aa", ("--distinct", "svi")),
        ("01", "02", ("--categorical", "svi")),
    ],
)
def test_labels_stay_labels(run, no, yes, flags):
    write(FRAME.replace({"svi": {"no": no, "yes": yes}}))
    found = table(run(*QUICK, *flags, "--format", "csv", "--save", "model"))
    fit = jl.lasso(X, y, 0.01)
    assert f"svi={yes}" in set(found.term)
    assert_allclose(found.coef[1:], fit.coef, atol=1e-12)
    assert_allclose(table(run("predict", "model", "data.csv")).prediction, fit.predict(X))


def test_other_spellings_of_the_same_file(run):
    clean = CLEAN.replace("yes", "s\u00ed").replace("age", "\u00e2ge")
    write(clean)
    expected = run(*QUICK, "--save", "model"), run("predict", "model", "data.csv")
    write(clean.replace("\u00ed", "i\u0301", 3).replace("\u00e2", "a\u0302"))
    assert run(*QUICK) == expected[0]
    assert_allclose(predictions(run, clean.replace("lcavol", "LCAVOL")), table(expected[1]).prediction)
    write(FRAME.assign(gleason=[f"{grade:02.0f}" for grade in FRAME.gleason]))
    found = table(run(*QUICK, "--numeric", "gleason", "--format", "csv"))
    assert_allclose(found.coef[1:], jl.lasso(X, y, 0.01).coef, atol=1e-12)


def test_rows_of_weight_zero_may_hold_anything(run):
    junk = "inf;;old;1.5;NO;?;6;7;unknown;0,0"
    write(with_line(3, junk, FRAME.assign(w=1).to_csv(index=False, sep=";", decimal=",")))
    found, fit = table(run(*QUICK, "--weights", "w", "--format", "csv")), jl.lasso(X, y, 0.01)
    assert_allclose(found.coef, [fit.intercept, *fit.coef], atol=1e-12)


def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir("/")
    run("fit", "~/data.csv", *QUICK[2:], "--save=~/model", "--checkpoint=~/work")
    assert len(table(run("predict", "~/model", "~/data.csv"))) == 97
    assert sorted(os.listdir(tmp_path)) == ["data.csv", "model", "work"]


def test_a_name_means_that_file(run):
    expected = run(*QUICK)
    Path("year=2020").mkdir()
    write(FRAME[:50], "year=2020/data1.csv")
    for name in ("year=2020/data[1].csv", "year=2020/data?.csv", "year=2020/*.csv", "it's.csv"):
        write(CLEAN, name)
        assert run("fit", name, *QUICK[2:]) == expected


def test_parquet(run, refused):
    import polars as pl

    expected, arguments = run(*QUICK), ("fit", "data.parquet", *QUICK[2:])
    frame = pl.read_csv("data.csv").with_columns(pl.col("svi").cast(pl.Categorical))
    frame.with_row_index("__index_level_0__").write_parquet("data.parquet")
    assert run(*arguments) == expected
    assert "gleason=9" in run(*arguments, "--categorical", "gleason", "--drop", "age", "--drop", "lcp")
    frame.with_columns(pl.col("gleason").cast(pl.Int8).replace(8, None)).write_parquet("data.parquet")
    refused(r"column 'gleason' \(row 37\)", *arguments)
    write(CLEAN, "data.parquet")
    refused("Cannot read data.parquet", *arguments)


BAD_FILES = [
    (with_cell(5, "age", "old"), "row 5, column 'age' is 'old', not a number.*--categorical age"),
    (with_line(3, "1;2;alt;4;no;6;7;8;9", EUROPEAN), "row 2, column 'age' is 'alt', not a number"),
    (with_cell(5, "lpsa", "high"), "row 5, column 'lpsa' is 'high', not a number.*--family"),
    (with_cell(5, "age", "inf"), "row 5, column 'age' is infinite"),
    (with_cell(5, "age", "NA"), r"1 of 97 rows with missing values: column 'age' \(row 5\).*--drop-missing"),
    (with_cell(5, "svi", ""), r"column 'svi' \(row 5\)"),
    (with_cell(5, "age", "1,5"), "both decimal points.*decimal commas .'1,5' in column 'age'"),
    (FRAME.assign(name=[f"man {i}" for i in range(97)]), "'name' has 97 different values.*--drop name"),
    (FRAME.assign(note=None), "No row is complete"),
    ("a;lpsa\n1,250;2\n3;4\n", "'1,250' in column 'a' may have a decimal comma.*--decimal"),
    (with_line(4, "1,2,3"), r"line 4 \('1,2,3'\) has fewer cells"),
    (CLEAN + "1,2,3,4,no,6,7,8,9,10\n", "line 99 .* has more cells"),
    (CLEAN.replace("lcp", "age"), "2 columns named 'age'"),
    (CLEAN.replace("lpsa", "LPSA").replace("lcp", "Lpsa"), "no column 'lpsa'.*Did you mean"),
    *(
        (with_cell(1, "svi", text), f"row 1, column 'svi' is '{text}', .* spelling of 'no'.*--distinct svi")
        for text in ("NO", "no.", "ｎｏ", "nó")
    ),
    (
        FRAME.assign(gleason=[f"{g:02.0f}" for g in FRAME.gleason]),
        "'06', with a leading zero.*--numeric gleason",
    ),
    (FRAME.assign(gleason=[f"{g:.0f} points" for g in FRAME.gleason]), "'6 points', a number with a unit"),
    ("a;lpsa\n1.250;2\n3;4\n", "'1.250' in column 'a' may have a decimal point.*--decimal"),
    (CLEAN.replace("lcp", "€").encode("cp1252"), "as utf-8.*--encoding.*windows-1252"),
    (CLEAN.partition("\n")[2], "no column 'lpsa'.*first line must name"),
    ("a,b\n1,u\n2,lpsa\n3,4\n5,6\n", r"no column 'lpsa'. Its header is \['a', 'b'\]"),
    (FRAME.to_csv(), "column with values but no name.*--drop column1"),
    (CLEAN.encode("utf-16"), "--encoding"),
    (CLEAN.partition("\n")[0], "no rows below its header"),
    (CLEAN.replace(",", " "), "several columns, give --delimiter"),
    ("lpsa\n1\n2\n", "no column left to predict from"),
    ("", "data.csv is empty"),
]


@pytest.mark.parametrize(("content", "message"), BAD_FILES, ids=[case[1][:30] for case in BAD_FILES])
def test_bad_files(refused, content, message):
    write(content)
    refused(message, *QUICK)


def test_bad_options(refused):
    refused("There is no file absent.csv", "fit", "absent.csv", *QUICK[2:])
    refused("no column 'lcavl'.*Did you mean 'lcavol'", *QUICK, "--drop", "lcavl")
    refused("column 'lpsa' two roles", *QUICK, "--drop", "lpsa")
    refused(r"row 1, column 'lcp' is -1\.3863, a negative weight", *QUICK, "--weights", "lcp")
    refused("cox takes --response TIME --response STATUS", *QUICK, "--family", "cox")
    refused(r"row 1, column 'lpsa' is -0\.4308, a negative count", *QUICK, "--family", "poisson")
    refused("l1_ratio is 2", *QUICK, "--l1-ratio", "2")


def test_no_file_is_overwritten_by_mistake(refused):
    os.link("data.csv", "link.csv")
    refused("--save would overwrite the data", *QUICK, "--save", "./data.csv")
    refused("--report would overwrite the data", *QUICK, "--report", "link.csv")
    refused("--report would overwrite --save", *QUICK, "--save", "out", "--report", "out")
    refused("there is no folder", *QUICK, "--save", "out", "--report", "absent/out.html")
    assert Path("data.csv").read_text() == CLEAN and sorted(os.listdir()) == ["data.csv", "link.csv"]


def test_rows_are_dropped_on_request(run, refused):
    write(with_cell(5, "age", "?"))
    found = json.loads(run(*QUICK, "--missing", "?", "--drop-missing", "--format", "json"))
    assert (found["rows"], found["dropped_rows"]) == (96, 1) and "column 'age' (row 5)" in run.notes
    fit = jl.lasso(X.drop(4), y.drop(4), 0.01)
    assert_allclose([row["coef"] for row in found["estimates"][1:]], fit.coef, atol=1e-12)
    write(with_cell(5, "age", "").assign(lcp=lambda frame: frame.lcp.mask(frame.index == 9, "low")))
    refused("row 10, column 'lcp' is 'low'", *QUICK, "--drop-missing")


def test_predict(run, refused):
    run(*FIT, "--resamples", 50, "--save", "model")
    model, command = jl.load("model"), ("predict", "model", "new.csv")
    write(with_cell(2, "age", "").iloc[:4, ::-1].assign(id=["007", "x", "=1+1", ""]), "new.csv")
    refused(r"column 'age' \(row 2\)", *command)
    rows = list(csv.reader(io.StringIO(run(*command, "--drop-missing", "--keep", "id"))))
    assert [row[:2] for row in rows] == [["row", "id"], ["1", "007"], ["3", "'=1+1"], ["4", ""]]
    assert_allclose([float(row[2]) for row in rows[1:]], model.predict(X)[[0, 2, 3]])
    write(FRAME[:3].assign(id=["NA", "-inf", "-1_0"]), "new.csv")
    rows = list(csv.reader(io.StringIO(run(*command, "--keep", "id"))))
    assert [row[1] for row in rows[1:]] == ["NA", "'-inf", "'-1_0"]
    write(FRAME[:1], "new.csv")
    assert json.loads(run(*command, "--format", "json")) == [
        {"row": 1, "prediction": pytest.approx(model.predict(X)[0])}
    ]
    assert f"{model.predict(X)[0]:.4g}" in run(*command, "--format", "table")
    write(with_cell(3, "svi", "maybe"), "new.csv")
    refused("new.csv, row 3, column 'svi' is 'maybe', a level that the fit has not seen", *command)
    write(FRAME.drop(columns=["age", "lcp"]), "new.csv")
    refused("new.csv has no column 'age', 'lcp'", *command)


def test_predict_takes_what_python_saved(run, refused):
    cv, command = jl.cross_validate(X, y), ("predict", "model", "data.csv")
    refused("There is no file model", *command)
    refused("data.csv is not a saved jaxlasso result", "predict", "data.csv", "data.csv")
    save(cv, "model")
    assert_allclose(table(run(*command)).prediction, cv.predict(X))
    save(cv.path, "model")
    refused("holds a Path, not one model", *command)
    save(jl.ols(X, y, offset=1), "model")
    refused("Name its column with --offset", *command)


def test_names_stay_text(run):
    names = {
        "lcavol": "<script>alert(1)</script>",
        "lweight": "=SUM(A1;A2)",
        "age": r"$\x$ 年齢",
        "lcp": "a\nb",
    }
    write(FRAME.rename(columns=names | {"lpsa": "</title><b>"}))
    options = "--response", "</title><b>", "--resamples", 50, "--format", "csv", "--report", "out.html"
    terms = set(table(run("fit", "data.csv", *options)).term)
    assert terms >= {names["lcavol"], "'=SUM(A1;A2)", names["age"], "a\nb"}
    page = Path("out.html").read_text(encoding="utf-8")
    assert all(html.escape(name) in page for name in names.values())
    assert not re.search("<script|<b>|href=|https?:", page)
    assert re.findall("<h2>(.*?)</h2>", page) == ["Estimates", "Path", "Cross-validation", "Convergence"]
    assert "<td>folds</td><td>1000</td><td>1000</td>" in page
    path, curve = (
        "".join(ElementTree.fromstring(base64.b64decode(image)).itertext())
        for image in re.findall('src="data:image/svg.xml;base64,(.*?)"', page)
    )
    assert names["lcavol"] in path and names["age"] in path and "minimum" in curve


@pytest.mark.filterwarnings("default::jaxlasso.ConvergenceWarning")
def test_a_fit_that_does_not_converge_says_so(run):
    found = json.loads(run(*QUICK, "--solver", "ista", "--max-iter", 1, "--tol", 1e-12, "--format", "json"))
    assert found["status"] == "step limit"
    assert not found["converged"] and run.notes.startswith("jaxlasso: the fit did not converge")


def test_info(run, monkeypatch, tmp_path):
    import jax

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices("cpu"))
    printed = run("info")
    assert (
        jl.__version__ in printed
        and jax.__version__ in printed
        and "cpu:0" in printed
        and "GPU" not in printed
    )
    write("#!/bin/sh\necho 'NVIDIA H100, 580.65'\n", "nvidia-smi")
    Path("nvidia-smi").chmod(0o700)
    assert "a GPU that JAX cannot use: NVIDIA H100, driver 580.65" in run("info")


PLAIN_INSTALL = """
import sys
sys.modules.update(pyarrow=None, polars=None)
from jaxlasso.cli import main
main()
"""


def test_the_program_keeps_a_cache_and_needs_no_extras(run, tmp_path, request):
    import polars as pl

    pl.read_csv("data.csv").write_parquet("data.parquet")
    env = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
    env |= {
        "XDG_CACHE_HOME": str(tmp_path),
        "PYTHONPATH": str(request.config.rootpath),
        "JAX_PLATFORMS": "cpu",
    }
    command = [sys.executable, "-c", PLAIN_INSTALL, "fit", "data.parquet", *QUICK[2:], "--format", "csv"]
    printed = subprocess.check_output(command, env=env, text=True)
    pd.testing.assert_frame_equal(table(printed), table(run(*QUICK, "--format", "csv")))
    assert any((tmp_path / "jaxlasso").iterdir())


def test_hitters(run, refused, real_data):
    file = str(Path(os.environ["JAXLASSO_DATA"], "hitters_raw.csv"))
    command = "fit", file, "--response", "Salary", "--lam", "3", "--resamples", "0", "--format", "csv"
    refused("59 of 322 rows with missing values: column 'Salary'", *command)
    refused("--drop Player", *command, "--drop-missing")
    found = table(run(*command, "--drop-missing", "--drop", "Player"))
    assert_allclose(found.coef[1:], jl.lasso(*real_data("hitters"), 3).coef, atol=1e-8)


RESPONSES = {
    "binomial": {"high": np.where(y > 2.5, "yes", "no")},
    "multinomial": {"grade": np.array(["low", "mid", "top"])[np.digitize(y, [2, 3])]},
    "poisson": {"count": np.exp(y / 2).round()},
    "cox": {"time": np.exp(-y), "status": np.arange(97) % 4 > 0},
    "gaussian": {"first": y, "second": y**2},
}


def family_command(family):
    write(X.assign(**RESPONSES[family]))
    given = pd.DataFrame(RESPONSES[family]).squeeze(axis=1)
    flags = [f"--response={name}" for name in RESPONSES[family]]
    return given, ["fit", "data.csv", "--family", family, *flags]


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.slow
def test_families(run, family):
    given, command = family_command(family)
    found = table(run(*command, "--lam", 0.05, "--resamples", 8, "--format", "csv", "--save", "model"))
    boot = jl.bootstrap(X, given, lam=0.05, n_resamples=8, family=family)
    slopes, fit = found[found.term != "(intercept)"], boot.estimate
    assert_allclose([slopes.coef, slopes.se], [boot.coef.T.ravel(), boot.se.T.ravel()], atol=1e-9)
    assert (len(slopes) == len(found)) == (family == "cox")
    if fit.coef.ndim == 2:
        assert tuple(found.output.unique()) == fit.context.outputs
    for scale, flags in ("response", ()), ("link", ("--scale", "link")):
        predicted = table(run("predict", "model", "data.csv", *flags)).drop(columns="row")
        assert_allclose(predicted.squeeze(axis=1), fit.predict(X, scale=scale), atol=1e-9)
    if family in ("binomial", "multinomial"):
        classes = table(run("predict", "model", "data.csv", "--scale", "class")).prediction
        assert_array_equal(classes, fit.predict(X, scale="class"))


def test_measure(run):
    given, command = family_command("binomial")
    options = "--measure", "auc", "--folds", 4, "--resamples", 0, "--format", "json", "--report", "out.html"
    found = json.loads(run(*command, *options))
    cv = jl.cross_validate(X, given, folds=4, family="binomial", measure="auc")
    assert found["lam"] == pytest.approx(cv.lam_min) and found["cross_validation"]["measure"] == "auc"
    assert "best auc over 4 folds" in Path("out.html").read_text(encoding="utf-8")
