"""Markdown. Text from a results file passes through escape(), so it stays text."""

import re
from collections.abc import Iterable, Sequence

from .judge import IDLE, MALLOCS, SUBJECT, Metric, Verdict, in_order, judge
from .results import OK, Row, Section


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.)", r"\\\1", printable(text))


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.9f}".rstrip("0").rstrip(".")


def times(verdict: Verdict) -> str:
    if verdict.tied:
        return "tie"
    return f"**{number(verdict.ratio)}×**" if verdict.lost else f"{number(verdict.ratio)}×"


def table(header: Sequence[str], lines: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = [":--" if column < text_columns else "--:" for column in range(len(header))]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, rule, *lines))


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""


def case_name(section: Section, case: str, threads: int) -> str:
    """Plain text. A dagger marks more threads than cores."""
    dagger = "†" if section.is_crowded(threads) else ""
    return case if threads == 1 else f"{case}, {threads} threads{dagger}"


def figure(metric: Metric, row: Row | None) -> str:
    """The median, or why there is none."""
    if row is None or not row.has(metric.figure):
        return "–" if row is None or row.status == OK else row.status
    return number(metric.value(row) / metric.unit)


def cell(metric: Metric, rows: dict[str, Row], contender: str) -> str:
    """The median, with its spread for the subject and with the verdict for a peer."""
    row, subject = rows.get(contender), rows.get(SUBJECT)
    value = figure(metric, row)
    if row is None or not row.has(metric.figure):
        return value
    if contender == SUBJECT and metric.spread(row) >= 0.005:
        return f"{value}&nbsp;±{metric.spread(row):.0%}"
    if not metric.judged or contender in (SUBJECT, IDLE):
        return value
    if subject is None or not subject.has(metric.figure):
        return value
    verdict = judge(metric, subject, row)
    if not verdict.tied and min(metric.value(row), metric.value(subject)) < metric.resolution:
        return f"{value}&nbsp;({'won' if verdict.won else '**lost**'})"
    return f"{value}&nbsp;({times(verdict)})"


def subject_table(corner: str, columns: Sequence[Metric], cases: dict[str, dict[str, Row]]) -> str:
    """Cases by figures, for the subject alone."""
    return table([corner, *(metric.title for metric in columns)],
                 [[escape(case), *(cell(metric, rows, SUBJECT) for metric in columns)]
                  for case, rows in cases.items()])


def grid(section: Section, metric: Metric, plain: bool | None = None) -> str:
    """Cases by contenders. `plain` keeps only the peers that register nothing, or only the rest."""
    cases = metric.select(section)
    measured = {row.contender for row in section.rows if metric.figure in row.figures}
    names = [name for name in in_order(name for rows in cases.values() for name in rows)
             if name == SUBJECT or plain in (None, name in (*MALLOCS, IDLE))]
    if plain is None:
        names = [name for name in names if name in measured or name not in (*MALLOCS, IDLE)]
    lines = [[escape(case_name(section, *key)), *(cell(metric, rows, name) for name in names)]
             for key, rows in cases.items() if any(name in rows for name in names[1:] or names)]
    return table([metric.title, *map(escape, names)], lines) if lines else ""
