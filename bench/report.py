"""The benchmark's tables, in Markdown."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bench.measure import Timing
from bench.ours import SOLVERS
from bench.workloads import LARGE, SPARSE, SYNTHETIC, Workload

Results = dict[str, Timing]
Table = dict[Workload, Results]

QUICK_PEER = 0.003  # seconds; against a peer that takes less, a ratio of 1 is enough for the least


class Group(NamedTuple):
    """Workloads that share a target: the least ratio for each, and for their geometric mean."""

    title: str
    holds: Callable[[Workload], bool]
    targets: tuple[float, ...] = ()
    solver: str = "auto"

    def of(self, table: Table) -> Table:
        return {w: results for w, results in table.items() if self.holds(w) and self.solver in results}


def is_least_squares_path(w: Workload) -> bool:
    return w.kind == "path" and w.model.get("l1_ratio", 1) == 1 and w.model.get("group_size", 1) == 1


def suits_fista(w: Workload) -> bool:
    return is_least_squares_path(w) and w.data not in LARGE


def is_dense_path(w: Workload) -> bool:
    return w.kind in ("path", "family") and not w.resamples and w.data not in SPARSE


def is_other_family(w: Workload) -> bool:
    return is_dense_path(w) and w.model.get("family") in ("multinomial", "cox") and not w.grouped


def is_pairs_bootstrap_or_cv(w: Workload) -> bool:
    return w.kind in ("bootstrap", "cv") or (w.kind == "family" and w.resamples > 0)


GROUPS = [
    Group("Least-squares paths", is_least_squares_path, (2, 4)),
    Group(
        "Logistic, Poisson, elastic-net and group paths",
        lambda w: is_dense_path(w) and not is_least_squares_path(w) and not is_other_family(w),
        (2, 3),
    ),
    Group("Sparse X", lambda w: w.data in SPARSE, (1.5, 2)),
    Group("Bootstraps and cross-validation", is_pairs_bootstrap_or_cv, (3, 10)),
    Group("Unseen draws", lambda w: w.kind == "unseen", (1, 2.5)),
    Group("Multinomial and Cox paths", is_other_family, (1, 2)),
    Group("Other resampling", lambda w: w.kind in ("residual", "retuned", "loo")),
    Group("Synthetic paths by FISTA", lambda w: suits_fista(w) and w.data in SYNTHETIC, (0.7, 1.5), "fista"),
    Group("Real paths by FISTA", lambda w: suits_fista(w) and w.data not in SYNTHETIC, (), "fista"),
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


def reaches_least(group: Group, results: Results) -> bool:
    """Whether one workload is shown to meet its group's target for the least ratio."""
    if not (found := ratio(results, group.solver)):
        return False
    is_quick = results[fastest_peer(results)].warm < QUICK_PEER and not found.lower_bound
    return found.value >= (min(1, group.targets[0]) if is_quick else group.targets[0])


def verdict(group: Group, table: Table, mean: float) -> str:
    """Whether the targets are met, and if not, what falls short."""
    if not group.targets:
        return ""
    short = [w.name for w, results in group.of(table).items() if not reaches_least(group, results)]
    if not mean >= group.targets[1]:
        short.insert(0, "the mean")
    return f"no: {', '.join(short)}" if short else "yes"


def standing(group: Group, table: Table) -> list[str]:
    """A group's least ratio and geometric mean. Workloads without an exact ratio are named, not counted."""
    ratios = {w.name: ratio(results, group.solver) for w, results in group.of(table).items()}
    exact = {name: each.value for name, each in ratios.items() if each and not each.lower_bound}
    least = min(exact, key=exact.__getitem__, default=None)
    mean = statistics.geometric_mean(exact.values()) if exact else math.nan
    return [
        group.title,
        str(len(exact)),
        f"{times(exact[least])} ({least})" if exact else "",
        times(mean) if exact else "",
        ", ".join(map(times, group.targets)),
        verdict(group, table, mean),
        ", ".join(f"{name} ({each or 'no ratio'})" for name, each in ratios.items() if name not in exact),
    ]


def standings(table: Table) -> str:
    """A row for each group that the table has workloads of."""
    columns = "Work", "Counted", "Least", "Geometric mean", "Targets: least, mean", "Met", "Not counted"
    rows = [row(standing(group, table)) for group in GROUPS if group.of(table)]
    note = f"\nWhere the peer takes under {ms(QUICK_PEER)} ms, 1x is enough for the least."
    return "\n".join([header(*columns), *rows, note])


def summary(table: Table) -> str:
    """A table for each group, and one of all the groups."""
    lines = []
    for group in (group for group in GROUPS if group.of(table)):
        lines += [f"### {group.title}\n", header("Workload", *COMPARISON, "Peak MiB")]
        for workload, results in group.of(table).items():
            peak = figure(results[group.solver].peak_mib)
            lines.append(row([workload.name, *comparison(results, group.solver), peak]))
        lines.append("")
    return "\n".join([*lines, "### Summary\n", standings(table)])
