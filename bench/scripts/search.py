"""Find each peer's fastest accurate setting. The times here leave out its start and its imports."""

import math

from bench.contenders import Setting
from bench.job import ACCURATE
from bench.measure import COLD, Timing
from bench.scripts.dataset import Dataset
from bench.scripts.launch import Repeater
from bench.scripts.peers import Ladder, Peer

BEHIND = 1.5  # a run is cut off at this many times the best accurate one
IMPORTS = 1.5  # seconds on top of that against another peer, whose imports may take longer


class Search:
    def __init__(self, peers: dict[str, Peer], limit: float) -> None:
        self.peers, self.limit = peers, limit
        self.repeaters = {name: Repeater(peer) for name, peer in peers.items()}

    def close(self) -> None:
        for repeater in self.repeaters.values():
            repeater.close()

    def attempt(self, name: str, data: Dataset, setting: Setting, limit: float) -> Timing:
        limit = min(limit, self.limit)
        try:
            seconds = self.repeaters[name].run(data.arguments(setting), limit)
        except ChildProcessError:
            return Timing(math.inf, setting=setting, unfinished="failed")
        error = data.judge()
        if math.isinf(seconds):
            return Timing(math.inf, setting=setting, unfinished=f"cut off at {limit:.1f} s")
        if error > ACCURATE:
            return Timing(math.inf, error, setting=setting, unfinished="never accurate")
        return Timing(seconds, error, setting=setting)

    def climb(self, name: str, data: Dataset, ladder: Ladder, limit: float) -> Timing:
        """At the loosest accurate rung. A tighter one is no faster, so an overrun ends the climb."""
        for setting in ladder:
            if (found := self.attempt(name, data, setting, limit)).unfinished != "never accurate":
                break
        return found

    def best(self, name: str, data: Dataset, rival: float) -> Timing:
        """Over its methods, on one core and on all. `rival` is the best time of another peer."""
        peer, found = self.peers[name], []
        all_cores = peer.on_all_cores(data)
        for ladder in peer.ladders(data):
            own = min((each.warm for each in found), default=math.inf)
            limit = min(BEHIND * rival + IMPORTS, BEHIND * own + COLD)
            found.append(alone := self.climb(name, data, ladder, limit))
            if all_cores and alone.unfinished not in ("failed", "never accurate"):
                rest = ladder[ladder.index(alone.setting) :]
                found.append(self.climb(name, data, [setting | all_cores for setting in rest], limit))
        return min(found, key=lambda each: each.warm, default=Timing(math.inf, unfinished="cannot"))

    def everyone(self, names: list[str], data: Dataset) -> dict[str, Timing]:
        """The likely winners go first, so that the others are cut off early."""
        found: dict[str, Timing] = {}
        for name in names if data.family == "gaussian" and data.l1_ratio == 1 else reversed(names):
            found[name] = self.best(name, data, min((each.warm for each in found.values()), default=math.inf))
        return found

    def nearby(self, name: str, data: Dataset, known: Setting) -> Timing:
        """The method that won on similar data, from one rung looser than there."""
        for ladder in self.peers[name].ladders(data):
            if rungs := [i for i, setting in enumerate(ladder) if setting.items() <= known.items()]:
                rest = ladder[max(rungs[0] - 1, 0) :]
                return self.climb(name, data, [known | setting for setting in rest], self.limit)
        return self.best(name, data, math.inf)
