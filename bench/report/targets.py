"""What rmaheap aims for, and how far the saved results get."""

from collections.abc import Sequence
from dataclasses import replace

from . import headlines, probes
from .goals import AT_LEAST, AT_MOST, MET, MISSED, UNDER, Goal, Reading, Target, each, mean
from .judge import (BASELINE, IDLE, MALLOCS, MODELS, RIVALS, SERVER_PEER, SUBJECT, Metric, best,
                    median, side_by_side)
from .markdown import case_name, number, table
from .replays import PER_ROUNDED
from .results import Results, Row, Section
from .sections import cache, counts, eviction, metadata, replay, suite

CACHED = ("pair", "small", "medium")
INTERLEAVED = ("interleaved", 2)
SHARED_BLOCKS = ("handoff-small", "handoff-big", "inherit")  # one thread frees another's
STEADY, STALLED = "latency", "latency-registering"
MIB = 2**20

Key = tuple[str, int]


def render(results: Results) -> list[str]:
    targets = assess(results)
    lines = [[target.title, str(target.goal), target.reached,
              f"**{MISSED}**" if target.verdict == MISSED else target.verdict, target.ceiling]
             for target in targets]
    return [
        f"{sum(target.verdict == MET for target in targets)} of {len(targets)} are met, with no "
        "allowance for noise. Speeds compare samples round by round, so they can differ a little "
        "from the ratios of medians in the other tables. Unless a target names its "
        "rows, speeds are over the synthetic rows of time per operation on 1 and 2 threads, "
        "without `grow` and the server workloads. A miss is followed by its ceiling, "
        f"where there is one: what `{IDLE}` reaches, which no allocator can beat but by noise.",
        table(["Target", "Goal", "Reached", "Verdict", "Ceiling"], lines, 5)]


def assess(results: Results) -> list[Target]:
    timed, counted, replayed, resident = (
        results.get(name, Section()) for name in ("suite", "counts", "replay", "metadata"))
    return [
        *_speed(timed, results.get("cache", Section()), replayed), *_means(timed, replayed),
        *_models(timed), _scaling(timed), _stall(timed), *of_counts(counted), *_packing(replayed),
        each("Occupancy when a fixed heap first fails", Goal(AT_LEAST, 0.85, "%", 0.01),
             _figures(timed, suite.OCCUPANCY)),
        each("Resident metadata, as a share of the heap", Goal(AT_MOST, 0.025, "%", 0.01),
             _figures(resident, metadata.SHARE)),
        *_servers(timed), _near_cap(timed), _occupancy(timed), *_pinned(timed), _traces(replayed),
        *of_uncached(counted), *_eviction(results.get("eviction", Section()))]


def _few_threads(section: Section, metric: Metric) -> list[Key]:
    return [key for key in _keys(section, metric) if key[1] <= headlines.MOST_THREADS]


def _speed(timed: Section, swept: Section, replayed: Section) -> list[Target]:
    keys = _few_threads(timed, suite.TIME)
    others = [key for key in keys if key[0] not in (*CACHED, cache.LARGE) and key != INTERLEAVED]
    _, histograms = _public_data(replayed)
    return [each(title, Goal(AT_LEAST, bound, "×"), readings) for title, bound, readings in (
        ("Speed over the best plain `malloc`, on `pair`, `small` and `medium`", 0.85,
         _advantages(timed, [key for key in keys if key[0] in CACHED], MALLOCS)),
        ("The same, on `interleaved` with 2 threads", 0.8,
         _advantages(timed, [key for key in keys if key == INTERLEAVED], MALLOCS)),
        (f"Speed over `{BASELINE}`, on each public histogram at 1 GiB live", 0.8,
         _advantages(replayed, histograms, (BASELINE,))),
        (f"Speed over `{BASELINE}`, on `grow`", 1,
         _advantages(timed, _few_threads(timed, suite.GROW), (BASELINE,), suite.GROW)),
        (f"Speed over the better of `{RIVALS[0]}` and `{RIVALS[1]}`, on the other synthetic rows",
         1, _advantages(timed, others, RIVALS)),
        ("The same on `large`, with `cache_bytes` set to pin no more than that rival", 1,
         _at_equal_memory(swept)))]


