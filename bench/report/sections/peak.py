"""Pinned memory through a peak and a lowered cap. Each step of `rmh-peak` is a row."""

from ..judge import BASELINE, SUBJECT, Metric
from ..markdown import figure, table
from ..plots import Curve, Plots
from ..results import FAILED, TIMED_OUT, Row, Section
from ..runner import Runner

ORDER = 34
HEADING = "Giving memory back"
PINNED = Metric("registered_bytes", "Pinned", unit=2**20)
REQUESTED = Metric("requested_bytes", "Requested", unit=2**20)
CAP = Metric("cap_bytes", "Cap", unit=2**20)
REGISTRATIONS = Metric("registrations", "Registrations")
REFUSALS = Metric("refusals", "Allocations refused")
METRICS = ()

NAMES = {SUBJECT: SUBJECT, BASELINE: "jemalloc, a registration per block"}


def collect(runner: Runner) -> Section:
    program = runner.build / "bench/rmh-peak"
    if not program.exists():
        return Section(not_run="jemalloc's static library was not installed at build time")
    section = Section(settings={"repetitions": "1"})
    for contender in NAMES:
        runner.progress(f"peak: {contender}")
        outcome = runner.run([program, contender], 30)
        if outcome.code != 0:
            section.rows.append(Row("step 0", 1, contender, FAILED if outcome.code else TIMED_OUT))
            continue
        names, *steps = (line.split() for line in outcome.output.splitlines())
        for index, values in enumerate(steps):
            section.rows.append(Row(f"step {index}", 1, contender))
            for name, value in zip(names, values):
                section.rows[-1].add(name, float(value))
    return section


def _steps(section: Section) -> dict[str, list[Row]]:
    found = {title: [row for row in section.rows if row.contender == name
                     and all(row.has(metric.figure) for metric in (PINNED, REQUESTED, CAP))]
             for name, title in NAMES.items()}
    return {title: rows for title, rows in found.items() if rows}


def _curve(metric: Metric, rows: list[Row]) -> Curve:
    return [(index, metric.value(row) / metric.unit) for index, row in enumerate(rows)
            if metric.value(row)]


def _cells(rows: list[Row]) -> list[str]:
    uncapped = [row for row in rows if not CAP.value(row)]
    over = [row for row in rows if 0 < CAP.value(row) < PINNED.value(row)]
    return [*(figure(PINNED, row) for row in (
        max(rows, key=PINNED.value), uncapped[-1] if uncapped else None, rows[-1])),
        "never" if rows[-1] in over else str(len(over)),
        figure(REFUSALS, rows[-1]), figure(REGISTRATIONS, rows[-1])]


def summary(section: Section, plots: Plots) -> list[str]:
    steps = _steps(section)
    if not steps:
        return []
    first = next(iter(steps.values()))
    return [
        "One thread keeps 3,000 blocks of 16 to 256 KiB, then four times as many, then 3,000 "
        "again. Later the cap is lowered. Each step replaces 1,500 random blocks and then gives "
        "back what it can: rmaheap with `rmh_set_max_bytes` and `rmh_trim`, and jemalloc by "
        "flushing its cache. The figures are read after that. The memory is only address space, "
        "and nothing is timed.",
        plots.timeline("peak", "Steps of work", "Pinned memory, MiB",
                       {title: _curve(PINNED, rows) for title, rows in steps.items()},
                       {metric.title: _curve(metric, first) for metric in (REQUESTED, CAP)}),
        table(["", "Peak, MiB", "Before the cap, MiB", "At the end, MiB", "Steps to reach the cap",
               REFUSALS.title, REGISTRATIONS.title],
              [[title, *_cells(rows)] for title, rows in steps.items()]),
        f"A registration can only be released whole. Elsewhere on this page `{BASELINE}` cuts "
        "blocks from large registrations, and gives none back. Here it is set to pin the least: "
        "each block has a registration, which is released when the block leaves the thread's "
        "cache. jemalloc has no cap. Our extent hook can refuse to register past one, and our "
        "code then flushes the cache and tries again. rmaheap registers whole pools, so it "
        "registers less often, but must wait for a pool's last block before it can release it."]


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: summary(section, plots)}
