"""Cache-line transfers on many cores, as `rmh-cores` models them. Nothing here is a time."""

import re

from ..judge import SERVER_PEER, SUBJECT, Metric
from ..markdown import escape, figure, table
from ..plots import Plots
from ..probes import read_row
from ..results import Row, Section
from ..runner import EXIT_SKIPPED, Runner, in_parallel

ORDER = 37
HEADING = "Many cores, in a model"
TRANSFERS = Metric("modelled_transfers", "Modelled transfers per operation", portable=True,
                   resolution=0.01)
METRICS = (TRANSFERS,)

BOTH = (SUBJECT, SERVER_PEER)
WORKLOADS = {"small": "16 B to 1 KiB", "large": "64 KiB to 4 MiB", "values": "1 to 64 MiB",
             "full-large": "64 KiB to 4 MiB, full heap"}
CORES = (1, 2, 4, 8, 16, 32, 64)
PASSAGE = (
    "**This is a model, not a measurement.** It runs the real code on modelled cores, and counts "
    "the allocator's cache lines that move between them. Lower is better, but a count is not a "
    f"time: `{SERVER_PEER}` makes most of its transfers one after another, under its lock. The "
    "model leaves out cache capacity, prefetching, the distance between cores, preemption, the "
    "kernel, the blocks' contents and frees by another thread. "
    f"`{SERVER_PEER}` sits out the smallest sizes. To measure real scaling, run "
    "`ci/publish --only suite` on a larger machine.")


def collect(runner: Runner) -> Section:
    program = runner.bench.with_name("rmh-cores")
    if not program.is_file():
        return Section(not_run="the model needs a Release build with gcc on x86-64")
    if (trial := runner.run([program, "values", SUBJECT, "1"])).code == EXIT_SKIPPED:
        return Section(not_run=trial.output.strip())

    def count(job: tuple[str, int, str]) -> Row:
        workload, cores, contender = job
        outcome = runner.run([program, workload, contender, str(cores)])
        row = read_row(workload, outcome)
        row.threads, row.contender = cores, contender
        for value in re.findall(r"^transfers_per_operation (\S+)$", outcome.output, re.MULTILINE):
            row.add(TRANSFERS.figure, float(value))
        return row

    jobs = [(workload, cores, contender) for workload in WORKLOADS
            for cores in (CORES[:4] if runner.quick else CORES)
            for contender in ((SUBJECT,) if workload == "small" else BOTH)]  # below the peer's unit
    runner.progress(f"cores: {len(jobs)} runs of the model")
    return Section(list(in_parallel(count, jobs)), {"repetitions": "1"})


def summary(section: Section, plots: Plots) -> list[str]:
    panels = {title: {name: [(float(row.threads), TRANSFERS.value(row)) for row in section.rows
                             if (row.case, row.contender) == (workload, name)
                             and row.has(TRANSFERS.figure)] for name in BOTH}
              for workload, title in WORKLOADS.items()}
    plot = plots.doublings("cores", "Modelled cores", "Cache-line transfers per operation", panels)
    return [PASSAGE, plot] if plot else []


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    counts = sorted({row.threads for row in section.rows})
    series: dict[tuple[str, str], dict[int, Row]] = {}
    for row in section.rows:
        series.setdefault((row.case, row.contender), {})[row.threads] = row
    return {HEADING: [PASSAGE, table(
        [f"{TRANSFERS.title}, by cores", "Contender", *map(str, counts)],
        [[*map(escape, key), *(figure(TRANSFERS, rows.get(cores)) for cores in counts)]
         for key, rows in series.items()], 2)]}
