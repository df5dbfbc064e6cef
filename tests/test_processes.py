"""Two real processes, joined over loopback, give what one gives."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from tests.studies import STUDIES, assert_same, numbers, pairs, simulation, watching

ROOT = Path(__file__).parents[1]


def run_two(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu"}
    command = sys.executable, "-m", "tests.one_of_two", address, "2"
    children = [subprocess.Popen([*command, rank], cwd=folder, env=environment) for rank in "01"]
    try:
        assert [child.wait(timeout=300) for child in children] == [0, 0]
    finally:
        for child in children:
            child.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]


def assert_gives(seen, expected):
    assert_allclose(seen["numbers"], numbers(expected), rtol=1e-8, atol=1e-10)


def check_results(first, second):
    for name, study in STUDIES.items():
        with watching() as solved:
            expected = study()
        assert_gives(first[name], expected)
        assert_allclose(first[name]["numbers"], second[name]["numbers"], rtol=1e-12)
        assert first[name]["solved"] and second[name]["solved"]
        assert sorted(first[name]["solved"] + second[name]["solved"]) == sorted(b for c in solved for b in c)


def check_errors(first, second):
    for seen in first, second:
        assert re.match(r"ValueError: Processes 0 and 1 .* differ in: y\.", seen["other data"]["error"])
        assert "differ in: the function called" in seen["other function"]["error"]
        assert re.match("ValueError: .*seed is -1", seen["bad argument"]["error"])
        assert "ZeroDivisionError" in seen["bad chunk"]["error"]
    assert "Process 1 failed" in first["bad chunk"]["error"]


def check_local_calls(first, second):
    assert_gives(first["alone"], pairs())
    assert "devices has none of process 1" in second["alone"]["error"]
    for seen in first, second:
        assert_gives(seen["nested"], simulation())


def check_checkpoints(first, second):
    for seen in first, second:
        assert "Interrupted" in seen["interrupted"]["error"]
        assert_gives(seen["resumed"], pairs(n_resamples=101))
        assert re.match("ValueError: .*differs in: seed", seen["refused"]["error"])
    rest = first["resumed"]["solved"] + second["resumed"]["solved"]
    assert min(rest) > 0 and sorted(rest) == list(range(min(rest), 101))


@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no gloo on Windows")
@pytest.mark.slow
def test_two_processes(tmp_path):
    """One test, since starting and compiling are most of its time."""
    page = (ROOT / "docs/long-studies.md").read_text("utf-8")
    (tmp_path / "study.py").write_text(re.search(r"`study.py`:\s+```python\n(.*?)```", page, re.DOTALL)[1])
    seen = run_two(tmp_path)

    X, y = jl.datasets.prostate()
    expected = jl.bootstrap(X, y, n_resamples=2001)
    assert_same(jl.load(tmp_path / "study.jaxlasso"), expected)
    assert_same(jl.bootstrap(X, y, n_resamples=2001, checkpoint=tmp_path / "study.checkpoint"), expected)
    check_results(*seen)
    check_errors(*seen)
    check_local_calls(*seen)
    check_checkpoints(*seen)
    assert not (tmp_path / "1.checkpoint").exists()
