"""The benchmark's tables, in Markdown."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bench.measure import Timing
from bench.ours import SOLVERS
from bench.workloads import SYNTHETIC, Workload

Results = dict[str, Timing]
Table = dict[Workload, Results]


class Group(NamedTuple):
    """Workloads that share a target: the least ratio for each, and for their geometric mean."""

    title: str
    holds: Callable[[Workload], bool]
    targets: tuple[float, ...] = ()
    solver: str = "auto"

    def of(self, table: Table) -> Table:
        return {w: results for w, results in table.items() if self.holds(w) and self.solver in results}


LOGISTIC, SPARSE = ("saheart", "colon", "leukemia", "adult"), ("we8there", "hockey")
GROUPS = [
    Group("Gaussian paths", lambda w: w.kind == "path", (2, 4)),
    Group(
        "Synthetic paths by FISTA", lambda w: w.kind == "path" and w.data in SYNTHETIC, (0.7, 1.5), "fista"
    ),
    Group("Real paths by FISTA", lambda w: w.kind == "path" and w.data not in SYNTHETIC, (), "fista"),
    Group("Pairs bootstraps and 10-fold CV", lambda w: w.kind in ("bootstrap", "cv"), (2, 10)),
    Group("Other resampling", lambda w: w.kind in ("residual", "retuned", "loo")),
    Group("Logistic paths", lambda w: w.kind == "family" and w.data in LOGISTIC, (1, 2)),
    Group("Other families", lambda w: w.kind == "family" and w.data not in LOGISTIC + SPARSE, (1, 2)),
    Group("Sparse data", lambda w: w.data in SPARSE, (1, 2)),
]


class Ratio(NamedTuple):
    """The fastest peer's time over ours."""

    value: float
    lower_bound: bool

    def __str__(self) -> str:
        return "≥ " * self.lower_bound + times(self.value)


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def header(*cells: str) -> str:
    return row(cells) + "\n" + "|---" * len(cells) + "|"


def figure(value: float) -> str:
    """Three digits, or all of those before the point."""
    return "" if not math.isfinite(value) else f"{value:.3g}" if value < 999.5 else f"{value:.0f}"


def ms(seconds: float) -> str:
    return figure(seconds * 1e3)


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"


def error(timing: Timing) -> str:
    return "" if math.isnan(timing.error) else f"{max(timing.error, 0):.0e}"


def warm(timing: Timing) -> str:
    return "≥ " * bool(timing.unfinished and math.isfinite(timing.warm)) + ms(timing.warm)


DETAIL_HEADER = header("Workload", "Contender", "Warm, ms", "First call, ms", "Error", "Peak MiB", "Setting")


def detail(workload: Workload, name: str, timing: Timing) -> str:
    words = [f"{key}={value}" for key, value in (timing.setting or {}).items()] + [timing.unfinished]
    figures = [warm(timing), ms(timing.first), error(timing), figure(timing.peak_mib)]
    return row([workload.name, name, *figures, " ".join(words).strip()])


def fastest_peer(results: Results) -> str | None:
    """It is one that did not finish, if that one may yet be faster than all that did."""
    peers = [name for name, timing in results.items() if name not in SOLVERS and math.isfinite(timing.warm)]
    return min(peers, key=lambda name: results[name].warm, default=None)


def ratio(results: Results, solver: str = "auto") -> Ratio | None:
    if (peer := fastest_peer(results)) is None or results[solver].unfinished:
        return None
    return Ratio(results[peer].warm / results[solver].warm, bool(results[peer].unfinished))


COMPARISON = "Fastest peer, ms", "jaxlasso, ms", "Ratio", "First call, ms", "Error"


def comparison(results: Results, solver: str = "auto") -> list[str]:
    """The cells under `COMPARISON`."""
    peer, ours = fastest_peer(results), results[solver]
    theirs = f"{warm(results[peer])} `{peer}`" if peer else "none"
    return [
        theirs,
        ours.unfinished or ms(ours.warm),
        str(ratio(results, solver) or ""),
        ms(ours.first),
        error(ours),
    ]


def standing(group: Group, table: Table) -> list[str]:
    """A group's least ratio and geometric mean. Workloads without an exact ratio are named, not counted."""
    ratios = {w.name: ratio(results, group.solver) for w, results in group.of(table).items()}
    exact = {name: each.value for name, each in ratios.items() if each and not each.lower_bound}
    least = min(exact, key=exact.__getitem__, default=None)
    return [
        group.title,
        str(len(exact)),
        f"{times(exact[least])} ({least})" if exact else "",
        times(statistics.geometric_mean(exact.values())) if exact else "",
        ", ".join(map(times, group.targets)),
        ", ".join(f"{name} ({each or 'no ratio'})" for name, each in ratios.items() if name not in exact),
    ]


def summary(table: Table) -> str:
    """A table for each group, and one of all the groups."""
    groups, lines = [group for group in GROUPS if group.of(table)], []
    for group in groups:
        lines += [f"### {group.title}\n", header("Workload", *COMPARISON, "Peak MiB")]
        for workload, results in group.of(table).items():
            peak = figure(results[group.solver].peak_mib)
            lines.append(row([workload.name, *comparison(results, group.solver), peak]))
        lines.append("")
    columns = "Work", "Counted", "Least", "Geometric mean", "Targets: least, mean", "Not counted"
    return "\n".join([*lines, "### Summary\n", header(*columns), *(row(standing(g, table)) for g in groups)])
