"""Fails unless the library's counts, which no load can change, are within their limits."""

import argparse
import math
import sys
from pathlib import Path
from statistics import mean

from . import callgrind, probes
from .judge import Metric
from .probes import ATOMICS, BASE, INSTRUCTIONS, scaled
from .results import Row
from .runner import EXIT_SKIPPED, Runner

BANDS = list(probes.BANDS)
UNCACHED = [*BANDS, *(scaled(mix, BASE) for mix in probes.UNCACHED_MIXES)]
SLOW = [scaled(mix, BASE) for mix in probes.MIXES if mix != probes.CACHED_MIX]
REFUSALS = [scaled(name, BASE) for name in (probes.NEAR_REFUSAL, probes.FAR_REFUSAL)]

# The most that each case may count per operation. Those for instructions are about a tenth above
# what the library takes.
LIMITS = [
    (list(probes.PAIRS), INSTRUCTIONS, 70),
    (UNCACHED[:2], INSTRUCTIONS, 1050),  # these sizes use slabs
    (UNCACHED[2:], INSTRUCTIONS, 880),
    (REFUSALS, INSTRUCTIONS, 510),
    (REFUSALS, ATOMICS, 0),
    ([probes.CHURN], ATOMICS, 0.0099),
    ([probes.HANDOFF], ATOMICS, 0.099)]
MEAN_UNCACHED_ATOMICS = 5.0
SLOW_PATH_ATOMICS = 0.5  # A mix with fewer is served by the cache.

# A case, a smaller one, and how many times that one's instructions it may take.
RATIOS = [
    *((large, small, 1.3) for small, large in zip(BANDS, BANDS[probes.BANDS_PER_TENFOLD:])),
    *((scaled(mix, scale), scaled(mix, BASE), 1.3)
      for mix in probes.MIXES for scale in probes.TENFOLD),
    *((scaled(name, f"{times}×"), scaled(name, BASE), limit)
      for name, (_, _, times, limit) in probes.GROWING.items())]


def faults(rows: list[Row]) -> list[str]:
    def count(metric: Metric, case: str) -> float:
        """NaN if there is none, which is within no limit."""
        return next((metric.value(row) for row in rows
                     if row.case == case and row.has(metric.figure)), math.nan)

    found = [f"{case}: {metric.title}: must be at most {limit:g}"
             for cases, metric, limit in LIMITS for case in cases
             if not count(metric, case) <= limit]
    found += [f"{large}: must take at most {limit:g}× the instructions of {small}"
              for large, small, limit in RATIOS
              if not count(INSTRUCTIONS, large) <= limit * count(INSTRUCTIONS, small)]
    found += [f"{case}: no longer takes the slow paths; change the mix in bench/probe"
              for case in SLOW if count(ATOMICS, case) < SLOW_PATH_ATOMICS]
    average = mean(count(ATOMICS, case) for case in UNCACHED)
    if average > MEAN_UNCACHED_ATOMICS:
        found.append(f"an uncached pair has {average:.2f} read-modify-writes on average: "
                     f"must be at most {MEAN_UNCACHED_ATOMICS:g}")
    return found


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="report.guard", description=__doc__)
    parser.add_argument("build", type=Path, help="a Release build tree with rmh-probe")
    runner = Runner(parser.parse_args(arguments).build.resolve(), None, False)
    if not callgrind.is_installed():
        print("skipped: valgrind is not installed")
        return EXIT_SKIPPED
    if not runner.probe.is_file():
        parser.error(f"there is no {runner.probe}; build the target rmh-probe")
    rows = probes.count(runner, probes.CASES | probes.GROWING_CASES)
    print(f"{'Per operation':<45}{'Instructions':>14}{'Read-modify-writes':>20}")
    for row in rows:
        instructions, atomics = (f"{metric.value(row):g}" if row.has(metric.figure) else "-"
                                 for metric in (INSTRUCTIONS, ATOMICS))
        print(f"{row.case:<45}{instructions:>14}{atomics:>20}  {row.note}".rstrip())
    found = faults(rows)
    print("\n".join(found) or "Every count is within its limit.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
