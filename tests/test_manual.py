"""The manual is whole, and the package is quick to import."""

import re
import subprocess
import sys
from pathlib import Path

from docs import make_api

ROOT = Path(__file__).parents[1]


def test_the_api_reference_is_current():
    assert make_api.PAGE.read_text(encoding="utf-8") == make_api.page(), "run: make api"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        assert f"docs/{page.name}" in (ROOT / "README.md").read_text("utf-8") or page.name == "README.md"
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            file = page.parent / (target or page.name)
            assert file.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                    page,
                    anchor,
                )


def test_importing_the_package_loads_nothing_heavy():
    heavy = [
        "duckdb",
        "matplotlib",
        "narwhals",
        "optax",
        "pandas",
        "scipy.linalg",
        "scipy.special",
        "sklearn",
    ]
    code = "import sys, jaxlasso; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(heavy) & set(loaded.split())
