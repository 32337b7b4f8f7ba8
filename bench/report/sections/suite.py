"""The synthetic workloads, run by Google Benchmark."""

import json
import re
from dataclasses import replace
from typing import Any

from ..judge import IDLE, SUBJECT, Metric, in_order
from ..markdown import case_name, cell, escape, folded, grid, number, table
from ..plots import Plots
from ..results import FAILED, OK, SKIPPED, TIMED_OUT, ReportError, Row, Section
from ..runner import Runner, without_paths

ORDER = 10
HEADING = "Throughput"
FULL_HEAPS = ("full-medium", "full-large", "full-values")
BIG_VALUES = ("values", "huge", *FULL_HEAPS)
NEARLY_FULL, ITS_CONTROLS = "nearly-full", ("small", "nearly-empty")
SERVERS = "values|huge|full-.*|nearly-.*"

TIME = Metric("ns_per_operation", "Time per operation, ns", f"(?!latency|fill|grow|{SERVERS}).*",
              headline=True)
SERVER_TIME = Metric(TIME.figure, "Time per operation on server workloads, ns",
                     "|".join(BIG_VALUES), headline=True)
NEAR_CAP_TIME = Metric(TIME.figure, "Time per small block near the cap, ns", "nearly-.*")
GROW = Metric("seconds", "Time to grow, ms", "grow", unit=1e-3)
TAIL = Metric("p9999_ns", "99.99th percentile latency, ns", headline=True)
OCCUPANCY = Metric("occupancy", "Occupancy at first failure, %", "fill.*", more_is_better=True,
                   portable=True, unit=0.01)
FULL_OCCUPANCY = replace(OCCUPANCY, title="Requested bytes over the cap, %", cases="full-.*")
REGISTERED = Metric("registered_bytes", "Peak registered, MiB",
                    "(?!latency|fill|lookup|full-|nearly-).*", portable=True, unit=2**20)
OVERHEAD = Metric("registered_per_requested", "Registered over requested", REGISTERED.cases,
                  judged=False)
METRICS = (TIME, SERVER_TIME, NEAR_CAP_TIME, GROW, TAIL, OCCUPANCY, FULL_OCCUPANCY, REGISTERED)
PINNED = (replace(REGISTERED, title="Pinned, MiB", cases="large|handoff-big"),
          replace(OVERHEAD, title="Pinned over requested", cases="large"))
PERCENTILES = (Metric("p50_ns", "50%"), Metric("p99_ns", "99%"), Metric("p999_ns", "99.9%"),
               Metric("p9999_ns", "99.99%"), Metric("max_ns", "Maximum"),
               Metric("clock_ns", "Clock"))
DETAILS = (
    OVERHEAD, Metric("registrations", "Registrations", REGISTERED.cases, judged=False),
    Metric("metadata_bytes", "Metadata, KiB", REGISTERED.cases, judged=False, unit=2**10))

TIME_LIMIT = 1
QUICK_WORKLOADS = ("pair", "small", "large", "handoff-small", "fill-large", "latency",
                   "full-large")
QUICK_ROWS = ("(rmaheap|jemalloc-ucx|locked-fit|span-lists|register-each|tcmalloc|nothing)"
              "/threads:[12](/|$)")
NOT_FIGURES = {"family_index", "per_family_instance_index", "repetitions", "repetition_index",
               "threads", "iterations", "real_time", "cpu_time", "timed_out"}
ROW_NAME = re.compile(r"([^/\s]+)/([^/\s]+)/threads:(\d+)")


def collect(runner: Runner) -> Section:
    repetitions, seconds = (3, 0.005) if runner.quick else (5, 0.02)
    names = ROW_NAME.findall(runner.run([runner.bench, "--benchmark_list_tests"]).output)
    workloads = list(dict.fromkeys(workload for workload, _, _ in names
                                   if not runner.quick or workload in QUICK_WORKLOADS))
    if not workloads:
        raise ReportError(f"{runner.bench} lists no benchmarks")
    section = Section(
        settings={"repetitions": str(repetitions), "seconds per sample": str(seconds),
                  "time limit, seconds": str(TIME_LIMIT)},
        glossary=dict(re.findall(r"^  ([a-z][\w-]*)  +(\S.*)$", _listing(runner), re.MULTILINE)))
    rows = QUICK_ROWS if runner.quick else ""
    groups = interleaved_groups(workloads)
    for index, group in enumerate(groups, 1):
        runner.progress(f"suite {index}/{len(groups)}: {', '.join(group)}")
        outcome = runner.run([
            runner.bench, f"--benchmark_filter=^({'|'.join(group)})/{rows}",
            "--benchmark_format=json", "--benchmark_enable_random_interleaving=true",
            f"--benchmark_repetitions={repetitions}", f"--benchmark_min_time={seconds}",
            f"--time-limit={TIME_LIMIT}"], 600)
        try:
            section.rows += read_rows(json.loads(outcome.output)["benchmarks"])
        except ValueError:
            section.rows += [Row(workload, 1, SUBJECT, FAILED, "rmh-bench gave no report")
                             for workload in group]
    return section


