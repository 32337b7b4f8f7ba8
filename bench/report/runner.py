"""Runs the benchmark programs: on loopback, with default settings, a time limit and progress."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from .origin import cores

HEARTBEAT_SECONDS = 15
EXIT_SKIPPED = 77

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    code: int | None  # None if the time ran out
    output: str
    errors: str


@dataclass(frozen=True)
class Runner:
    build: Path
    data: Path | None
    quick: bool
    started: float = field(default_factory=time.monotonic)

    @property
    def bench(self) -> Path:
        return self.build / "bench" / "rmh-bench"

    @property
    def probe(self) -> Path:
        return self.build / "bench" / "rmh-probe"

    def progress(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
        print(f"[{minutes}:{seconds:02}] {text}", flush=True)

    def run(self, command: Sequence[str | Path], limit: float = 120) -> Outcome:
        """Shows its last words if the command fails. Nothing that it started outlives it."""
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(("RMH_", "BENCHMARK_"))} | {"UCX_NET_DEVICES": "lo"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              stdin=subprocess.DEVNULL, text=True, errors="replace",
                              env=environment, start_new_session=True) as process:
            try:
                outcome = self._wait(process, time.monotonic() + limit)
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if outcome.code not in (0, EXIT_SKIPPED):
            said = (outcome.errors or outcome.output)[-2000:]
            self.progress(f"failed: {' '.join(map(str, command))}\n{said}")
        return outcome

    def _wait(self, process: "subprocess.Popen[str]", deadline: float) -> Outcome:
        while (left := deadline - time.monotonic()) > 0:
            try:
                output, errors = process.communicate(timeout=min(left, HEARTBEAT_SECONDS))
                return Outcome(process.returncode, output, errors)
            except subprocess.TimeoutExpired:
                self.progress("  still running")
        return Outcome(None, "", "out of time")


def in_parallel(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """On every core, so only for figures that the load cannot change. The order is kept."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def without_paths(text: str) -> str:
    """A program's message, fit to publish: each absolute path is cut to its last part."""
    return re.sub(r"(?<![\w.])(?:/[^\s/]+)*/(?=[^\s/])", "", text).strip()
