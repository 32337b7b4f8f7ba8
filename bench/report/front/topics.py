"""The short chapters. Each picks a few rows of a section, and is empty if there are none."""

from collections.abc import Iterable
from statistics import geometric_mean

from ..judge import ALTERNATIVES, RIVALS, SERVER_PEER, SUBJECT, Metric, median
from ..markdown import escape, figure, number, table
from ..plots import Plots
from ..results import Row, Section
from ..sections import blobstore, cache, eviction, minimum, replay, suite

FULL_HEAPS = dict(zip(suite.FULL_HEAPS, ("16 to 256 KiB", "64 KiB to 4 MiB", "1 to 64 MiB")))
POLICIES = {eviction.EVICTING: "rmaheap, with `rmh_alloc_evicting` (the usual way)",
            eviction.GUIDED: "rmaheap, the neighbours that `rmh_find_victims` names",
            eviction.RECENCY: "The same, sparing recent values",
            "blind": "rmaheap, oldest first",
            eviction.VECTORS: "rmaheap, oldest first, storing values in pieces"}
HISTOGRAMS = {"cachelib": "CacheLib's sizes", "fleetbench": "Fleetbench's sizes"}
MOST_BLOB_CASES = 8

Case = dict[str, Row]


def _present(names: Iterable[str], cases: Iterable[Case]) -> list[str]:
    found = {name for rows in cases for name in rows}
    return [name for name in names if name in found]


def _coded(names: Iterable[str]) -> list[str]:
    return [name if name == SUBJECT else f"`{name}`" for name in names]


def _with_share(metric: Metric, share: Metric, rows: Case, name: str) -> str:
    part = median(share, rows, name)
    return figure(metric, rows.get(name)) + ("" if part is None else f"&nbsp;({part:.0%})")


def cache_size(section: Section, plots: Plots) -> list[str]:
    plot = cache.plot(section, plots)
    return [
        "One thread replaces random blocks. Each mark is a setting of the most that a thread may "
        "cache (`cache_bytes` in rmaheap), and hollow marks are the settings used elsewhere on "
        "this page. Lower and further left is better. By default rmaheap caches no block over "
        "64 KiB; setting `cache_bytes` raises that to 4 MiB.", plot] if plot else []


def full_heap(section: Section) -> list[str]:
    cases = {key: rows for key, rows in section.cases().items()
             if key[0] in FULL_HEAPS and not section.is_crowded(key[1])}
    if not cases:
        return []
    shown = (1, max(threads for _, threads in cases))
    names = _present((SUBJECT, *RIVALS, SERVER_PEER), cases.values())
    return [
        "Under a cap, each thread frees random blocks until a new one fits. These are nanoseconds "
        "for each block that a thread stores, and the share of the cap that holds requested bytes.",
        table(["Blocks", "Threads", *_coded(names)],
              [[FULL_HEAPS[case], str(threads),
                *(_with_share(suite.SERVER_TIME, suite.FULL_OCCUPANCY, rows, name)
                  for name in names)]
               for (case, threads), rows in cases.items() if threads in shown])]


def evicting(section: Section) -> list[str]:
    if not section.rows:
        return []
    popularity, _ = eviction.split_case(section.rows[-1].case)
    cases = {eviction.split_case(case)[1]: rows for (case, _), rows in section.cases().items()
             if eviction.split_case(case)[0] == popularity}
    lines = {f"`{SERVER_PEER}`, oldest first": next(iter(cases.values())).get(SERVER_PEER),
             **{title: cases[name].get(SUBJECT) for name, title in POLICIES.items()
                if name in cases}}
    columns = {"Heap in use, %": eviction.FILL, "Hit rate, %": eviction.HITS,
               "Most evicted by one put, MiB": eviction.WORST, "Time per put, ns": eviction.TIME}
    return [
        f"An LRU cache of {escape(section.settings.get('heap', 'fixed size'))} must evict to put "
        f"values of 16 KiB to {eviction.LARGEST_MIB} MiB, whose popularity is "
        f"{escape(popularity)}.",
        table(["What is evicted", *columns],
              [[title, *(figure(metric, row) for metric in columns.values())]
               for title, row in lines.items()])]


def growing(section: Section) -> list[str]:
    cases = section.cases()
    columns = {title: (metric, cases[case, 1]) for title, metric, case in (
        ("99.99th percentile when steady, ns", suite.TAIL, "latency"),
        ("While another thread registers, ns", suite.TAIL, "latency-registering"),
        ("Time to grow to 1 GiB, ms", suite.GROW, "grow")) if (case, 1) in cases}
    if not columns:
        return []
    names = _present((SUBJECT, *ALTERNATIVES), (rows for _, rows in columns.values()))
    return [
        "One thread times each alloc and free, first alone and then while another is held in "
        "registrations of 100 ms. In the last column each registration takes 200 µs.",
        table(["", *columns],
              [[title, *(figure(metric, rows.get(name)) for metric, rows in columns.values())]
               for name, title in zip(names, _coded(names))])]


def blob_store(section: Section) -> list[str]:
    cases = list(blobstore.RATE.select(section).items())[:MOST_BLOB_CASES]
    if not cases:
        return []
    names = _present((SUBJECT, *ALTERNATIVES), (rows for _, rows in cases))
    return [
        "Writes, reads and deletes per second from one client of the "
        "[example store](examples/blobstore/README.md), over shared memory (shm) or loopback TCP. "
        "In cache "
        "mode the store evicts under a cap, and the hit rate follows in brackets; a miss moves no "
        "bytes, so it is cheap. More than the allocator differs: only rmaheap lets a reader "
        "release a blob without a round trip.",
        table(["Transport and blobs", *_coded(names)],
              [[escape(case),
                *(_with_share(blobstore.RATE, blobstore.HITS, rows, name) for name in names)]
               for (case, _), rows in cases])]


def tiny_blocks(tiny: Section, public: Section) -> list[str]:
    groups = {f"All of {escape(case)}": [rows] for (case, _), rows
              in list(minimum.OVERHEAD.select(tiny).items())[:len(minimum.SIZES)]}
    for folder, title in HISTOGRAMS.items():
        groups[title] = [rows for (case, _), rows in replay.OVERHEAD.select(public).items()
                         if case.startswith(f"{folder}/")]
    groups = {title: cases for title, cases in groups.items() if cases}
    if not groups:
        return []
    names = _present((SUBJECT, *RIVALS), (rows for cases in groups.values() for rows in cases))
    return [
        "rmaheap rounds every block up to a multiple of 64 B, so that no two share a cache line. "
        "These are bytes for each byte requested.",
        table(["Blocks", "After that rounding", *(f"Pinned by {n}" for n in _coded(names))],
              [[title, _mean(map(_rounding, cases)),
                *(_mean(median(replay.OVERHEAD, rows, name) for rows in cases) for name in names)]
               for title, cases in groups.items()])]


def _rounding(rows: Case) -> float | None:
    requested, rounded = (median(m, rows) for m in (replay.OVERHEAD, replay.PACKING))
    return requested / rounded if requested and rounded else None


def _mean(values: Iterable[float | None]) -> str:
    found = [value or 0 for value in values]
    return number(geometric_mean(found)) if all(found) else "–"
