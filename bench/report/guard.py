"""Fails unless the library meets the targets for its counts, which no load can change."""

import argparse
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import mean

from . import callgrind, probes, targets
from .goals import MET
from .judge import Metric
from .results import Row, Section
from .runner import EXIT_SKIPPED, Runner

# A mix with fewer read-modify-writes per operation is served by the cache.
SLOW_PATH_ATOMICS = 0.5

# The most instructions that a cached alloc and free may take, at any size and with either free.
CACHED_PAIR_INSTRUCTIONS = 70

# These limits are about a tenth above what the library takes. The first two bands use slabs.
SLAB_PAIR_INSTRUCTIONS = 1050
PAGES_PAIR_INSTRUCTIONS = 880
UNCACHED_PAIR_ATOMICS = 5.0  # on average over the cases
REFUSAL_INSTRUCTIONS = 510
REFUSAL_ATOMICS = 0

SLAB_BANDS = list(probes.BANDS)[:2]
UNCACHED_LIMITS = {
    case: SLAB_PAIR_INSTRUCTIONS if case in SLAB_BANDS else PAGES_PAIR_INSTRUCTIONS
    for case in (*probes.BANDS,
                 *(probes.scaled(mix, probes.BASE) for mix in probes.UNCACHED_MIXES))}
REFUSALS = [probes.scaled(name, probes.BASE) for name in (probes.NEAR_REFUSAL, probes.FAR_REFUSAL)]


def _counts(rows: list[Row], metric: Metric) -> dict[str, float]:
    return {row.case: metric.value(row) for row in rows if row.has(metric.figure)}


def _past(rows: list[Row], metric: Metric, limits: Mapping[str, float]) -> list[str]:
    """A case that has no count is past its limit."""
    counts = _counts(rows, metric)
    return [f"{case}: {metric.title}: must be at most {limit:g}"
            for case, limit in limits.items() if counts.get(case, math.inf) > limit]


def _uncached_faults(rows: list[Row]) -> list[str]:
    found = _past(rows, probes.INSTRUCTIONS, UNCACHED_LIMITS)
    counts = _counts(rows, probes.ATOMICS)
    average = mean(counts.get(case, 0) for case in UNCACHED_LIMITS)
    if average > UNCACHED_PAIR_ATOMICS:
        found.append(f"an uncached pair has {average:.2f} read-modify-writes on average: "
                     f"must be at most {UNCACHED_PAIR_ATOMICS:g}")
    return found


def refusal_faults(rows: list[Row]) -> list[str]:
    return (_past(rows, probes.INSTRUCTIONS, dict.fromkeys(REFUSALS, REFUSAL_INSTRUCTIONS))
            + _past(rows, probes.ATOMICS, dict.fromkeys(REFUSALS, REFUSAL_ATOMICS)))


def faults(section: Section) -> list[str]:
    cached = targets.of_cached_pair(section, CACHED_PAIR_INSTRUCTIONS)
    _, scaling = targets.of_uncached(section)
    missed = [f"{target.title}: {target.verdict}: must be {target.goal}: "
              + target.reached.replace("\\_", "_")
              for target in (cached, *targets.of_counts(section), scaling)
              if target.verdict != MET]
    missed += _uncached_faults(section.rows)
    slow = [probes.scaled(mix, probes.BASE) for mix in probes.MIXES if mix != probes.CACHED_MIX]
    return missed + [f"{row.case}: no longer takes the slow paths; change the mix in bench/probe"
                     for row in section.rows if row.case in slow and row.has(probes.ATOMICS.figure)
                     and probes.ATOMICS.value(row) < SLOW_PATH_ATOMICS]


def growth_faults(rows: list[Row]) -> list[str]:
    counts = _counts(rows, probes.INSTRUCTIONS)
    found = []
    for name, (_, _, times, limit) in probes.GROWING.items():
        few, many = (counts.get(probes.scaled(name, scale)) for scale in (probes.BASE, f"{times}×"))
        if few is None or many is None or many > limit * few:
            found.append(f"{name}: {times} times as many must cost at most {limit:g}× each")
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
    section = Section(probes.count(runner, probes.CASES))
    growing = probes.count(runner, probes.GROWING_CASES)
    print(f"{'Per operation':<45}{'Instructions':>14}{'Read-modify-writes':>20}")
    for row in section.rows + growing:
        instructions, atomics = (f"{metric.value(row):g}" if row.has(metric.figure) else "-"
                                 for metric in (probes.INSTRUCTIONS, probes.ATOMICS))
        print(f"{row.case:<45}{instructions:>14}{atomics:>20}  {row.note}".rstrip())
    found = faults(section) + refusal_faults(growing) + growth_faults(growing)
    print("\n".join(found) or "Every count is within its limit.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
