"""The arithmetic of targets. Figures are held against the goal, with no allowance for noise."""

import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .judge import IDLE
from .markdown import escape, number

AT_LEAST, AT_MOST, UNDER = "at least", "at most", "under"
MET, MISSED, NOT_MEASURED = "met", "missed", "not measured"


@dataclass(frozen=True)
class Goal:
    relation: str
    bound: float
    suffix: str = ""
    unit: float = 1  # figures are shown as multiples of this

    def __str__(self) -> str:
        return f"{self.relation} {self.show(self.bound)}"

    def holds(self, value: float | None) -> bool:
        test = {AT_LEAST: operator.ge, AT_MOST: operator.le, UNDER: operator.lt}[self.relation]
        return value is not None and bool(test(value, self.bound))

    def show(self, value: float) -> str:
        """With more digits where three would make a miss look like the goal."""
        text = number(value / self.unit)
        if not self.holds(value) and value != self.bound and text == number(self.bound / self.unit):
            text = f"{value / self.unit:.6g}"
        return text + self.suffix


@dataclass(frozen=True)
class Reading:
    """One row's figure."""

    name: str
    value: float | None  # None if rmaheap did not finish
    ceiling: float | None = None  # the same figure for the contender that does nothing
    compared: bool = True  # False if rmaheap finished and none of its peers did


@dataclass(frozen=True)
class Target:
    """One line of the table, in Markdown."""

    title: str
    goal: Goal
    verdict: str = NOT_MEASURED
    reached: str = "–"
    ceiling: str = ""


def each(title: str, goal: Goal, readings: Sequence[Reading]) -> Target:
    """Every row must meet the goal."""
    rows = [reading for reading in readings if reading.compared]
    if not rows:
        return Target(title, goal)
    sign = 1 if goal.relation == AT_LEAST else -1
    worst = min(rows, key=lambda row: (row.value is not None, sign * (row.value or 0)))
    met = sum(goal.holds(row.value) for row in rows)
    figure = "did not finish" if worst.value is None else goal.show(worst.value)
    reached = (f"{met} of {_rows(len(rows))}; worst {figure} ({escape(worst.name)})"
               + _uncompared(readings))
    if met == len(rows):
        return Target(title, goal, MET, reached)
    ceilings = [row.ceiling for row in rows if row.ceiling is not None]
    notes = [] if worst.ceiling is None else [f"{goal.show(worst.ceiling)} on that row"]
    if ceilings:
        notes.append(f"meets {sum(map(goal.holds, ceilings))} of {_rows(len(ceilings))}")
    return Target(title, goal, MISSED, reached, "; ".join(notes))


def mean(title: str, goal: Goal, readings: Sequence[Reading]) -> Target:
    """The geometric mean must meet the goal, and rmaheap must have finished every row."""
    rows = [reading for reading in readings if reading.compared]
    if not rows:
        return Target(title, goal)
    values = [row.value for row in rows if row.value is not None]
    if len(values) < len(rows):
        return Target(title, goal, MISSED, f"did not finish {_rows(len(rows) - len(values))}")
    value = statistics.geometric_mean(values)
    reached = f"{goal.show(value)} over {_rows(len(rows))}{_uncompared(readings)}"
    if goal.holds(value):
        return Target(title, goal, MET, reached)
    return Target(title, goal, MISSED, reached, _mean_ceiling(goal, rows))


def _mean_ceiling(goal: Goal, rows: list[Reading]) -> str:
    both = [(row.ceiling, row.value) for row in rows if row.ceiling and row.value]
    if not both:
        return ""
    ceiling, ours = (goal.show(statistics.geometric_mean(values)) for values in zip(*both))
    if len(both) == len(rows):
        return ceiling
    return f"{ceiling} over the {_rows(len(both))} that `{IDLE}` runs, where rmaheap has {ours}"


def _rows(count: int) -> str:
    return f"{count} row{'' if count == 1 else 's'}"


def _uncompared(readings: Sequence[Reading]) -> str:
    count = sum(not reading.compared for reading in readings)
    return f"; no peer finished {count} more" if count else ""
