"""The headline ratios: rmaheap against the best real alternative for each kind of server."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from . import sections
from .judge import ALTERNATIVES, BASELINE, SERVER_PEER, SUBJECT, Metric, judge, side_by_side
from .results import Results, Row, Section
from .sections import cache, suite

TIME = Metric("ns_per_operation", "Time")
PINNED = Metric("registered_bytes", "Pinned")
HELD = Metric("occupancy", "Share of the cap in use")
MOST_THREADS = 2
SECTIONS = ("suite", "cache", "replay", "blobstore")  # all that the ratios come from

Case = dict[str, Row]


@dataclass(frozen=True)
class Kind:
    """A kind of server, and the rows that stand for it."""

    title: str
    section: str
    cases: str  # a pattern


KINDS = (
    Kind("Messages of one size", "suite", "pair|batch"),
    Kind("Messages of 16 B to 1 KiB", "suite", "small"),
    Kind("Buffers of 1 to 64 KiB", "suite", "medium"),
    Kind("Buffers of 64 KiB to 4 MiB", "suite", cache.LARGE),
    Kind("Buffers of 64 KiB to 4 MiB, with the cache set to pin no more", "cache", ""),
    Kind("One thread allocates, another frees", "suite", "handoff-.*"),
    Kind("Sizes that shift over time", "suite", "phases"),
    Kind("A store of values of 1 MiB to 1 GiB", "suite", "values|huge"),
    Kind("A cache whose heap is always full", "suite", "full-.*"),
    Kind("A cache of small values (CacheLib's sizes)", "replay", "cachelib/.*"),
    Kind("A general service (Fleetbench's sizes)", "replay", "fleetbench/.*"),
    Kind("Tensors and LLM requests (MiniMalloc's and Mooncake's traces)", "replay",
         "minimalloc/.*|mooncake/.*"))
MEANS = (Kind("synthetic workloads", "suite", suite.TIME.cases),
         Kind("server workloads", "suite", suite.SERVER_TIME.cases),
         Kind("public data", "replay", ".*"))


@dataclass(frozen=True)
class Pair:
    """Geometric means over some cases, of which less is better."""

    ours: float
    theirs: float

    @property
    def advantage(self) -> float:
        return self.theirs / self.ours


@dataclass(frozen=True)
class Contest:
    rival: str
    time: Pair
    pinned: Pair | None
    against_model: Pair | None  # the time beside the server peer's


def cases_of(kind: Kind, results: Results) -> list[Case]:
    section = results.get(kind.section, Section())
    if kind.section == "cache":
        matches = [cache.match(section, threads) for threads in range(1, MOST_THREADS + 1)]
        return [{match.rival.contender: match.rival}
                | ({SUBJECT: match.subject} if match.subject else {}) for match in matches if match]
    return [rows for (case, threads), rows in section.cases().items()
            if threads <= MOST_THREADS and re.fullmatch(kind.cases, case, re.DOTALL)]


def _pair(metric: Metric, cases: Sequence[Case], rival: str) -> Pair | None:
    """None unless both finished every case."""
    if not cases or not all(name in case and case[name].has(metric.figure)
                            for case in cases for name in (SUBJECT, rival)):
        return None
    costs = [side_by_side(metric, case[SUBJECT], case[rival]) if metric == TIME
             else (metric.cost(case[SUBJECT]), metric.cost(case[rival])) for case in cases]
    return Pair(*(geometric_mean(side) for side in zip(*costs)))


def _pinned(cases: Sequence[Case], rival: str) -> Pair | None:
    """Under a cap both pin all of it, so there it is what the rival would need to hold as much."""
    pinned = _pair(PINNED, cases, rival)
    held = _pair(HELD, cases, rival)
    return Pair(pinned.ours, pinned.theirs / held.advantage) if pinned and held else pinned


def contest(cases: Sequence[Case], rivals: Iterable[str] = ALTERNATIVES) -> Contest | None:
    """Against the one rival that is fastest over all the cases, since a user picks one."""
    times = {name: pair for name in rivals if (pair := _pair(TIME, cases, name))}
    if not times:
        return None
    rival = min(times, key=lambda name: times[name].advantage)
    return Contest(rival, times[rival], _pinned(cases, rival), _pair(TIME, cases, SERVER_PEER))


def means(results: Results) -> dict[str, float]:
    """Speed over the baseline, on the rows that it finished."""
    return {kind.title: pair.advantage for kind in MEANS if (pair := _pair(TIME, [
        case for case in cases_of(kind, results)
        if BASELINE in case and case[BASELINE].has(TIME.figure)], BASELINE))}


def against_model(results: Results) -> dict[int, float]:
    """Speed over the server peer on the server workloads, by thread count."""
    cases = suite.SERVER_TIME.select(results.get("suite", Section()))
    return {threads: pair.advantage for threads in range(1, MOST_THREADS + 1) if (pair := _pair(
        TIME, [rows for key, rows in cases.items() if key[1] == threads], SERVER_PEER))}


def ratios(results: Results) -> dict[str, float]:
    """Every headline ratio by name. Above 1, rmaheap is better."""
    found = {f"Speed on {title}, in the mean": ratio for title, ratio in means(results).items()}
    for kind in KINDS:
        if result := contest(cases_of(kind, results)):
            found[f"{kind.title}: speed"] = result.time.advantage
            if result.pinned:
                found[f"{kind.title}: pinned memory"] = result.pinned.advantage
    for name, module in sections.find_all().items():
        for metric in (metric for metric in module.METRICS if metric.headline):
            for (case, _), rows in metric.select(results.get(name, Section())).items():
                if _pair(metric, [rows], BASELINE):
                    found[f"{metric.title}: {case}"] = judge(metric, rows[SUBJECT],
                                                             rows[BASELINE]).ratio
    return found