def _at_equal_memory(section: Section) -> list[Reading]:
    def pinned(row: Row) -> str:
        return f"{number(cache.PINNED.value(row) / MIB)} MiB"

    readings = []
    for match in filter(None, (cache.match(section, threads) for threads in (1, 2))):
        ours, theirs = match.subject, match.rival
        rival = f"{theirs.contender}'s {pinned(theirs)}"
        if ours is None:
            readings.append(Reading(f"every setting pins more than {rival}", None))
        else:
            readings.append(Reading(
                f"{case_name(section, ours.case, ours.threads)}: {pinned(ours)} against {rival}",
                _speed_over(cache.TIME, ours, theirs)))
    return readings


def _means(timed: Section, replayed: Section) -> list[Target]:
    traces, histograms = _public_data(replayed)
    return [mean(title, Goal(AT_LEAST, bound, "×"), _advantages(section, keys, (BASELINE,)))
            for title, bound, section, keys in (
        (f"Speed over `{BASELINE}` with default settings, in geometric mean", 2, timed,
         _few_threads(timed, suite.TIME)),
        ("The same, on `values`, `huge` and the `full-` rows", 2, timed,
         _few_threads(timed, suite.SERVER_TIME)),
        ("The same, on the public data", 1, replayed, traces + histograms))]


def _models(section: Section) -> list[Target]:
    keys = _few_threads(section, suite.TIME)
    return [
        each("Speed over the best model of an earlier design", Goal(AT_LEAST, 1.5, "×"),
             _advantages(section, keys, MODELS)),
        mean("The same, in geometric mean on 2 threads", Goal(AT_LEAST, 10, "×"),
             _advantages(section, [key for key in keys if key[1] == 2], MODELS))]


def _servers(section: Section) -> list[Target]:
    def keys(threads: int) -> list[Key]:
        """A workload that gave no report has one row, which stands for every thread count."""
        return [key for key in _keys(section, suite.SERVER_TIME)
                if key[1] == threads or key not in suite.SERVER_TIME.select(section)]

    return [
        mean(title, Goal(AT_LEAST, bound, "×"), _advantages(section, keys(threads), (SERVER_PEER,)))
        for title, threads, bound in (
            (f"Speed over `{SERVER_PEER}` on `values`, `huge` and the `full-` rows, in geometric "
             "mean on 1 thread", 1, 0.25),
            ("The same on 2 threads", 2, 1.5), ("The same on 16 threads", 16, 1.5))]


def _near_cap(section: Section) -> Target:
    cases = section.cases()
    readings = [_compare(f"{case_name(section, case, threads)}, over {control}",
                         median(suite.TIME, rows), median(suite.TIME, cases[control, threads]))
                for (case, threads), rows in cases.items() if case == suite.NEARLY_FULL
                for control in suite.ITS_CONTROLS if (control, threads) in cases]
    return each(f"Time on `{suite.NEARLY_FULL}`, over that of the same churn with no cap",
                Goal(AT_MOST, 1.25, "×"), readings)


def _occupancy(section: Section) -> Target:
    readings = [_shortfall(section, metric, key)
                for metric in (suite.FULL_OCCUPANCY, suite.OCCUPANCY)
                for key in _keys(section, metric)]
    return each(f"Occupancy short of `{SERVER_PEER}`'s, on the `full-` and `fill-` rows",
                Goal(AT_MOST, 0.02, " points", 0.01), readings)


def _pinned(section: Section) -> list[Target]:
    cases = section.cases()
    large = [key for key in cases if key[0] == "large"]
    # Format 1 has only rounded bytes, which for such blocks are as good as those requested.
    overhead = suite.OVERHEAD if suite.OVERHEAD.select(section) else replace(
        suite.OVERHEAD, figure=PER_ROUNDED)
    return [
        each("Peak registered over peak requested on `large`", Goal(AT_MOST, 1.75),
             _figures(section, overhead, large)),
        each("The same, over that of jemalloc on registered memory", Goal(UNDER, 1, "×"),
             [_compare(case_name(section, *key), median(overhead, cases[key]),
                       median(overhead, cases[key], BASELINE)) for key in large]),
        each("Peak registered on `handoff-big` with 2 threads",
             Goal(AT_MOST, 48 * MIB, " MiB", MIB),
             _figures(section, suite.REGISTERED, [("handoff-big", 2)]))]


