"""The blob store from end to end, with each way of getting registered memory.

A case is "TRANSPORT, up to N KiB", or that after "cache mode, ". Every row has
operations_per_second, and one in cache mode has hit_rate too, as a fraction of the reads.
"""

import os
import random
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
DEMO = Path(__file__).resolve().parents[3] / "examples/blobstore/demo"
SERVERS = {SUBJECT: "examples/blobstore/blob-server",
           BASELINE: "bench/blobstore/blob-server-jemalloc",
           "mimalloc-ucx": "bench/blobstore/blob-server-mimalloc",
           REGISTER_EACH: "bench/blobstore/blob-server-register-each"}
CLIENT = "examples/blobstore/blob-client"
STAND_IN_CLIENT = "bench/blobstore/blob-client-standin"
CACHE_BYTES = 32 << 20
CACHE_WARM_UP = 2500  # operations; their writes fill the cache twice
MOST_REPETITIONS = 11
BUDGET_SECONDS = 95


@dataclass(frozen=True)
class Case:
    transport: str
    max_size: int
    operations: int
    cache: bool = False

    @property
    def name(self) -> str:
        mode = f"{CACHE_MODE}, " if self.cache else ""
        return f"{mode}{self.transport}, up to {self.max_size >> 10} KiB"

    def options(self, quick: bool) -> list[str]:
        cache = ["--cache", str(CACHE_BYTES), "--warm-up", str(CACHE_WARM_UP)] if self.cache else []
        return ["--transport", self.transport, "--max-size", str(self.max_size),
                "--operations", str(500 if quick else self.operations), *cache]


CASES = (Case("shm", 4 << 10, 9000), Case("shm", 1 << 20, 5000),
         Case("tcp", 4 << 10, 6000), Case("tcp", 1 << 20, 3000),
         Case("shm", 1 << 20, 6000, cache=True), Case("tcp", 1 << 20, 3500, cache=True))
QUICK_CASES = (CASES[0], CASES[-1])


def collect(runner: Runner) -> Section:
    """Repeats for as long as one more repetition, as slow as the slowest, fits the budget."""
    rows = {case: [Row(case.name, 1, contender) for contender in SERVERS]
            for case in (QUICK_CASES if runner.quick else CASES)}
    deadline = time.monotonic() + BUDGET_SECONDS
    done, slowest = 0, 0.0
    while done < (2 if runner.quick else MOST_REPETITIONS):
        start = time.monotonic()
        if start + slowest > deadline:
            break
        runner.progress(f"blobstore, repetition {done + 1}")
        for case, rivals in rows.items():
            _take_turns(runner, case, rivals, done)
        done, slowest = done + 1, max(slowest, time.monotonic() - start)
    counts = [500] if runner.quick else sorted(case.operations for case in CASES)
    return Section([row for rivals in rows.values() for row in rivals],
                   {"repetitions": str(done), "cache MiB": str(CACHE_BYTES >> 20),
                    "operations": " to ".join(map(str, sorted({counts[0], counts[-1]})))})


def _take_turns(runner: Runner, case: Case, rivals: list[Row], repetition: int) -> None:
    """Rivals run back to back, so that they meet the machine in the same state."""
    for row in random.Random(repetition).sample(rivals, len(rivals)):
        # Its buffers cannot be mapped, which makes it several times slower than the rest.
        sits_out = row.contender == REGISTER_EACH and case.transport == "shm" and repetition % 3 > 0
        if row.status == OK and not sits_out:
            _sample(runner, case, row)


def _sample(runner: Runner, case: Case, row: Row) -> None:
    server = runner.build / SERVERS[row.contender]
    if not server.exists():
        row.status, row.note = SKIPPED, f"{server.name} was not built"
        return
    client = runner.build / (CLIENT if row.contender == SUBJECT else STAND_IN_CLIENT)
    # The two sides take turns anyway. On two cores, the rate depends on how fast an idle one wakes.
    one_core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    outcome = runner.run([*one_core, DEMO, runner.build, "--server", server, "--client", client,
                          "--clients", "1", "--threads", "1", *case.options(runner.quick)], 30)
    rate = re.search(r"^client 1: .* (\d+) operations per second", outcome.output, re.MULTILINE)
    hits = re.search(r"^client 1: hit rate ([\d.]+)%", outcome.output, re.MULTILINE)
    if outcome.code != 0 or not rate or not hits:
        row.status = TIMED_OUT if outcome.code is None else FAILED
        return
    row.add(RATE.figure, float(rate[1]))
    if case.cache:
        row.add(HITS.figure, float(hits[1]) / 100)


def _cache_mode(section: Section) -> list[str]:
    if not HITS.select(section):
        return []
    size = escape(section.settings.get("cache MiB", "?"))
    return [
        f"Client and server share one core. In cache mode, each server has {size} MiB of "
        "registered memory, and is full before the count starts. rmaheap evicts the oldest blob "
        "and then the neighbours that it names; the others evict the oldest until the new one "
        f"fits. `{REGISTER_EACH}` is charged for its blobs' bytes and not for the pages under "
        "them, so it never fragments. A miss moves no bytes and is not refilled, so a lower hit "
        "rate makes the operations cheaper.",
        grid(section, HITS)]


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "The [blob store](docs/blob-store.md) with one client thread, which writes, reads and "
        "deletes blobs and checks every byte. The transfers and checks are the same in every "
        "column, but more than the allocator differs. With rmaheap, a reader releases its blob by "
        "a one-sided free. The others have no such call, so their reader sends a request and "
        "waits for the reply, and a stand-in counts their references and sends each new key in a "
        "message of its own. Shared memory and loopback TCP stand in for a network, and the "
        "figure includes the transfers.",
        grid(section, RATE), *_cache_mode(section)]}
