"""Instructions and atomic read-modify-writes per operation, counted by callgrind."""

import re
from dataclasses import replace

from .. import callgrind, probes
from ..judge import IDLE, MODELS, RIVALS, SUBJECT, Metric
from ..markdown import cell, grid, number, subject_table, table
from ..plots import Plots
from ..results import FAILED, SKIPPED, TIMED_OUT, Row, Section
from ..runner import EXIT_SKIPPED, Runner, in_parallel

ORDER = 20
HEADING = "Scaling"
ATOMICS = Metric("read_modify_writes", "Read-modify-writes per operation", portable=True,
                 resolution=0.001)
INSTRUCTIONS = Metric("instructions", "Instructions per operation", portable=True)
METRICS = (ATOMICS, INSTRUCTIONS, probes.ATOMICS, probes.INSTRUCTIONS)

CASES = (("pair", 1), ("small", 1), ("medium", 1), ("handoff-small", 2))
CONTENDERS = (SUBJECT, *RIVALS, *MODELS, "mimalloc", "tcmalloc", IDLE)
OPERATIONS = 20000


def collect(runner: Runner) -> Section:
    if not callgrind.is_installed():
        return Section(not_run="valgrind is not installed")
    cases, contenders = (CASES[1:2], CONTENDERS[:2]) if runner.quick else (CASES, CONTENDERS)
    rows = [Row(case, threads, name) for case, threads in cases for name in contenders]
    for index, row in enumerate(in_parallel(lambda row: _count(runner, row), rows), 1):
        runner.progress(f"counts {index}/{len(rows)}: {row.case}, {row.contender}")
    runner.progress("counts: the library alone")
    rows += probes.count(runner, list(probes.PAIRS)[:2] if runner.quick else probes.CASES)
    return Section(rows, {"operations": str(OPERATIONS), "repetitions": "1"})


def _count(runner: Runner, row: Row) -> Row:
    outcome, profiles = callgrind.run(runner, "timed_round*", [
        runner.bench, "run", f"--workload={row.case}", f"--contender={row.contender}",
        f"--threads={row.threads}", f"--operations={OPERATIONS}"], 30)
    totals = callgrind.read_totals("".join(profiles.values()))
    if outcome.code is None or re.search("^timed_out 1", outcome.output, re.MULTILINE):
        row.status = TIMED_OUT
    elif outcome.code != 0 or not totals.get(callgrind.INSTRUCTIONS):
        row.status = SKIPPED if outcome.code == EXIT_SKIPPED else FAILED
    else:
        row.add(ATOMICS.figure, totals.get(callgrind.READ_MODIFY_WRITES, 0) / OPERATIONS)
        if row.threads == 1:  # With more, the count is mostly of waiting.
            row.add(INSTRUCTIONS.figure, totals[callgrind.INSTRUCTIONS] / OPERATIONS)
    return row


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "### Counted by callgrind",
        "A few cores cannot show scaling, so atomic read-modify-writes stand in for it: they are "
        "where threads can contend. The count does not say whether a cache line is really shared, "
        f"and callgrind runs threads in turn. Instructions include the harness's (`{IDLE}`) and "
        "leave out the kernel's.", grid(section, ATOMICS), grid(section, INSTRUCTIONS),
        *_library_alone(section)]}


def _library_alone(section: Section) -> list[str]:
    cases = {case: rows for (case, _), rows in section.cases().items() if case in probes.CASES}
    if not cases:
        return []
    columns = (replace(probes.INSTRUCTIONS, title="Instructions"),
               replace(probes.ATOMICS, title="Read-modify-writes"))
    fixed = {case: cases[case] for case in (*probes.PAIRS, probes.CHURN, probes.HANDOFF)
             if case in cases}
    bands = {case: cases[case] for case in probes.BANDS if case in cases}
    scales = (probes.BASE, *probes.TENFOLD)
    scaled = [[mix, *(_scaled(cases, mix, scale) for scale in scales)]
              for mix in probes.MIXES if probes.scaled(mix, probes.BASE) in cases]
    return [
        "### The library alone",
        "One alloc and one free, without the caller's instructions. The rows that name a size "
        "repeat one cached pair, with `cache_bytes` set for a block over 64 KiB. Churn and the "
        "producer use sizes up to 1 KiB.",
        subject_table("Per operation", columns, fixed),
        "With the caches off, each operation replaces a random one of 128 blocks." if bands else "",
        subject_table("Uncached", columns, bands) if bands else "",
        "Next, random blocks are replaced in ten pools that are two thirds full. The cache serves "
        "the first row, and the others take the slow paths. Ten times the live blocks take pools "
        "ten times as large. Ten times the pools divide the same heap. Ten times the heap adds "
        "one idle block to each pool. Ten times the threads adds nine that have used the heap and "
        "then sleep." if scaled else "",
        table(["Instructions per operation", *scales], scaled) if scaled else ""]


def _scaled(cases: dict[str, dict[str, Row]], mix: str, scale: str) -> str:
    metric = probes.INSTRUCTIONS
    base, rows = (cases.get(probes.scaled(mix, name), {}) for name in (probes.BASE, scale))
    text = cell(metric, rows, SUBJECT)
    if scale == probes.BASE or not all(SUBJECT in r and r[SUBJECT].has(metric.figure)
                                       for r in (base, rows)):
        return text
    return f"{text}&nbsp;({number(metric.cost(rows[SUBJECT]) / metric.cost(base[SUBJECT]))}×)"
