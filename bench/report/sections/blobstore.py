"""The blob store from end to end, with each way of getting registered memory."""

import random
import re
from pathlib import Path

from ..judge import BASELINE, SUBJECT, Metric
from ..markdown import grid
from ..plots import Plots
from ..results import FAILED, OK, SKIPPED, TIMED_OUT, Row, Section
from ..runner import Runner

ORDER = 40
HEADING = "End to end"
RATE = Metric("operations_per_second", "Blob store operations per second", more_is_better=True,
              headline=True)
METRICS = (RATE,)

DEMO = Path(__file__).resolve().parents[3] / "examples/blobstore/demo"
SERVERS = {SUBJECT: "examples/blobstore/blob-server",
           BASELINE: "bench/blobstore/blob-server-jemalloc",
           "register-each": "bench/blobstore/blob-server-register-each"}
CLIENT = "examples/blobstore/blob-client"
STAND_IN_CLIENT = "bench/blobstore/blob-client-standin"
CASES = {f"{transport}, up to {size >> 10} KiB": ["--transport", transport, "--max-size", str(size)]
         for transport in ("shm", "tcp") for size in (4 << 10, 1 << 20)}


def collect(runner: Runner) -> Section:
    repetitions, operations = (2, 500) if runner.quick else (5, 3000)
    cases = list(CASES)[:1] if runner.quick else list(CASES)
    rows = [Row(case, 1, contender) for case in cases for contender in SERVERS]
    for repetition in range(1, repetitions + 1):
        runner.progress(f"blobstore {repetition}/{repetitions}")
        for row in random.Random(repetition).sample(rows, len(rows)):
            if row.status == OK:
                _sample(runner, row, operations)
    return Section(rows, {"repetitions": str(repetitions), "operations": str(operations)})


def _sample(runner: Runner, row: Row, operations: int) -> None:
    server = runner.build / SERVERS[row.contender]
    if not server.exists():
        row.status, row.note = SKIPPED, f"{server.name} was not built"
        return
    client = runner.build / (CLIENT if row.contender == SUBJECT else STAND_IN_CLIENT)
    outcome = runner.run([DEMO, runner.build, "--server", server, "--client", client,
                          "--clients", "1", "--threads", "1", "--operations", str(operations),
                          *CASES[row.case]], 30)
    rate = re.search(r"^client 1: .* (\d+) operations per second", outcome.output, re.MULTILINE)
    if outcome.code == 0 and rate:
        row.add(RATE.figure, float(rate[1]))
    else:
        row.status = TIMED_OUT if outcome.code is None else FAILED


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "The [blob store](docs/blob-store.md) with one client thread, which writes, reads and "
        "deletes blobs and checks every byte. The transfers and checks are the same in every "
        "column, but more than the allocator differs. With rmaheap, a reader releases its blob by "
        "a one-sided free. The others have no such call, so their reader sends a request and "
        "waits for the reply, and a stand-in counts their references and sends each new key in a "
        "message of its own. Shared memory and loopback TCP stand in for a network, and the "
        "figure includes the transfers.",
        grid(section, RATE)]}