def _eviction(section: Section) -> list[Target]:
    cases = section.cases()

    def keys(*policies: str) -> list[Key]:
        return [key for key in cases if eviction.split_case(key[0])[1] in policies]

    guided = keys(eviction.GUIDED, eviction.RECENCY)
    return [
        each("Bytes that any one guided put evicts beyond its own size",
             Goal(AT_MOST, 2 * eviction.LARGEST_MIB * MIB, " MiB", MIB),
             _figures(section, eviction.EXCESS, guided)),
        each("Fill of a cache with guided eviction", Goal(AT_LEAST, 0.95, "%", 0.01),
             _figures(section, eviction.FILL, guided)),
        each("The same, with vectors", Goal(AT_LEAST, 0.98, "%", 0.01),
             _figures(section, eviction.FILL, keys(eviction.VECTORS))),
        each(f"Hit rate short of `{SERVER_PEER}`'s, guided by recency",
             Goal(AT_MOST, 0.01, " point", 0.01),
             [_shortfall(section, eviction.HITS, key) for key in keys(eviction.RECENCY)])]


def _scaling(section: Section) -> Target:
    cases = section.cases()

    def gain(case: str, contender: str) -> float | None:
        return _over(*(median(suite.TIME, cases[case, threads], contender) for threads in (1, 2)))

    readings = [_compare(case, gain(case, SUBJECT), gain(case, IDLE))
                for case, threads in _keys(section, suite.TIME)
                if threads == 2 and case not in SHARED_BLOCKS and IDLE in cases.get((case, 1), {})]
    return each(f"Speed-up from 1 thread to 2 with private blocks, over that of `{IDLE}`",
                Goal(AT_LEAST, 0.95, "×"), readings)


def _stall(section: Section) -> Target:
    cases = section.cases()
    readings = [Reading(case_name(section, case, threads), _over(
        median(suite.TAIL, rows), median(suite.TAIL, cases.get((STEADY, threads), {}))))
        for (case, threads), rows in cases.items() if case == STALLED]
    return each("99.99th percentile while a registration stalls, over that in steady state",
                Goal(AT_MOST, 2, "×"), readings)


def of_counts(section: Section) -> list[Target]:
    """The targets that do not depend on the machine's load."""
    def library(metric: Metric, *cases: str) -> list[Reading]:
        return _figures(section, metric, [(case, 1) for case in cases])

    def instructions(mix: str, scale: str) -> float | None:
        return median(probes.INSTRUCTIONS, section.cases().get((probes.scaled(mix, scale), 1), {}))

    tenfold = [Reading(probes.scaled(mix, scale),
                       _over(instructions(mix, scale), instructions(mix, probes.BASE)))
               for mix in probes.MIXES for scale in probes.TENFOLD
               if (probes.scaled(mix, scale), 1) in section.cases()]
    return [
        each("Read-modify-writes per operation up to 1 KiB, in steady churn", Goal(UNDER, 0.01),
             library(probes.ATOMICS, probes.CHURN)
             + _figures(section, counts.ATOMICS, [("small", 1)])),
        each("The same, between a producer and a consumer", Goal(UNDER, 0.1),
             library(probes.ATOMICS, probes.HANDOFF)
             + _figures(section, counts.ATOMICS, [("handoff-small", 2)])),
        each("Instructions per operation with ten times the live blocks, pools, heap or threads",
             Goal(AT_MOST, 1.3, "×"), tenfold)]


def of_cached_pair(section: Section, limit: int) -> Target:
    """For the guard alone: time is the target, and the count only must not grow."""
    return each("Instructions for a cached alloc and free", Goal(AT_MOST, limit),
                _figures(section, probes.INSTRUCTIONS, [(case, 1) for case in probes.PAIRS]))


def of_uncached(section: Section) -> list[Target]:
    """The cost of the shared store, which does not depend on the load either."""
    cases = [*probes.BANDS, *(probes.scaled(mix, probes.BASE) for mix in probes.UNCACHED_MIXES)]
    bands = _figures(section, probes.INSTRUCTIONS, [(band, 1) for band in probes.BANDS])
    tenfold = zip(bands, bands[probes.BANDS_PER_TENFOLD:])
    return [
        each("Instructions for an uncached alloc and free, from 4 KiB to 1 GiB", Goal(AT_MOST, 800),
             _figures(section, probes.INSTRUCTIONS, [(case, 1) for case in cases])),
        each("The same, with ten times the size", Goal(AT_MOST, 1.3, "×"),
             [Reading(large.name, _over(large.value, small.value)) for small, large in tenfold])]


