"""RESULTS.md and its plots, which depend on the saved results and on nothing else."""

from pathlib import Path

from . import method, overview, sections, targets
from .markdown import escape
from .plots import Plots
from .results import Results, Section

OPENING = ("Should I use this?", "Targets", "Throughput", "Scaling", "Latency", "Memory")
CLOSING = ("Where we lose", "Method")


def write(results: Results, root: Path) -> None:
    """Writes ROOT/RESULTS.md and ROOT/results/*.svg."""
    plots = Plots(root / "results")
    for stale in plots.directory.glob("*.svg"):
        stale.unlink()
    blocks = ["# Results", "`ci/publish` generates this page from "
              "[results/results.json](results/results.json)."]
    if any(section.origin.get("Run") == "quick" for section in results.values()):
        blocks.append("**This is a quick run: it has few rows and short samples.**")
    chapters = _chapters(results, plots)
    for heading in sorted(chapters, key=lambda heading: heading in CLOSING):
        blocks += [f"## {heading}", *(chapters[heading] or ["Not run."])]
    (root / "RESULTS.md").write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8")


def _chapters(results: Results, plots: Plots) -> dict[str, list[str]]:
    modules = sections.find_all()
    judged = [(results[name], metric) for name, module in modules.items() if name in results
              for metric in module.METRICS]
    chapters: dict[str, list[str]] = {heading: [] for heading in (*OPENING, *CLOSING)}
    chapters[OPENING[0]] += overview.answer(judged, plots)
    chapters["Targets"] += targets.render(results)
    chapters["Where we lose"] += overview.losses(judged)
    chapters["Method"] += method.describe(results, {n: m.METRICS for n, m in modules.items()})
    for name, module in modules.items():
        section = results.get(name, Section(not_run="the saved results do not hold it"))
        if section.not_run:
            why = escape(section.not_run)
            parts = {module.HEADING: [f"The {name} section was not run: {why}."]}
        else:
            parts = module.render(section, plots)
        for heading, blocks in parts.items():
            chapters.setdefault(heading, []).extend(blocks)
    return chapters