def interleaved_groups(workloads: list[str]) -> list[list[str]]:
    """Each workload has a run to itself, but those held against one another share one."""
    groups: dict[str, list[str]] = {}
    for workload in workloads:
        leader = NEARLY_FULL if workload in ITS_CONTROLS else workload
        groups.setdefault(leader, []).append(workload)
    return list(groups.values())


def _listing(runner: Runner) -> str:
    """The workloads and contenders that end the help."""
    return runner.run([runner.bench, "--help"]).output.partition("\nWorkloads")[2]


def read_rows(runs: list[dict[str, Any]]) -> list[Row]:
    """Gathers Google Benchmark's repetitions. One bad repetition marks its whole row."""
    rows: dict[str, Row] = {}
    for run in sorted(runs, key=lambda run: int(run["family_index"])):
        name = ROW_NAME.match(run["name"])
        if name and run["run_type"] == "iteration":
            _add_run(rows.setdefault(name[0], Row(name[1], int(name[3]), name[2])), run)
    return list(rows.values())


def _add_run(row: Row, run: dict[str, Any]) -> None:
    if run.get("error_occurred"):
        status, _, cause = run["error_message"].partition(": ")
        if status in (SKIPPED, TIMED_OUT):
            row.status, row.note = status, without_paths(cause)
        else:
            row.status = FAILED
        return
    if run.get("timed_out") and row.status == OK:
        row.status = TIMED_OUT
    for figure, value in run.items():
        if figure not in NOT_FIGURES and type(value) in (int, float):
            row.add(figure, value)
    if run.get("requested_bytes") and "registered_bytes" in run:
        row.add("registered_per_requested", run["registered_bytes"] / run["requested_bytes"])


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {
        "Throughput": [
            "An operation allocates a block, touches it and frees a block. Times are wall-clock, "
            f"for one thread, and include the harness's own cost, which `{IDLE}` shows.",
            "### On registered memory", grid(section, TIME, plain=False), grid(section, GROW),
            "### Against allocators that register nothing", grid(section, TIME, plain=True),
            *_servers(section)],
        "Scaling": [
            "Work done by all threads together, over that of one thread. The ideal is the "
            f"number of cores, and `{IDLE}` shows what this machine allows. These are medians, "
            "not verdicts, and nothing is projected to more cores.", _speed_ups(section)],
        "Latency": [
            "Nanoseconds for single calls. Each includes a reading of the clock, whose cost is in "
            "the percentile tables. The maximum is one event, and often the scheduler. A call "
            "held up by a stalled registration also counts the calls that fell due meanwhile.",
            plots.values("latency", section, TAIL), *_latencies(section)],
        "Memory": [
            "### Synthetic workloads", grid(section, OCCUPANCY), grid(section, FULL_OCCUPANCY),
            "A NIC pins all that is registered, so caching big blocks has a price. The ring of "
            "`handoff-big` is seldom full, so only its bytes are given.",
            *(grid(section, metric) for metric in PINNED),
            "With few live bytes, the next figures show a contender's first pool rather than its "
            "packing. Models with a fixed heap are sized in advance.",
            *(folded(m.title, grid(section, m)) for m in (REGISTERED, *DETAILS))],
    }


def _servers(section: Section) -> list[str]:
    grids = [grid(section, metric) for metric in (SERVER_TIME, NEAR_CAP_TIME)]
    if not any(grids):
        return []
    return [
        "### Server workloads",
        "Every contender gets address space with no memory or registration behind it, and no block "
        "is touched. On the `full-` rows the time is per block stored, with the refusals and frees "
        "that made room for it.", *grids]


def _speed_ups(section: Section) -> str:
    cases = TIME.select(section)
    names = in_order(name for rows in cases.values() for name in rows)
    lines = [[escape(case_name(section, case, threads)),
              *(_speed_up(cases[case, 1].get(name), rows.get(name)) for name in names)]
             for (case, threads), rows in cases.items() if threads > 1 and (case, 1) in cases]
    return table(["Speed-up", *map(escape, names)], lines) if lines else ""


def _speed_up(alone: Row | None, together: Row | None) -> str:
    if alone is None or together is None:
        return "–"
    for row in (alone, together):
        if not row.has(TIME.figure):
            return "–" if row.status == OK else row.status
    return number(together.threads * TIME.cost(alone) / TIME.cost(together))


def _latencies(section: Section) -> list[str]:
    return [
        grid(section, TAIL, plain=False),
        folded("Percentiles of each contender", "\n\n".join(
            table([escape(case_name(section, *key)), *(metric.title for metric in PERCENTILES)],
                  [[escape(name), *(_percentile(metric, rows, name) for metric in PERCENTILES)]
                   for name in in_order(rows)])
            for key, rows in TAIL.select(section).items()))]


def _percentile(metric: Metric, rows: dict[str, Row], name: str) -> str:
    return cell(metric, {name: rows[name]}, name)
