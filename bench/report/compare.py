"""ci/compare: finds regressions. Times are judged against a peer from the same run."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import migration, sections
from .judge import IDLE, SUBJECT, Metric, Verdict, in_order, judge
from .markdown import case_name, number, printable
from .results import OK, ReportError, Results, Row, Section, load

REGRESSED, IMPROVED, UNCHANGED, NOT_COMPARED = "regressed", "improved", "unchanged", "not compared"


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str


def compare(old: Results, new: Results, tolerance: float) -> Iterator[Finding]:
    redefined = _redefined(old, new)
    for name, module in sections.find_all().items():
        before, after = old.get(name, Section()), new.get(name, Section())
        if before.rows and after.rows and before.origin.get("Run") != after.origin.get("Run"):
            yield Finding(NOT_COMPARED, f"{name}: a quick run does other work than a full one")
            continue
        cases = after.cases()
        across = len({run.settings.get(migration.MEASURED_IN) for run in (before, after)}) > 1
        for metric in module.METRICS:
            for key, rows in metric.select(before).items():
                now = cases.get(key) or _lost_report(cases, key[0])
                kind, text = _compare_case(metric, rows, now, redefined, tolerance)
                finishes = SUBJECT in now and now[SUBJECT].status == OK
                if across and finishes and migration.is_redefined(name, metric.figure, key[0]):
                    kind, text = NOT_COMPARED, "format 1 timed other work"
                yield Finding(kind, f"{name}: {case_name(before, *key)}: {metric.title}: {text}")


def _redefined(old: Results, new: Results) -> set[str]:
    """The names that the two runs explain differently. Such a peer is no fixed yardstick."""
    before, after = ({name: meaning for section in results.values()
                      for name, meaning in section.glossary.items()} for results in (old, new))
    return {name for name in before if after.get(name, before[name]) != before[name]}


def _lost_report(cases: dict[tuple[str, int], dict[str, Row]], case: str) -> dict[str, Row]:
    """A case whose whole run failed is saved as one row, which stands for every thread count."""
    rows = cases.get((case, 1), {})
    return rows if list(rows) == [SUBJECT] and rows[SUBJECT].status != OK else {}


def _compare_case(metric: Metric, old: dict[str, Row], new: dict[str, Row],
                  redefined: set[str], tolerance: float) -> tuple[str, str]:
    if SUBJECT not in old or not old[SUBJECT].has(metric.figure):
        return NOT_COMPARED, "no old figure"
    if SUBJECT in new and new[SUBJECT].status != OK:
        return REGRESSED, f"now {new[SUBJECT].status}"
    if SUBJECT not in new or not new[SUBJECT].has(metric.figure):
        return NOT_COMPARED, "no new figure"
    if metric.portable:
        change = judge(metric, new[SUBJECT], old[SUBJECT])
        text = " to ".join(number(metric.value(r[SUBJECT]) / metric.unit) for r in (old, new))
    else:
        peers = [name for name in in_order(old) if name not in (SUBJECT, IDLE, *redefined)
                 and name in new and old[name].has(metric.figure) and new[name].has(metric.figure)]
        if not peers:
            return NOT_COMPARED, "no peer finished in both runs"
        was, now = (judge(metric, rows[SUBJECT], rows[peers[0]]) for rows in (old, new))
        change = Verdict(now.ratio / was.ratio, (was.noise**2 + now.noise**2) ** 0.5)
        text = f"advantage over {peers[0]} {number(was.ratio)} to {number(now.ratio)}"
    change = Verdict(change.ratio, max(change.noise, tolerance))
    return REGRESSED if change.lost else IMPROVED if change.won else UNCHANGED, text


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="ci/compare", description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--tolerance", type=float, default=10, metavar="PERCENT")
    options = parser.parse_args(arguments)
    if not 0 <= options.tolerance <= 1000:
        parser.error("--tolerance takes a percentage from 0 to 1000")
    try:
        findings = list(compare(load(options.old), load(options.new), options.tolerance / 100))
    except ReportError as error:
        print(f"compare: {error}", file=sys.stderr)
        return 2
    for finding in findings:
        if finding.kind != UNCHANGED:
            print(printable(f"{finding.kind}: {finding.text:.500}"), flush=True)
    kinds = [finding.kind for finding in findings]
    print(", ".join(f"{kinds.count(kind)} {kind}"
                    for kind in (REGRESSED, IMPROVED, UNCHANGED, NOT_COMPARED)), flush=True)
    if set(kinds) <= {NOT_COMPARED}:
        print("compare: the files have no figure in common", file=sys.stderr)
        return 2
    return 1 if REGRESSED in kinds else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
