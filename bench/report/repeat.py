"""How far the headline ratios moved in a second run, which is kept as a section of its own."""

import math
from dataclasses import dataclass

from . import headlines
from .judge import SUBJECT
from .markdown import escape, number, table
from .results import Results, Row, Section

NAME = "repeat"
STEADY = 0.1  # a ratio that moves by no more than this has repeated


@dataclass(frozen=True)
class Move:
    name: str
    first: float
    second: float

    @property
    def share(self) -> float:
        """The larger over the smaller, less 1."""
        return max(self.first, self.second) / min(self.first, self.second) - 1


def record(first: Results, second: Results) -> Section:
    section = Section(origin=next((run.origin for run in second.values()), {}))
    again = headlines.ratios(second)
    for name, ratio in headlines.ratios(first).items():
        if name in again:
            row = Row(name, 1, SUBJECT)
            row.add("first", ratio)
            row.add("second", again[name])
            section.rows.append(row)
    return section


def moves(results: Results) -> list[Move]:
    """Largest first. A ratio that has been measured anew since the second run is left out."""
    now = headlines.ratios(results)
    found = [Move(row.case, row.figures["first"][0], row.figures["second"][0])
             for row in results.get(NAME, Section()).rows if row.has("first") and row.has("second")]
    return sorted((move for move in found if move.first and move.second
                   and math.isclose(move.first, now.get(move.name, 0), rel_tol=1e-3)),
                  key=lambda move: -move.share)


def summary(results: Results) -> str:
    found = moves(results)
    if not found:
        return "No second run has been compared with this one (`ci/publish --repeat`)."
    steady = sum(move.share <= STEADY for move in found)
    worst = found[0]
    return (f"In a second run, {steady} of the {len(found)} headline ratios came within "
            f"{STEADY:.0%} of the first. The median move was {found[len(found) // 2].share:.1%}, "
            f"and the largest {worst.share:.0%} ({escape(worst.name)}, from "
            f"{number(worst.first)}× to {number(worst.second)}×).")


def render(results: Results) -> list[str]:
    lines = [[escape(move.name), f"{number(move.first)}×", f"{number(move.second)}×",
              f"{move.share:.1%}"] for move in moves(results)]
    return [summary(results), table(["rmaheap's advantage", "First run", "Second run", "Moved"],
                                    lines) if lines else ""]
