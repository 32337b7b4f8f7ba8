"""The method in full: what a reader needs to trust the figures, or to doubt them."""

import statistics

from .judge import LEAST_NOISE, SERVER_PEER, Metric
from .markdown import case_name, escape, folded, table
from .results import OK, Results, Section

PER_RUN = ("Commit", "Date", "Run")
PRINCIPLES = f"""\
- **Samples.** Each has a process of its own, and the contenders of a case are interleaved. A figure
  is the median of its samples, and ± is half their interquartile range. Rows that decide no
  headline get fewer samples, and slow contenders run on fewer rows.
- **Ties.** Two figures tie unless the larger exceeds the smaller by more than {LEAST_NOISE:.0%} and
  by more than their relative interquartile ranges added together. A lopsided range counts for at
  most twice the part that faces the other figure.
- **Unfinished rows** are shown as timed out, skipped or failed, and enter no ratio or mean.
- **Models.** The five earlier designs and `{SERVER_PEER}` are written here from their
  descriptions, on the same memory as rmaheap. They show what a design costs. They are not
  measurements of the projects that inspired them, and they lack those projects' other features.
- **Stand-ins.** Memory is registered through real UCX, but with no RDMA device, so no adapter pins
  or maps it. That makes registration cheap, which flatters contenders that register often. A slow
  registration is imitated by a delay.

[docs/benchmarks.md](docs/benchmarks.md) shows how to reproduce all of this."""


def describe(results: Results, metrics: dict[str, tuple[Metric, ...]]) -> list[str]:
    ran = {name: section for name, section in results.items() if not section.not_run}
    runs = [[escape(name), *(escape(section.origin.get(key, "")) for key in PER_RUN),
             escape("; ".join(f"{key}: {value}" for key, value in section.settings.items())),
             _spread(section, metrics.get(name, ()))] for name, section in ran.items()]
    unfinished = [line for name, section in ran.items() for line in _unfinished(name, section)]
    return [
        PRINCIPLES, table(["Section", *PER_RUN, "Settings", "Spread: median, worst"], runs, 5),
        *_machines(ran),
        folded("Rows that did not finish", table(["Section", "Contender", "Why", "Rows"],
                                                 unfinished, 4)) if unfinished else ""]


def names(results: Results) -> list[str]:
    lines = [[escape(name), escape(meaning)] for section in results.values()
             for name, meaning in section.glossary.items()]
    return [table(["Name", "Meaning"], lines, 2)] if lines else []


def _spread(section: Section, metrics: tuple[Metric, ...]) -> str:
    spreads = [metric.spread(row) for metric in metrics if not metric.portable
               for rows in metric.select(section).values() for row in rows.values()
               if row.has(metric.figure)]
    return f"±{statistics.median(spreads):.0%}, ±{max(spreads):.0%}" if spreads else "–"


def _machines(results: Results) -> list[str]:
    """One table for each machine, since a section may have been rerun on another."""
    machines: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for name, section in results.items():
        facts = tuple(fact for fact in section.origin.items() if fact[0] not in PER_RUN)
        machines.setdefault(facts, []).append(name)
    return [table(["Machine", escape("for " + ", ".join(names))],
                  [[escape(key), escape(value)] for key, value in facts], 2)
            for facts, names in machines.items()]


def _unfinished(name: str, section: Section) -> list[list[str]]:
    causes: dict[tuple[str, str], list[str]] = {}
    for row in section.rows:
        if row.status != OK:
            cause = f"{row.status}: {row.note}" if row.note else row.status
            causes.setdefault((row.contender, cause), []).append(
                case_name(section, row.case, row.threads))
    return [[escape(text) for text in (name, *key, "; ".join(cases))]
            for key, cases in causes.items()]
