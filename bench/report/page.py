"""Writes the two pages and their plots, which depend on the saved results and on nothing else."""

import re
from pathlib import Path

from . import front, tables
from .plots import Plots
from .results import Results

QUICK = "**This is a quick run: it has few rows and short samples.**"


def write(results: Results, root: Path) -> None:
    """Writes ROOT/RESULTS.md, ROOT/results/tables.md and ROOT/results/*.svg."""
    plots = Plots(root / "results")
    plots.directory.mkdir(parents=True, exist_ok=True)
    for stale in plots.directory.glob("*.svg"):
        stale.unlink()
    is_quick = any(section.origin.get("Run") == "quick" for section in results.values())
    warning = QUICK if is_quick else ""
    first = _join(["# Results", warning, front.OPENING], front.chapters(results, plots))
    second = _join(["# Full tables", warning, tables.OPENING], tables.chapters(results, plots))
    (root / "RESULTS.md").write_text(first, encoding="utf-8")
    (plots.directory / "tables.md").write_text(_one_level_down(second), encoding="utf-8")


def _join(blocks: list[str], chapters: dict[str, list[str]]) -> str:
    for heading, body in chapters.items():
        blocks = [*blocks, f"## {heading}", *(body if any(body) else ["Not measured."])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _one_level_down(text: str) -> str:
    """Mends relative links. An escaped bracket is text from the file, and no link."""
    return re.sub(r"(?<!\\)\]\((?!https:|#)", "](../", text).replace("](../results/", "](")
