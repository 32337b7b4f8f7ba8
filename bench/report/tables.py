"""The chapters of results/tables.md: every row, and how each section was run."""

from . import headlines, losses, method, repeat, sections
from .judge import ALTERNATIVES, SERVER_PEER
from .markdown import escape, number, table
from .plots import Plots
from .results import Results, Section

OPENING = (
    "`ci/publish` generates this page from [results.json](results/results.json). "
    "[RESULTS.md](RESULTS.md) is the short version. A peer's figure is followed by rmaheap's "
    "advantage over it, in bold where rmaheap loses. † marks more threads than cores, and – a row "
    "that does not apply or was not run. [Names](#names) defines the workloads and contenders.")
FIRST = ("Throughput", "Scaling", "Latency", "Memory")


def chapters(results: Results, plots: Plots) -> dict[str, list[str]]:
    modules = sections.find_all()
    found: dict[str, list[str]] = {heading: [] for heading in FIRST}
    for name, module in modules.items():
        section = results.get(name, Section(not_run="the saved results do not hold it"))
        if section.not_run:
            why = escape(section.not_run)
            parts = {module.HEADING: [f"The {name} section was not run: {why}."]}
        else:
            parts = module.render(section, plots)
        for heading, blocks in parts.items():
            found.setdefault(heading, []).extend(blocks)
    found["Throughput"] += _kinds(results)
    metrics = {name: module.METRICS for name, module in modules.items() if name in results}
    return found | {
        "Every loss": losses.render([(results[name], metric)
                                     for name in metrics for metric in metrics[name]]),
        "Repeatability": repeat.render(results),
        "Method": method.describe(results, metrics), "Names": method.names(results)}


def _kinds(results: Results) -> list[str]:
    """RESULTS.md names only the fastest alternative for each kind of server."""
    peers = (*ALTERNATIVES, SERVER_PEER, "tcmalloc")
    cases = {kind.title: headlines.cases_of(kind, results) for kind in headlines.KINDS}
    cases["`small` on 2 threads"] = [rows for key, rows in results.get(
        "suite", Section()).cases().items() if key == ("small", 2)]
    lines = [[title, *(_speed(headlines.contest(rows, [peer])) for peer in peers)]
             for title, rows in cases.items() if rows]
    return ["### Each kind of server, against each peer",
            "Speeds as in the first table of RESULTS.md: above 1×, rmaheap is faster.",
            table(["Speed", *peers], lines)] if lines else []


def _speed(contest: headlines.Contest | None) -> str:
    return f"{number(contest.time.advantage)}×" if contest else "–"
