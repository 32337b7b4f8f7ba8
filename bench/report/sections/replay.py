"""Public size histograms and lifetime traces, replayed by `rmh-bench replay`."""

import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from .. import replays
from ..judge import BASELINE, MODELS, RIVALS, SERVER_PEER, SUBJECT, Metric
from ..lineup import FEW_ROUNDS, QUICK_ROUNDS, STEADY_ROUNDS
from ..markdown import escape, folded, grid
from ..plots import Plots
from ..results import ReportError, Section
from ..runner import Runner

ORDER = 30
HEADING = "Memory"
TIME = Metric("ns_per_operation", "Time per operation on public data, ns")
OVERHEAD = Metric(replays.PER_REQUESTED, "Pinned over requested on public data", portable=True)
PACKING = Metric(replays.PER_ROUNDED, "Pinned over live bytes, each block rounded up to 64 B",
                 portable=True)
CAP = Metric("smallest_cap_bytes", "Smallest cap that completes, MiB", portable=True, unit=2**20)
METADATA = Metric("metadata_bytes", "Metadata on public data, KiB", judged=False, unit=2**10)
METRICS = (TIME, OVERHEAD, PACKING, CAP)

IMPORTER = Path(__file__).resolve().parents[2] / "replay/import-json"
TRACES = ("minimalloc", "mooncake")  # the other folders hold histograms
FULL_LIVE_BYTES = "1G"
# The registration cache is a leader on the traces, which have few blocks.
LEADERS_ON_A_TRACE = (SUBJECT, *RIVALS, "ucx-rcache")
OTHERS_ON_A_TRACE = (SERVER_PEER, *MODELS, "register-each")
# These take seconds to fill a heap with small blocks, so they get one sample of one histogram.
OTHERS_ON_A_HISTOGRAM = (SERVER_PEER, "owner-collected", "span-lists", "ucx-rcache")
PROJECTS = {"cachelib": "CacheLib", "fleetbench": "Fleetbench", "minimalloc": "MiniMalloc",
            "mooncake": "Mooncake"}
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
    seconds, live = (0.005, "64M") if runner.quick else (0.1, FULL_LIVE_BYTES)
    section = Section(settings={"seconds per sample": str(seconds), "live bytes": live})
    for index, file in enumerate(files, 1):
        case, is_trace = f"{file.parent.name}/{file.stem}", file.parent.name in TRACES
        runner.progress(f"replay {index}/{len(files)}: {case}")
        options = [f"--live-bytes={live}", f"--seconds={seconds}", *["--smallest-cap"] * is_trace]
        with tempfile.TemporaryDirectory() as directory:
            csv = _as_csv(runner, file, Path(directory))
            for contenders, repetitions, limit in _races(runner.quick, is_trace, index == 1):
                report = csv and replays.play(runner, csv, contenders, [
                    *options, f"--repetitions={repetitions}", f"--time-limit={limit}"])
                section.rows += replays.read_rows(case, report, contenders[0])
                if report:
                    section.glossary[case] = _describe(report)
    return section


def _races(quick: bool, is_trace: bool, is_first: bool) -> list[tuple[tuple[str, ...], int, int]]:
    """The contenders, repetitions and time limit of each."""
    if quick:
        return [((SUBJECT, BASELINE, SERVER_PEER), QUICK_ROUNDS, 2)]
    if is_trace:
        return [(LEADERS_ON_A_TRACE, STEADY_ROUNDS, 20), (OTHERS_ON_A_TRACE, FEW_ROUNDS, 3)]
    return [((SUBJECT, *RIVALS), STEADY_ROUNDS, 20), *[(OTHERS_ON_A_HISTOGRAM, 1, 3)] * is_first]


def live_bytes(section: Section) -> str:
    return escape(re.sub(r"^(\d+)([MG])$", r"\1 \2iB", section.settings.get("live bytes", "?")))


def _describe(report: dict[str, Any]) -> str:
    facts = [report["kind"]]
    if report["left_out"]:
        facts.append(f"{report['left_out']} rare sizes over 1 GiB are left out, with "
                     f"{report['left_out_live_share']:.1%} of the live bytes")
    if report["bounded"]:
        facts.append("fewer bytes are live than asked, to stay within the limit on live blocks")
    return "; ".join(facts)


def _as_csv(runner: Runner, file: Path, directory: Path) -> Path | None:
    if file.suffix == ".csv":
        return file
    imported = runner.run([sys.executable, IMPORTER, file])
    csv = directory / f"{file.stem}.csv"
    csv.write_text(imported.output)
    return csv if imported.code == 0 else None


def credits(section: Section) -> str:
    """Markdown for the data sets that were used."""
    used = {row.case.partition("/")[0] for row in section.rows}
    return "\n".join(f"- {credit}." for folder, (_, credit) in SOURCES.items() if folder in used)


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {
        "Throughput": [
            "### Public data",
            "No public trace of an RMA server's own allocations is known, so these sets stand in "
            "for one. Each is under the Apache License 2.0, and is "
            "[replayed](docs/benchmarks.md#replaying-your-own-workload) on "
            f"one thread with {live_bytes(section)} live. Blocks are not touched.",
            credits(section), grid(section, TIME)],
        "Memory": [
            "### Public data",
            "Peaks over peaks. Contenders with a fixed heap are sized in advance, so the smallest "
            "cap is the fairer test of their packing.",
            grid(section, OVERHEAD), folded(PACKING.title, grid(section, PACKING)),
            grid(section, CAP), folded(METADATA.title, grid(section, METADATA))]}
