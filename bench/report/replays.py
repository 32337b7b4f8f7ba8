"""Runs `rmh-bench replay`, and reads its report as rows."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .judge import SUBJECT
from .results import FAILED, SKIPPED, TIMED_OUT, Row
from .runner import Runner, without_paths

PER_REQUESTED, PER_ROUNDED = "registered_per_requested", "registered_per_rounded"
CRASHED = "its process failed"  # from play_spawn(); replay lists such a contender as skipped


def play(runner: Runner, file: Path, contenders: Sequence[str], options: Sequence[str]) -> Any:
    """None if there is no report."""
    outcome = runner.run([runner.bench, "replay", file, "--json",
                          f"--contenders={','.join(contenders)}", *options], 900)
    try:
        return json.loads(outcome.output)
    except ValueError:
        return None


def read_rows(case: str, report: Any, leader: str = SUBJECT) -> list[Row]:
    """A missing report is a failure of its first contender."""
    if report is None:
        return [Row(case, 1, leader, FAILED, "the replay gave no report")]
    return [read_row(case, entry) for entry in report["contenders"]]


def read_row(case: str, entry: dict[str, Any]) -> Row:
    row = Row(case, 1, entry["name"])
    if "skipped" in entry:
        row.note = without_paths(entry["skipped"])
        row.status = FAILED if row.note.startswith(CRASHED) else SKIPPED
    elif entry.get("timed_out"):
        row.status = TIMED_OUT
    for sample in entry.get("ns_per_operation", []):
        row.add("ns_per_operation", sample)
    if entry.get("registered_bytes") and entry.get("requested_bytes"):
        row.add(PER_REQUESTED, entry["registered_bytes"] / entry["requested_bytes"])
        row.add(PER_ROUNDED, entry["registered_bytes"] / entry["rounded_bytes"])
        for figure in ("registered_bytes", "requested_bytes", "rounded_bytes", "metadata_bytes"):
            row.add(figure, entry.get(figure, 0))
    if entry.get("smallest_cap_bytes"):
        row.add("smallest_cap_bytes", entry["smallest_cap_bytes"])
    return row
