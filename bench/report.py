"""The benchmark's tables, in Markdown."""

import math
import statistics
from collections.abc import Iterable

from bench.contenders import OURS
from bench.measure import Timing, counts
from bench.workloads import Workload

Results = dict[str, Timing | str]


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def header(*cells: str) -> str:
    return row(cells) + "\n" + "|---" * len(cells) + "|"


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.9995 else f"{seconds * 1e3:.0f}"


DETAIL_HEADER = header("Workload", "Contender", "Warm, ms", "First call, ms", "Error", "Peak MiB", "Setting")


def detail(workload: Workload, name: str, result: Timing | str) -> str:
    if isinstance(result, str):
        return row([workload.name, name, "", "", "", "", result])
    setting = " ".join(f"{key}={value}" for key, value in result.setting.items())
    error = "" if math.isnan(result.error) else f"{max(result.error, 0):.0e}"
    figures = [ms(result.warm), ms(result.first), error, f"{result.peak_mib:.0f}"]
    return row([workload.name, name, *figures, setting])


def accurate(results: Results) -> dict[str, Timing]:
    return {name: r for name, r in results.items() if isinstance(r, Timing) and counts(name, r.error)}


def fastest_peer(results: Results) -> tuple[float, str] | None:
    return min(((r.warm, name) for name, r in accurate(results).items() if name not in OURS), default=None)


def summary(table: dict[Workload, Results]) -> str:
    """Our warm times over the fastest accurate peer's, with geometric means."""
    solvers = [name for name in OURS if any(name in results for results in table.values())]
    lines = [header("Workload", "Fastest accurate peer, ms", *(f"`{name}`, ms" for name in solvers))]
    ratios: dict[tuple[str, str], list[float]] = {}
    for workload, results in table.items():
        peer = fastest_peer(results)
        cells = [workload.name, f"{ms(peer[0])} {peer[1]}" if peer else "none"]
        for name in solvers:
            ours = accurate(results).get(name)
            cells.append(ms(ours.warm) if ours else "not accurate in time")
            if ours and peer:
                cells[-1] += f" ({peer[0] / ours.warm:.3g}x)"
                ratios.setdefault((name, workload.kind), []).append(peer[0] / ours.warm)
        lines.append(row(cells))
    lines.append("")
    for (name, kind), values in sorted(ratios.items()):
        mean = statistics.geometric_mean(values)
        lines.append(
            f"- `{name}`, {kind} ({len(values)}): geometric mean {mean:.3g}x, least {min(values):.3g}x"
        )
    return "\n".join(lines)
