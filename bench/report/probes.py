"""The counts of rmh-probe, which the page and the guard share."""

import re
from collections.abc import Iterable

from . import callgrind
from .judge import SUBJECT, Metric
from .markdown import number
from .results import FAILED, TIMED_OUT, Row
from .runner import Outcome, Runner, in_parallel, without_paths

INSTRUCTIONS = Metric("library_instructions", "Instructions in the library", portable=True)
ATOMICS = Metric("library_read_modify_writes", "Read-modify-writes in the library", portable=True,
                 resolution=0.001)

PAIRS = {f"{name} with {free}": ("pair", str(size), free)
         for name, size in (("64 B", 64), ("1 KiB", 2**10), ("32 KiB", 2**15), ("1 MiB", 2**20))
         for free in ("rmh_free", "rmh_free_sized")}
CHURN, HANDOFF = "steady churn", "producer and consumer"
CACHED_MIX = "16 B to 1 KiB"
UNCACHED_MIXES = {"4 to 256 KiB, no cache": "pages", "4 to 8 MiB": "runs"}
MIXES = {CACHED_MIX: "cached", "1 to 64 KiB, small cache": "slabs", **UNCACHED_MIXES}
BASE = "base"
TENFOLD = {"10× live blocks": "blocks", "10× pools": "pools", "10× heap": "heap",
           "10× threads": "threads"}
BANDS_PER_TENFOLD = 2
BATCH = 8  # probes for each start of valgrind


def _bands(least: int, most: int) -> dict[str, tuple[str, ...]]:
    """Ranges that leave out no size between the two, from the smallest up."""
    edges = [least]
    while edges[-1] < most:
        edges.append(min(most, round(least * 10 ** (len(edges) / BANDS_PER_TENFOLD))))
    return {f"{_size(low)} to {_size(high)}": ("uncached", str(low), str(high))
            for low, high in zip(edges, edges[1:])}


def _size(size: int) -> str:
    power = (size.bit_length() - 1) // 10
    return f"{number(size / 1024**power)} {('B', 'KiB', 'MiB', 'GiB')[power]}"


BANDS = _bands(4 * 2**10, 2**30)


def scaled(mix: str, scale: str) -> str:
    return f"{mix}, {scale}"


CASES: dict[str, tuple[str, ...]] = {
    **PAIRS, CHURN: ("churn",), HANDOFF: ("handoff",), **BANDS,
    **{scaled(mix, scale): ("scale", MIXES[mix], argument)
       for mix in MIXES for scale, argument in {BASE: "base", **TENFOLD}.items()}}

NEAR_REFUSAL, FAR_REFUSAL = "refusal just above the holes", "refusal far above them"


def _crowded(work: str, few: int = 1000,
             times: int = 10) -> tuple[tuple[str, str], int, int, float]:
    return ("crowded", work), few, times, 1.3


# For the guard alone: a probe, a count, by what to multiply that, and how much dearer it may get.
GROWING = {
    "misaligned holes": (("growing", "aligned"), 3000, 10, 3.0),
    "pools of 2 MiB": (("growing", "pools"), 500, 10, 1.5),
    NEAR_REFUSAL: _crowded("near", times=100),
    FAR_REFUSAL: _crowded("far"),
    "refusal and its sentence": _crowded("sentence"),
    "refusals at three alignments": _crowded("aligned"),
    "a fit that comes and goes": _crowded("fit"),
    "vectors": _crowded("vector"),
    "victims near a block": _crowded("victims"),
    "a free beside a request": _crowded("notice"),
    "partly free slabs": _crowded("slabs"),
    "maintenance of spare pages": _crowded("spare-pages"),
    "maintenance of longer spares": _crowded("spare-units"),
    "a new cache": _crowded("new-cache", 100, 30),
    "a reused cache": _crowded("reused-cache", 100),
    "growth, drain and trim by caches": _crowded("trim", 100, 30)}
GROWING_CASES: dict[str, tuple[str, ...]] = {
    scaled(name, scale): (*probe, str(factor * few))
    for name, (probe, few, times, _) in GROWING.items()
    for scale, factor in ((BASE, 1), (f"{times}×", times))}


def count(runner: Runner, cases: Iterable[str]) -> list[Row]:
    names = list(cases)
    batches = [names[first:first + BATCH] for first in range(0, len(names), BATCH)]
    return [row for rows in in_parallel(lambda batch: _count(runner, batch), batches)
            for row in rows]


def _count(runner: Runner, cases: list[str]) -> list[Row]:
    words = [word for case in cases for word in (*(CASES | GROWING_CASES)[case], ",")]
    whole, profiles = callgrind.run(runner, "counted_*", [runner.probe, "each", *words], 240)
    ended = re.findall(r"(?ms)(.*?)^ended (\d+) (\d+)$", whole.output)
    rows = [_add_counts(read_row(case, Outcome(int(status), text, text)),
                        callgrind.read_outside(profiles.get(child, ""), runner.probe.name))
            for case, (text, child, status) in zip(cases, ended)]
    return rows + [read_row(case, Outcome(whole.code, "", whole.errors))
                   for case in cases[len(rows):]]


def _add_counts(row: Row, counts: dict[str, int]) -> Row:
    if row.has("operations") and not counts.get(callgrind.INSTRUCTIONS):
        row.status, row.note = FAILED, "callgrind counted nothing"
    if row.has("operations"):
        operations = row.figures["operations"][0]
        row.add(ATOMICS.figure, counts.get(callgrind.READ_MODIFY_WRITES, 0) / operations)
        if row.case != HANDOFF:  # There, the count includes waiting.
            row.add(INSTRUCTIONS.figure, counts[callgrind.INSTRUCTIONS] / operations)
    return row


def read_row(case: str, outcome: Outcome) -> Row:
    """The figures that rmh-probe printed, or why it gave none."""
    row = Row(case, 1, SUBJECT)
    if outcome.code != 0:
        row.status = TIMED_OUT if outcome.code is None else FAILED
        row.note = without_paths(outcome.errors[-300:])
    for figure, value in re.findall(r"^(\w+) (\d+)$", outcome.output, re.MULTILINE):
        row.add(figure, int(value))
    return row
