"""The benchmark in one picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bench.report import GROUPS, Table, ratio, times


def draw(table: Table, machine: str, file: Path) -> None:
    """A line for each workload, from level with the fastest peer to its ratio."""
    figure = Figure(layout="constrained")
    axes, labels, headings = figure.subplots(), [], []
    for group in (group for group in GROUPS if group.targets and group.of(table)):
        headings.append(len(labels))
        labels.append(group.title)
        for workload, results in group.of(table).items():
            place = len(labels)
            labels.append(workload.name)
            if found := ratio(results, group.solver):
                colour, marker = "C0" if found.value >= 1 else "C1", ">" if found.lower_bound else "o"
                axes.plot([1, found.value], [place, place], color=colour, marker=marker, markevery=[1])
                gap, side = (7, "left") if found.value >= 1 else (-7, "right")
                style = {"textcoords": "offset points", "ha": side, "va": "center", "fontsize": 8}
                axes.annotate(str(found), (found.value, place), (gap, 0), **style)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Fastest peer's time over jaxlasso's", ylim=(len(labels), -1), xmargin=0.15)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=FuncFormatter(lambda value, _: times(value)),
        minor_formatter=NullFormatter(),
    )
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    for place in headings:
        axes.get_yticklabels()[place].set_fontweight("bold")
    axes.set_title(machine, fontsize=9)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["left", "right", "top"]].set_visible(False)
    figure.set_size_inches(8, 1.2 + 0.18 * len(labels))
    figure.savefig(file, dpi=130)
