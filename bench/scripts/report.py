"""The scripts' tables, in Markdown."""

import statistics

from bench.measure import Timing
from bench.report import error, header, row
from bench.scripts.race import OURS, Result, Timings
from bench.scripts.record import Record

LEAST_AGAIN, MEAN_AGAIN, MEAN_OTHER = 1.0, 1.5, 1.2  # the targets for the ratios
MOST_EXTRA = 2.0  # seconds that a first fit may take beyond a second


def seconds(timing: Timing) -> str:
    return timing.unfinished or f"{timing.warm:.2f}"


def fastest_peer(timings: Timings) -> str | None:
    peers = [name for name, timing in timings.items() if name != OURS and not timing.unfinished]
    return min(peers, key=lambda name: timings[name].warm, default=None)


def ratio(timings: Timings) -> float | None:
    """The fastest accurate peer's time over ours."""
    peer = fastest_peer(timings)
    return timings[peer].warm / timings[OURS].warm if peer and not timings[OURS].unfinished else None


def comparison(shape: list[int], timings: Timings) -> list[str]:
    peer, found = fastest_peer(timings), ratio(timings)
    theirs = f"{seconds(timings[peer])} {peer}" if peer else "none"
    return [f"{shape[0]} × {shape[1]}", theirs, seconds(timings[OURS]), f"{found:.2f}x" if found else ""]


HEADER = header(
    "Problem",
    *["n × p", "Fastest peer, s", "jaxlasso again, s", "Ratio"],
    *["Other data", "Fastest peer, s", "jaxlasso, s", "Ratio"],
    *["Empty store, s", "First fit, s", "Second fit, s", "Extra, s"],
)


def line(name: str, result: Result) -> str:
    """The cells under `HEADER`."""
    same = comparison(result.shapes["same"], result.same)
    other = comparison(result.shapes["other"], result.other)
    fits = [result.first_fit, result.second_fit, result.first_fit - result.second_fit]
    return row([name, *same, *other, seconds(result.empty), *(f"{each:.2f}" for each in fits)])


def details(results: dict[str, Result]) -> str:
    """Every contender's time on the first data set, with its error and its setting."""

    def cell(timing: Timing) -> str:
        if timing.unfinished:
            return timing.unfinished
        words = [f"{key}={value}" for key, value in (timing.setting or {}).items()]
        return f"{seconds(timing)} ({', '.join([f'error {error(timing)}', *words])})"

    names = list(dict.fromkeys(name for result in results.values() for name in sorted(result.same)))
    rows = (row([problem, *(cell(each.same[name]) for name in names)]) for problem, each in results.items())
    return "\n".join([header("Problem", *(f"{name}, s" for name in names)), *rows])


def standing(title: str, heats: dict[str, Timings], least: float, mean: float) -> str:
    """A problem without a ratio is named. If that is jaxlasso's fault, the target is not met."""
    ratios = {name: found for name, timings in heats.items() if (found := ratio(timings))}
    target = f"{least:g}x on each, " * bool(least) + f"{mean:g}x in the mean"
    if not ratios:
        return row([title, "no ratio", target, ""])
    worst, average = min(ratios, key=ratios.__getitem__), statistics.geometric_mean(ratios.values())
    found = f"least {ratios[worst]:.2f}x ({worst}), geometric mean {average:.2f}x"
    if missing := [name for name in heats if name not in ratios]:
        found += f"; no ratio for {', '.join(missing)}"
    failed = any(timings[OURS].unfinished for timings in heats.values())
    return row([title, found, target, verdict(ratios[worst] >= least and average >= mean and not failed)])


def verdict(met: bool) -> str:
    return "yes" if met else "no"


def summary(record: Record) -> str:
    results, lines = record.results.items(), [header("State", "Found", "Target", "Met")]
    if results:
        extra, worst = max((each.first_fit - each.second_fit, name) for name, each in results)
        found, target = f"up to {extra:.2f} s more than a second fit ({worst})", f"{MOST_EXTRA:g} s on each"
        lines += [
            standing("The same script again", {k: each.same for k, each in results}, LEAST_AGAIN, MEAN_AGAIN),
            standing("Other data", {k: each.other for k, each in results}, 0, MEAN_OTHER),
            row(["An empty store", found, target, verdict(extra <= MOST_EXTRA)]),
        ]
    if record.command:
        found = f"{record.command['again']:.2f} s ({record.command['empty']:.2f} s with an empty store)"
        lines.append(
            row(["`jaxlasso fit` on a small file, again", found, "half of its time with JAX's own cache", ""])
        )
    return "\n".join(lines)