def _public_data(section: Section) -> tuple[list[Key], list[Key]]:
    """The traces and the histograms, if they were replayed at full size."""
    cases = section.cases() if section.settings.get("live bytes") == replay.FULL_LIVE_BYTES else {}
    traces = [key for key in cases if key[0].partition("/")[0] in replay.TRACES]
    return traces, [key for key in cases if key not in traces]


def _traces(section: Section) -> Target:
    traces, _ = _public_data(section)
    return each("Speed over jemalloc on registered memory, on each public trace at 1 GiB live",
                Goal(AT_LEAST, 1.5, "×"), _advantages(section, traces, (BASELINE,)))


def _packing(section: Section) -> list[Target]:
    cases = section.cases()
    traces, histograms = _public_data(section)
    if not replay.OVERHEAD.select(section):  # Older files do not know the bytes requested.
        histograms = []

    def over_best(metric: Metric, keys: list[Key], peers: Sequence[str]) -> list[Reading]:
        return [_compare(key[0], median(metric, cases[key]), _least(metric, cases[key], peers))
                for key in keys]

    return [
        each("Peak registered over peak requested, on public histograms at 1 GiB live",
             Goal(AT_MOST, 1.25), _figures(section, replay.OVERHEAD, histograms)),
        each("The same, over that of jemalloc on registered memory", Goal(AT_MOST, 1, "×"),
             over_best(replay.OVERHEAD, histograms, (BASELINE,))),
        each("Smallest cap for a public trace at 1 GiB live, over the best model's",
             Goal(AT_MOST, 1.05, "×"), over_best(replay.CAP, traces, (*MODELS, SERVER_PEER)))]


def _keys(section: Section, metric: Metric) -> list[Key]:
    """The cases that have the figure, and those that might have had it, but gave no report."""
    selected = metric.select(section)
    return [key for key, rows in section.cases().items() if key in selected
            or metric.covers(key[0]) and not any(row.figures for row in rows.values())]


def _figures(section: Section, metric: Metric, keys: list[Key] | None = None) -> list[Reading]:
    cases = section.cases()
    return [Reading(case_name(section, *key), median(metric, cases[key]))
            for key in (_keys(section, metric) if keys is None else keys) if key in cases]


def _advantages(section: Section, keys: list[Key], peers: Sequence[str],
                time: Metric = suite.TIME) -> list[Reading]:
    """How many times faster rmaheap is than the fastest peer, in the cases that any peer runs."""
    cases, readings = section.cases(), []
    for key in keys:
        rows = cases[key]
        rival, ours = best(time, rows, peers), best(time, rows, [SUBJECT])
        no_report = ours is None and list(rows) == [SUBJECT]
        if no_report or any(peer in rows for peer in peers):
            readings.append(Reading(case_name(section, *key), _speed_over(time, ours, rival),
                                    _speed_over(time, best(time, rows, [IDLE]), rival),
                                    compared=rival is not None or ours is None))
    return readings


def _speed_over(time: Metric, subject: Row | None, peer: Row | None) -> float | None:
    if subject is None or peer is None:
        return None
    ours, theirs = side_by_side(time, subject, peer)
    return theirs / ours


def _shortfall(section: Section, metric: Metric, key: Key) -> Reading:
    """How far rmaheap's figure is below the server peer's."""
    ours, theirs = (median(metric, section.cases()[key], name) for name in (SUBJECT, SERVER_PEER))
    gap = None if ours is None or theirs is None else theirs - ours
    return Reading(case_name(section, *key), gap, compared=theirs is not None or ours is None)


def _compare(name: str, ours: float | None, theirs: float | None) -> Reading:
    return Reading(name, _over(ours, theirs), compared=theirs is not None or ours is None)


def _least(metric: Metric, rows: dict[str, Row], peers: Sequence[str]) -> float | None:
    medians = (median(metric, rows, peer) for peer in peers)
    return min((value for value in medians if value is not None), default=None)


def _over(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None
