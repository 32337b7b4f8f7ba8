"""Public size histograms and lifetime traces, replayed by `rmh-bench replay`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..judge import SUBJECT, Metric
from ..markdown import escape, folded, grid, table
from ..plots import Plots
from ..results import FAILED, SKIPPED, TIMED_OUT, ReportError, Row, Section
from ..runner import Runner, without_paths

ORDER = 30
HEADING = "Memory"
TIME = Metric("ns_per_operation", "Time per operation on public data, ns", headline=True)
OVERHEAD = Metric("registered_per_requested", "Registered over requested on public data",
                  headline=True, portable=True)
CAP = Metric("smallest_cap_bytes", "Smallest cap that completes, MiB", portable=True, unit=2**20)
METADATA = Metric("metadata_bytes", "Metadata on public data, KiB", judged=False, unit=2**10)
METRICS = (TIME, OVERHEAD, CAP)

CRASHED = "its process failed"  # from play_spawn(); replay lists such a contender as skipped
IMPORTER = Path(__file__).resolve().parents[2] / "replay/import-json"
TRACES = ("minimalloc", "mooncake")  # the other folders hold histograms
FULL_LIVE_BYTES = "1G"
SOURCES = {
    "cachelib": ("*.json", "Meta's [CacheLib](https://github.com/facebook/CacheLib): "
                           "value sizes of production caches"),
    "fleetbench": ("*.csv", "Google's [Fleetbench](https://github.com/google/fleetbench): "
                            "allocation profiles of production services"),
    "minimalloc": ("*.csv", "Google's [MiniMalloc](https://github.com/google/minimalloc): "
                            "buffer lifetimes that are hard to pack"),
    "mooncake": ("*.jsonl", "[Mooncake](https://github.com/kvcache-ai/Mooncake), by Moonshot AI "
                            "and Tsinghua University: requests to an LLM service. It holds no byte "
                            "sizes or frees, so the import assumes them"),
}


def collect(runner: Runner) -> Section:
    if runner.data is None:
        return Section(not_run="the public data sets were not given (ci/publish --data DIR)")
    files = [file for folder, (pattern, _) in SOURCES.items()
             for file in sorted((runner.data / folder).glob(pattern))[:1 if runner.quick else None]]
    if not files:
        raise ReportError(f"{runner.data} has no data in any of {', '.join(SOURCES)}")
    # A model that times out enters no mean, so a tight limit lets noise choose the rows compared.
    repetitions, live, limit = (2, "64M", 2) if runner.quick else (3, FULL_LIVE_BYTES, 10)
    section = Section(settings={"repetitions": str(repetitions), "live bytes": live,
                                "time limit, seconds": str(limit)})
    options = [f"--repetitions={repetitions}", f"--live-bytes={live}", f"--time-limit={limit}"]
    if runner.quick:
        options.append("--contenders=rmaheap,jemalloc-ucx,locked-fit,span-lists")
    for index, file in enumerate(files, 1):
        case = f"{file.parent.name}/{file.stem}"
        runner.progress(f"replay {index}/{len(files)}: {case}")
        report = _replay(runner, file, options)
        if report is None:
            section.rows.append(Row(case, 1, SUBJECT, FAILED, "the replay gave no report"))
            continue
        section.rows += [read_row(case, entry) for entry in report["contenders"]]
        section.glossary[case] = _describe(report)
    return section


def _describe(report: dict[str, Any]) -> str:
    facts = [report["kind"]]
    if report["left_out"]:
        facts.append(f"{report['left_out']} rare sizes past the block limit are left out, with "
                     f"{report['left_out_live_share']:.1%} of the live bytes")
    if report["bounded"]:
        facts.append("fewer bytes are live than asked, to stay within the limit on live blocks")
    return "; ".join(facts)


def _replay(runner: Runner, file: Path, options: list[str]) -> Any:
    if file.parent.name in TRACES:
        options = [*options, "--smallest-cap"]
    with tempfile.TemporaryDirectory() as directory:
        if file.suffix != ".csv":
            imported = runner.run([sys.executable, IMPORTER, file])
            if imported.code != 0:
                return None
            file = Path(directory) / f"{file.stem}.csv"
            file.write_text(imported.output)
        outcome = runner.run([runner.bench, "replay", file, "--json", *options], 900)
    try:
        return json.loads(outcome.output)
    except ValueError:
        return None


def read_row(case: str, entry: dict[str, Any]) -> Row:
    row = Row(case, 1, entry["name"])
    if "skipped" in entry:
        row.note = without_paths(entry["skipped"])
        row.status = FAILED if row.note.startswith(CRASHED) else SKIPPED
    elif entry.get("timed_out"):
        row.status = TIMED_OUT
    for sample in entry.get(TIME.figure, []):
        row.add(TIME.figure, sample)
    if entry.get("registered_bytes") and entry.get("requested_bytes"):
        row.add(OVERHEAD.figure, entry["registered_bytes"] / entry["requested_bytes"])
        for figure in ("registered_bytes", "requested_bytes", METADATA.figure):
            row.add(figure, entry.get(figure, 0))
    if entry.get(CAP.figure):
        row.add(CAP.figure, entry[CAP.figure])
    return row


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    used = {row.case.partition("/")[0] for row in section.rows}
    live = escape(section.settings.get("live bytes", "an unknown size"))
    return {
        "Throughput": ["### Public data", "One thread, and blocks are not touched.",
                       grid(section, TIME)],
        "Memory": [
            "### Public data",
            f"Peak registered bytes over peak requested bytes, each data set scaled to {live} "
            "live. Models with a fixed heap are sized in advance, so the smallest cap is the "
            "fairer test of their packing.",
            plots.values("memory", section, OVERHEAD), grid(section, OVERHEAD), grid(section, CAP),
            folded(METADATA.title, grid(section, METADATA))],
        "Method": [
            "### Public data",
            "No public trace of an RMA server's own allocations is known, so these sets stand in "
            "for one. Each is under the Apache License 2.0. [docs/replay.md](docs/replay.md) "
            "says how they are converted and replayed.",
            table(["Folder", "Source"], [[folder, credit] for folder, (_, credit) in SOURCES.items()
                                         if folder in used], 2)],
    }
