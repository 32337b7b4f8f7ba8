"""Instructions and atomic read-modify-writes per operation, counted by callgrind."""

import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..judge import BASELINE, IDLE, MODELS, SUBJECT, Metric
from ..markdown import grid
from ..origin import cores
from ..plots import Plots
from ..results import FAILED, SKIPPED, TIMED_OUT, Row, Section
from ..runner import Runner

ORDER = 20
HEADING = "Scaling"
ATOMICS = Metric("read_modify_writes", "Read-modify-writes per operation", portable=True,
                 resolution=0.001)
INSTRUCTIONS = Metric("instructions", "Instructions per operation", portable=True)
METRICS = (ATOMICS, INSTRUCTIONS)

CASES = (("pair", 1), ("small", 1), ("medium", 1), ("handoff-small", 2))
CONTENDERS = (SUBJECT, BASELINE, *MODELS, "mimalloc", "tcmalloc", IDLE)
OPERATIONS = 20000


def collect(runner: Runner) -> Section:
    if shutil.which("valgrind") is None:
        return Section(not_run="valgrind is not installed")
    cases, contenders = (CASES[1:2], CONTENDERS[:2]) if runner.quick else (CASES, CONTENDERS)
    rows = [Row(case, threads, name) for case, threads in cases for name in contenders]
    pool = ThreadPoolExecutor(cores())  # Counts do not depend on the load.
    try:
        for index, row in enumerate(pool.map(lambda row: _count(runner, row), rows), 1):
            runner.progress(f"counts {index}/{len(rows)}: {row.case}, {row.contender}")
    finally:
        pool.shutdown(cancel_futures=True)
    return Section(rows, {"operations": str(OPERATIONS), "repetitions": "1"})


def _count(runner: Runner, row: Row) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        profile = Path(directory) / "profile"
        outcome = runner.run([
            "valgrind", "--quiet", "--tool=callgrind", "--collect-bus=yes", "--fair-sched=yes",
            "--trace-children=yes", "--toggle-collect=timed_round*",
            f"--callgrind-out-file={profile}", runner.bench, "run", f"--workload={row.case}",
            f"--contender={row.contender}", f"--threads={row.threads}",
            f"--operations={OPERATIONS}"], 30)
        totals = read_totals(profile.read_text(errors="replace")) if profile.exists() else {}
    if outcome.code is None or re.search("^timed_out 1", outcome.output, re.MULTILINE):
        row.status = TIMED_OUT
    elif outcome.code != 0 or not totals.get("Ir"):
        row.status = SKIPPED if outcome.code == 77 else FAILED
    else:
        row.add(ATOMICS.figure, totals.get("Ge", 0) / OPERATIONS)
        if row.threads == 1:  # With more, the count is mostly of waiting.
            row.add(INSTRUCTIONS.figure, totals["Ir"] / OPERATIONS)
    return row


def read_totals(profile: str) -> dict[str, int]:
    """Callgrind leaves out the zeros that end a line."""
    events = re.search(r"^events: (.*)", profile, re.MULTILINE)
    totals = re.search(r"^totals: (.*)", profile, re.MULTILINE)
    if events is None or totals is None:
        return {}
    return dict(zip(events[1].split(), map(int, totals[1].split())))


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "### Counted by callgrind",
        "A few cores cannot show scaling, so atomic read-modify-writes stand in for it: they are "
        "where threads can contend. The count does not say whether a cache line is really shared, "
        f"and callgrind runs threads in turn. Instructions include the harness's (`{IDLE}`) and "
        "leave out the kernel's.", grid(section, ATOMICS), grid(section, INSTRUCTIONS)]}
