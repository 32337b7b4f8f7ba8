"""Fails unless the library meets the targets for its counts, which no load can change."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from . import callgrind, probes, targets
from .goals import MET
from .results import Row, Section
from .runner import EXIT_SKIPPED, Runner

# A mix with fewer read-modify-writes per operation is served by the cache.
SLOW_PATH_ATOMICS = 0.5

# The most instructions that a cached alloc and free may take, at any size and with either free.
CACHED_PAIR_INSTRUCTIONS = 70

# By how much an uncached pair may miss its target. docs/design.md says what it costs.
UNCACHED_EXCESS = 450


def _less(excess: int, row: Row) -> Row:
    figure = probes.INSTRUCTIONS.figure
    if not row.has(figure):
        return row
    return replace(row, figures={**row.figures, figure: [n - excess for n in row.figures[figure]]})


def faults(section: Section) -> list[str]:
    cached = targets.of_cached_pair(section, CACHED_PAIR_INSTRUCTIONS)
    count, _ = targets.of_uncached(Section([_less(UNCACHED_EXCESS, row) for row in section.rows]))
    _, scaling = targets.of_uncached(section)
    missed = [f"{target.title}: {target.verdict}: must be {target.goal}: "
              + target.reached.replace("\\_", "_")
              for target in (cached, *targets.of_counts(section), count, scaling)
              if target.verdict != MET]
    slow = [probes.scaled(mix, probes.BASE) for mix in probes.MIXES if mix != probes.CACHED_MIX]
    return missed + [f"{row.case}: no longer takes the slow paths; change the mix in bench/probe"
                     for row in section.rows if row.case in slow and row.has(probes.ATOMICS.figure)
                     and probes.ATOMICS.value(row) < SLOW_PATH_ATOMICS]


def growth_faults(rows: list[Row]) -> list[str]:
    counts = {row.case: probes.INSTRUCTIONS.value(row) for row in rows
              if row.has(probes.INSTRUCTIONS.figure)}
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
    found = faults(section) + growth_faults(growing)
    print("\n".join(found) or "Every count is within its limit.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
