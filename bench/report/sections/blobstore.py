"""The blob store from end to end, with each way of getting registered memory.

A case is "TRANSPORT, up to N KiB", or that after "cache mode, ". Every row has
operations_per_second, and one in cache mode has hit_rate too, as a fraction of the reads.
"""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from ..judge import BASELINE, SUBJECT, Metric
from ..markdown import escape, grid
from ..plots import Plots
from ..results import FAILED, OK, SKIPPED, TIMED_OUT, Row, Section
from ..runner import Runner

ORDER = 40
HEADING = "End to end"
RATE = Metric("operations_per_second", "Blob store operations per second", more_is_better=True,
              headline=True)
CACHE_MODE = "cache mode"
HITS = Metric("hit_rate", "Blob store hit rate, %", cases=f"{CACHE_MODE}, .*", more_is_better=True,
              portable=True, unit=0.01)
METRICS = (RATE, HITS)

REGISTER_EACH = "register-each"
TAKE_TURNS = Path(__file__).resolve().parents[2] / "blobstore/take-turns"
SERVERS = {SUBJECT: "examples/blobstore/blob-server",
           BASELINE: "bench/blobstore/blob-server-jemalloc",
           "mimalloc-ucx": "bench/blobstore/blob-server-mimalloc",
           REGISTER_EACH: "bench/blobstore/blob-server-register-each"}
CLIENT = "examples/blobstore/blob-client"
STAND_IN_CLIENT = "bench/blobstore/blob-client-standin"
CACHE_BYTES = 32 << 20
WARM_UP = 2500  # operations; their writes fill a cache twice
TURNS, QUICK_TURNS = 32, 4
MOST_REPETITIONS = 9
BUDGET_SECONDS = 80


@dataclass(frozen=True)
class Case:
    transport: str
    max_size: int
    operations: int  # in one turn
    cache: bool = False

    @property
    def name(self) -> str:
        mode = f"{CACHE_MODE}, " if self.cache else ""
        return f"{mode}{self.transport}, up to {self.max_size >> 10} KiB"

    def period(self, contender: str) -> int:
        """Buffers registered one by one cannot be mapped, and so are several times slower."""
        return 4 if contender == REGISTER_EACH and self.transport == "shm" else 1


CASES = (Case("shm", 4 << 10, 300), Case("shm", 1 << 20, 150),
         Case("tcp", 4 << 10, 200), Case("tcp", 1 << 20, 100),
         Case("shm", 1 << 20, 200, cache=True), Case("tcp", 1 << 20, 100, cache=True))
QUICK_CASES = (CASES[0], CASES[-1])


def collect(runner: Runner) -> Section:
    """Repeats for as long as one more repetition, as slow as the slowest, fits the budget."""
    turns, most = (QUICK_TURNS, 2) if runner.quick else (TURNS, MOST_REPETITIONS)
    rows = {case: [_new_row(runner, case, contender) for contender in SERVERS]
            for case in (QUICK_CASES if runner.quick else CASES)}
    deadline = time.monotonic() + BUDGET_SECONDS
    done, slowest = 0, 0.0
    while done < most and (start := time.monotonic()) + slowest < deadline:
        runner.progress(f"blobstore: repetition {done + 1}")
        for case, rivals in rows.items():
            _sample(runner, case, turns, [row for row in rivals if row.status == OK])
        done, slowest = done + 1, max(slowest, time.monotonic() - start)
    counts = [turns * case.operations for case in rows]
    return Section([row for rivals in rows.values() for row in rivals],
                   {"repetitions": str(done), "operations": f"{min(counts)} to {max(counts)}",
                    "cache MiB": str(CACHE_BYTES >> 20)})


def _new_row(runner: Runner, case: Case, contender: str) -> Row:
    server = runner.build / SERVERS[contender]
    if server.exists():
        return Row(case.name, 1, contender)
    return Row(case.name, 1, contender, SKIPPED, f"{server.name} was not built")


def _sample(runner: Runner, case: Case, turns: int, rivals: list[Row]) -> None:
    if not rivals:
        return
    command: list[str | Path] = [
        TAKE_TURNS, f"--transport={case.transport}", f"--max-size={case.max_size}",
        f"--cache={CACHE_BYTES if case.cache else 0}", f"--warm-up={WARM_UP}",
        f"--operations={case.operations}", f"--turns={turns}"]
    for row in rivals:
        client = CLIENT if row.contender == SUBJECT else STAND_IN_CLIENT
        command += ["--pair", row.contender, runner.build / SERVERS[row.contender],
                    runner.build / client, str(case.period(row.contender))]
    outcome = runner.run(command, 60)
    for row in rivals:
        figures = re.search(rf"^{row.contender} (\S+) (\S+)$", outcome.output, re.MULTILINE)
        if figures is None:
            row.status = TIMED_OUT if outcome.code is None else FAILED
            continue
        row.add(RATE.figure, float(figures[1]))
        if case.cache:
            row.add(HITS.figure, float(figures[2]))


def _cache_mode(section: Section) -> list[str]:
    if not HITS.select(section):
        return []
    size = escape(section.settings.get("cache MiB", "?"))
    return [
        "All run on one core, in turns of a few hundred operations, after a warm-up. "
        f"In cache mode, each server has {size} MiB of "
        "registered memory, and is full before the count starts. rmaheap evicts the oldest blob "
        "and then the neighbours that it names; the others evict the oldest until the new one "
        f"fits. `{REGISTER_EACH}` is charged for its blobs' bytes and not for the pages under "
        "them, so it never fragments. A miss moves no bytes and is not refilled, so a lower hit "
        "rate makes the operations cheaper.",
        grid(section, HITS)]


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "The [blob store](examples/blobstore/README.md) with one client thread, "
        "which writes, reads and "
        "deletes blobs and checks every byte. The transfers and checks are the same in every "
        "column, but more than the allocator differs. With rmaheap, a reader releases its blob by "
        "a one-sided free. The others have no such call, so their reader sends a request and "
        "waits for the reply, and a stand-in counts their references and sends each new key in a "
        "message of its own. Shared memory and loopback TCP stand in for a network, and the "
        "figure includes the transfers.",
        grid(section, RATE), *_cache_mode(section)]}
