"""What an alloc and a free cost from Python and from Rust, by the bindings' own benchmarks."""

import json
import re
import shutil
import sys
from pathlib import Path

from ..judge import SUBJECT, Metric
from ..markdown import escape, figure, table
from ..plots import Plots
from ..results import FAILED, SKIPPED, Row, Section
from ..runner import Runner

ORDER = 45
HEADING = "From Python and Rust"
TIME = Metric("ns_per_operation", "Time per operation, ns")
METRICS = ()

SOURCE = Path(__file__).resolve().parents[3]
PYTHON_CASES = {"pair": "Python, one block of 4 KiB",
                "churn": "Python, 1,000 live blocks of 64 B to 64 KiB"}


def collect(runner: Runner) -> Section:
    return Section([*_python(runner), *_rust(runner)])


def _pair(case: str, ours: float, peer: str, theirs: float) -> list[Row]:
    return [Row(case, 1, name, figures={TIME.figure: [time]})
            for name, time in ((SUBJECT, ours), (peer, theirs))]


def _python(runner: Runner) -> list[Row]:
    package = runner.build / "bindings/python"
    if not (package / "rmaheap/_core.abi3.so").exists():
        return [Row("Python", 1, SUBJECT, SKIPPED,
                    "Python's headers or build tools were not installed at build time")]
    runner.progress("bindings: Python")
    outcome = runner.run(["env", f"PYTHONPATH={package}", sys.executable, "-B",
                          SOURCE / "bindings/python/bench/pairs.py",
                          *["--pairs=2000"] * runner.quick], 60)
    if outcome.code != 0:
        return [Row("Python", 1, SUBJECT, FAILED, "pairs.py did not finish")]
    times = json.loads(outcome.output)["ns_per_pair"]
    return [row for name, case in PYTHON_CASES.items() for row in _pair(
        case, times[name][SUBJECT], "A sorted free list in Python", times[name]["free_list"])]


def _rust(runner: Runner) -> list[Row]:
    """The benchmark fails if Rust is over its own limit. Its figures are published even then."""
    if not shutil.which("cargo"):
        return [Row("Rust", 1, SUBJECT, SKIPPED, "cargo is not installed")]
    runner.progress("bindings: Rust")
    output = runner.run([SOURCE / "ci/rust", "--bench"], 120).output
    return [row for size, in_c, in_rust in re.findall(r"(\d+) B: C (\S+) ns, Rust (\S+) ns", output)
            for row in _pair(f"Rust, one block of {int(size):,} B", float(in_rust),
                             "rmaheap from C", float(in_c))
            ] or [Row("Rust", 1, SUBJECT, FAILED, "ci/rust --bench gave no figures")]


def summary(section: Section) -> list[str]:
    lines = []
    for (case, _), rows in section.cases().items():
        ours = rows.get(SUBJECT)
        peer = next((row for row in rows.values() if row is not ours), None)
        why = f": {escape(ours.note)}" if ours and ours.note else ""
        lines.append([escape(case), escape(peer.contender) if peer else "–",
                      figure(TIME, ours) + why, figure(TIME, peer)])
    return ["Nanoseconds for an alloc and a free, on one thread and without UCX. Python's figures "
            "are medians, and Rust's and C's are the best of many rounds.",
            table(["Binding and blocks", "Compared with", "The binding", "The other"], lines, 2)
            ] if lines else []


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: summary(section)}
