"""Samples from `rmh-bench run`. Every row's samples are spread over the whole of its section.

A machine's speed drifts over seconds. So each round visits every case once, and runs the case's
contenders one after another, in a fresh order and with the same seed.
"""

import math
import random
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .lineup import PREFAULTED
from .results import FAILED, OK, SKIPPED, TIMED_OUT, Row
from .runner import EXIT_SKIPPED, Outcome, Runner, without_paths

GRACE_SECONDS = 3  # past its own time limit, for a process to start, clean up and answer
PREFAULT_SECONDS = 6  # for each thread, before the time limit starts


@dataclass(frozen=True)
class Trial:
    row: Row
    workload: str
    rounds: int
    time_limit: float  # seconds for one sample, with its warm-up
    options: tuple[str, ...] = ()

    def patience(self) -> float:
        """Seconds after which its process is killed."""
        prefault = PREFAULT_SECONDS * self.row.threads if self.workload in PREFAULTED else 0
        return prefault + self.time_limit + GRACE_SECONDS


def schedule(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    """The trials of each round. One with fewer rounds than the most takes evenly spaced ones."""
    most = max((trial.rounds for trial in trials), default=0)
    for number in range(most):
        shuffler = random.Random(number)
        cases: dict[tuple[str, int], list[Trial]] = {}
        for trial in trials:
            if number in ((2 * n + 1) * most // (2 * trial.rounds) for n in range(trial.rounds)):
                cases.setdefault((trial.workload, trial.row.threads), []).append(trial)
        yield [trial for case in cases.values() for trial in shuffler.sample(case, len(case))]


def take(runner: Runner, name: str, trials: Sequence[Trial], seconds: float,
         budget: float = math.inf) -> list[Row]:
    """A row that does not finish a sample is not run again.

    No round starts after `budget` seconds, unless most of the rounds have yet to run.
    """
    rounds = list(schedule(trials))
    deadline = time.monotonic() + budget
    for seed, due in enumerate(rounds, 1):
        if time.monotonic() > deadline and seed > len(rounds) // 2 + 1:
            runner.progress(f"{name}: out of time, so the last rounds are left out")
            break
        runner.progress(f"{name}: round {seed}/{len(rounds)}, {len(due)} samples")
        for trial in due:
            if trial.row.status == OK:
                add_sample(trial.row, runner.run([
                    runner.bench, "run", f"--workload={trial.workload}",
                    f"--contender={trial.row.contender}", f"--threads={trial.row.threads}",
                    f"--seed={seed}", f"--time={seconds}", f"--time-limit={trial.time_limit}",
                    *trial.options], trial.patience()))
    return [trial.row for trial in trials]


def add_sample(row: Row, outcome: Outcome) -> None:
    lines = dict(re.findall(r"^(\w+) (.*)$", outcome.output, re.MULTILINE))
    if outcome.code == EXIT_SKIPPED:
        row.status, row.note = SKIPPED, without_paths(lines.get("skipped", ""))
    elif outcome.code is None or lines.get("timed_out") == "1":
        row.status = TIMED_OUT
    elif outcome.code != 0 or "timed_out" not in lines:
        row.status, row.note = FAILED, without_paths(outcome.errors[-300:])
    else:
        _add_figures(row, {name: float(text) for name, text in lines.items()
                           if name not in ("timed_out", "oversubscribed")})


def _add_figures(row: Row, figures: dict[str, float]) -> None:
    if figures.get("requested_bytes") and "registered_bytes" in figures:
        row.add("registered_per_requested",
                figures["registered_bytes"] / figures["requested_bytes"])
    for name, value in figures.items():
        row.add(name, value)
