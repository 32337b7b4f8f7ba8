"""The remote half: descriptors, and collecting the blocks that peers have freed."""

import random
import re

from ..judge import SUBJECT, Metric
from ..markdown import cell, escape, grid, table
from ..plots import Plots
from ..results import FAILED, OK, TIMED_OUT, Row, Section
from ..runner import Runner

ORDER = 35
HEADING = "Peers"
CALL = Metric("call_ns", "Time per call, ns")
PASS = Metric("pass_ns", "One collection of 64 frees, µs", unit=1000)
BLOCK = Metric("block_ns", "Owner's time per lent block, ns")
MEMORY = Metric("registered_bytes", "Pools while lending, MiB", cases="1,000,000 .*",
                portable=True, unit=1 << 20)
METRICS = (CALL, PASS, BLOCK, MEMORY)

MODEL = "owner-collected"
UNPACKING = "unpack-each"
GLOSSARY = {UNPACKING: "no table of keys: the peer unpacks and destroys a key for each use"}

# The options of one process, and the row and figure that each line of its output goes to.
Job = tuple[list[str], dict[str, tuple[Row, str]]]


def _descriptor_job() -> Job:
    resolve = "resolve a descriptor"
    return [], {"describe_ns": (Row("make a descriptor", 1, SUBJECT), CALL.figure),
                "resolve_ns": (Row(resolve, 1, SUBJECT), CALL.figure),
                "unpack_ns": (Row(resolve, 1, UNPACKING), CALL.figure)}


def _collection_job(live: int, contender: str) -> Job:
    row = Row(f"{live:,} live blocks", 1, contender)
    return ([f"--live={live}", f"--contender={contender}"],
            {metric.figure: (row, metric.figure) for metric in (PASS, BLOCK, MEMORY)})


def collect(runner: Runner) -> Section:
    repetitions, seconds = (2, 0.01) if runner.quick else (5, 0.1)
    jobs = [_descriptor_job(), *(_collection_job(live, contender) for live in (1000, 1000000)
                                 for contender in (SUBJECT, MODEL))]
    for repetition in range(1, repetitions + 1):
        runner.progress(f"remote {repetition}/{repetitions}")
        for job in random.Random(repetition).sample(jobs, len(jobs)):
            _sample(runner, job, seconds)
    rows = {(row.case, row.contender): row for _, places in jobs for row, _ in places.values()}
    return Section(list(rows.values()),
                   {"repetitions": str(repetitions), "seconds": str(seconds)}, dict(GLOSSARY))


def _sample(runner: Runner, job: Job, seconds: float) -> None:
    options, places = job
    if any(row.status != OK for row, _ in places.values()):
        return
    outcome = runner.run([runner.bench, "remote", f"--time={seconds}", *options], 20)
    values = dict(re.findall(r"^(\w+) ([0-9.]+)$", outcome.output, re.MULTILINE))
    for name, (row, figure) in places.items():
        if outcome.code == 0 and name in values:
            row.add(figure, float(values[name]))
        else:
            row.status = TIMED_OUT if outcome.code is None else FAILED


def _calls(section: Section) -> str:
    """Unlike a grid, it keeps a case that has no peer."""
    names = (SUBJECT, UNPACKING)
    return table([CALL.title, *names], [[escape(case), *(cell(CALL, rows, name) for name in names)]
                                        for (case, _), rows in CALL.select(section).items()])


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "The owner and its [peer](docs/remote.md) are two UCX contexts, joined by shared memory. "
        "One thread plays both, so no figure includes a cache miss on what the other side wrote. "
        "Descriptors name 1,024 blocks in several pools. Unpacking a key maps its pool here, and "
        "costs less on a NIC.", _calls(section),
        "The owner keeps some live blocks of 64 B, and lends others in batches of 64, which the "
        f"peer frees. Only the owner is timed. `{MODEL}` walks its live blocks to find the freed "
        "ones. They lie in address order, which is its best case. This is the pause of one "
        "collection, and the cost of an owner that wants its blocks back now:", grid(section, PASS),
        f"Left alone, `{MODEL}` collects only when its bytes have doubled, which spreads that "
        "pause over as many frees as there are live blocks, and takes memory instead. These "
        "figures cover allocating, lending and collecting over whole such cycles, while rmaheap "
        "collects after every batch. The model makes no descriptor and checks no free.",
        grid(section, BLOCK), grid(section, MEMORY)]}
