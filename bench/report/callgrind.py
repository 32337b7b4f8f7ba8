"""Runs a program under callgrind, and reads what it counted."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .runner import Outcome, Runner

INSTRUCTIONS, READ_MODIFY_WRITES = "Ir", "Ge"


def is_installed() -> bool:
    return shutil.which("valgrind") is not None


def run(runner: Runner, functions: str, command: Sequence[str | Path],
        limit: float) -> tuple[Outcome, dict[str, str]]:
    """Counts inside the functions that match a pattern. The profiles are by process id."""
    with tempfile.TemporaryDirectory() as directory:
        outcome = runner.run([
            "valgrind", "--quiet", "--tool=callgrind", "--collect-bus=yes", "--fair-sched=yes",
            "--trace-children=yes", "--compress-strings=no", f"--toggle-collect={functions}",
            f"--callgrind-out-file={directory}/%p", *command], limit)
        return outcome, {path.name: path.read_text(errors="replace")
                         for path in Path(directory).iterdir()}


def read_totals(profile: str) -> dict[str, int]:
    totals = re.search(r"^totals: (.*)", profile, re.MULTILINE)
    return _by_event(profile, totals[1]) if totals else {}


def read_outside(profile: str, program: str) -> dict[str, int]:
    """What was counted in the libraries, and not in the program of that name."""
    counts: Counter[str] = Counter()
    outside, previous = False, ""
    for line in profile.splitlines():
        if line.startswith("ob="):
            outside = Path(line.removeprefix("ob=")).name != program
        # The line after a call repeats what the callee has counted for itself.
        elif outside and re.match(r"[\d+*-]", line) and not previous.startswith("calls="):
            counts.update(_by_event(profile, line.partition(" ")[2]))
        previous = line
    return dict(counts)


def _by_event(profile: str, counts: str) -> dict[str, int]:
    """Callgrind leaves out the zeros that end a line."""
    events = re.search(r"^events: (.*)", profile, re.MULTILINE)
    return dict(zip(events[1].split(), map(int, counts.split()))) if events else {}
