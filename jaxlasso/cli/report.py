"""`jaxlasso fit --report`: one page that needs no other file, and runs no script."""

import base64
import io
import warnings

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import jaxlasso
from jaxlasso.cli.study import Study
from jaxlasso.results import CrossValidation, Path, Table
from jaxlasso.results.convergence import Certified
from jaxlasso.results.table import element

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2127; background: #fff; max-width: 50rem;
       margin: 2rem auto; padding: 0 1rem; }
h1, p { overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; }
h2 { font-size: 1.2rem; margin-top: 2.2rem; }
div { overflow-x: auto; }
img { width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15rem 0 0.15rem 1.5rem; text-align: right; border-bottom: 1px solid #e3e6ea; }
th { border-color: #1c2127; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
table ~ p, footer { font-size: 0.9rem; color: #4a535e; margin: 0.5rem 0; }
footer { margin-top: 2.2rem; }
</style>"""


def page(study: Study, path: Path) -> str:
    arguments = study.arguments
    title = f"{', '.join(arguments.response)} in {arguments.data.name}"
    sections = {"Estimates": study.table().html, "Path": picture(path, "The coefficient path", study.fit.lam)}
    if study.cv:
        sections["Cross-validation"] = picture(study.cv, "The held-out score at each penalty")
    sections["Convergence"] = convergence(study.stages() | {"path": path}, arguments.tol).html
    made = f"jaxlasso {jaxlasso.__version__}, {arguments.family} family, seed {arguments.seed}"
    body = (element("h2", heading) + content for heading, content in sections.items())
    parts = HEAD, element("title", title), element("h1", title), *body, element("footer", made), "</html>\n"
    return "\n".join(parts)


def convergence(stages: dict[str, Certified], tol: float) -> Table:
    return Table.of(
        "A fit's gap bounds how far its objective is above the optimum. "
        f"It has converged if that is at most {tol:g} of the objective.",
        {
            "stage": stages,
            "fits": [np.size(stage.gap) for stage in stages.values()],
            "converged": [np.count_nonzero(stage.converged) for stage in stages.values()],
            "worst gap": [f"{np.max(stage.gap):.2g}" for stage in stages.values()],
        },
    )


def picture(result: Path | CrossValidation, description: str, lam: float = 0) -> str:
    """The result's plot as an image, with a line at `lam`. The browser sets its text, in any script."""
    figure, svg = Figure(figsize=(8, 4.5), layout="constrained"), io.BytesIO()
    ax = result.plot(figure.add_subplot())
    if lam:
        ax.axvline(lam, color="0.2", ls="--", lw=1.2)
        ax.set_title(f"{ax.get_title()}\nDashed: the model's λ = {lam:.3g}", fontsize="medium")
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "jaxlasso"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    content = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{content}">'
