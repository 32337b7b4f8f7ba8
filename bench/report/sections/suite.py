"""The synthetic and server workloads."""

import re
from dataclasses import replace

from .. import lineup, origin, sampling
from ..judge import IDLE, Metric, in_order
from ..lineup import SERVERS
from ..markdown import case_name, cell, escape, folded, grid, number, table
from ..plots import Plots
from ..results import OK, ReportError, Row, Section
from ..runner import Runner

ORDER = 10
HEADING = "Throughput"
FULL_HEAPS = ("full-medium", "full-large", "full-values")
BIG_VALUES = ("values", "huge", *FULL_HEAPS)

TIME = Metric("ns_per_operation", "Time per operation, ns", f"(?!latency|fill|grow|{SERVERS}).*")
SERVER_TIME = Metric(TIME.figure, "Time per operation on server workloads, ns",
                     "|".join(BIG_VALUES))
NEAR_CAP_TIME = Metric(TIME.figure, "Time per small block near the cap, ns", "nearly-.*")
GROW = Metric("seconds", "Time to grow, ms", "grow", unit=1e-3)
TAIL = Metric("p9999_ns", "99.99th percentile latency, ns")
OCCUPANCY = Metric("occupancy", "Occupancy at first failure, %", "fill.*", more_is_better=True,
                   portable=True, unit=0.01)
FULL_OCCUPANCY = replace(OCCUPANCY, title="Requested bytes over the cap, %", cases="full-.*")
REGISTERED = Metric("registered_bytes", "Pinned, MiB",
                    "(?!latency|fill|lookup|full-|nearly-).*", portable=True, unit=2**20)
OVERHEAD = Metric("registered_per_requested", "Pinned over requested", REGISTERED.cases,
                  judged=False)
METRICS = (TIME, SERVER_TIME, NEAR_CAP_TIME, GROW, TAIL, OCCUPANCY, FULL_OCCUPANCY, REGISTERED)
DISTANCE = Metric("core_round_trip_ns", "Round trip between the two cores, ns", judged=False)
PERCENTILES = (Metric("p50_ns", "50%"), Metric("p99_ns", "99%"), Metric("p999_ns", "99.9%"),
               Metric("p9999_ns", "99.99%"), Metric("max_ns", "Maximum"),
               Metric("clock_ns", "Clock"))
DETAILS = (
    OVERHEAD, Metric("registrations", "Registrations", REGISTERED.cases, judged=False),
    Metric("metadata_bytes", "Metadata, KiB", REGISTERED.cases, judged=False, unit=2**10))

STEADY_TIME_LIMIT, TIME_LIMIT = 3, 1
BUDGET_PER_SAMPLE = 0.21  # seconds; a slower machine takes fewer rounds
ROW_NAME = re.compile(r"([^/\s]+)/([^/\s]+)/threads:(\d+)")


def collect(runner: Runner) -> Section:
    seconds = 0.005 if runner.quick else 0.1
    trials = plan(runner.run([runner.bench, "--benchmark_list_tests"]).output, runner.quick,
                  origin.cores())
    if not trials:
        raise ReportError(f"{runner.bench} lists no benchmarks")
    budget = BUDGET_PER_SAMPLE * sum(trial.rounds for trial in trials)
    rows = sampling.take(runner, "suite", trials, seconds, budget)
    rounds = sorted({len(samples) for row in rows if row.status == OK
                     for samples in row.figures.values()}, reverse=True)
    return Section(
        rows,
        {"rounds": ", ".join(map(str, rounds)), "seconds per sample": str(seconds),
         "time limit, seconds": f"{TIME_LIMIT} to {STEADY_TIME_LIMIT}"},
        dict(re.findall(r"^  ([a-z][\w-]*)  +(\S.*)$", _listing(runner), re.MULTILINE)))


def plan(listing: str, quick: bool, cores: int) -> list[sampling.Trial]:
    trials = []
    for workload, contender, digits in ROW_NAME.findall(listing):
        threads = int(digits)
        rounds = (lineup.quick_rounds(workload, contender, threads) if quick
                  else lineup.rounds(workload, contender, threads, cores))
        patient = rounds > lineup.FEW_ROUNDS or threads > 2
        if rounds:
            trials.append(sampling.Trial(Row(workload, threads, contender), workload, rounds,
                                         STEADY_TIME_LIMIT if patient else TIME_LIMIT))
    return trials


def _listing(runner: Runner) -> str:
    """The workloads and contenders that end the help."""
    return runner.run([runner.bench, "--help"]).output.partition("\nWorkloads")[2]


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
            "not verdicts, and nothing is projected to more cores.", _speed_ups(section),
            *_distances(section)],
        "Latency": [
            "Nanoseconds for single calls. Each includes a reading of the clock, whose cost is in "
            "the percentile tables. The maximum is one event, and often the scheduler. A call "
            "held up by a stalled registration also counts the calls that fell due meanwhile.",
            *_latencies(section)],
        "Memory": [
            "### Synthetic workloads", grid(section, OCCUPANCY), grid(section, FULL_OCCUPANCY),
            "With few live bytes, the next figures show a contender's first pool rather than its "
            "packing. Contenders with a fixed heap are sized in advance. Requested bytes count "
            "the rings of the `handoff-` rows as full.",
            grid(section, REGISTERED), *(folded(m.title, grid(section, m)) for m in DETAILS)],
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


def _distances(section: Section) -> list[str]:
    distances = grid(section, DISTANCE, plain=False)
    return ["A host may move virtual cores nearer or further apart at any time, and the times of "
            "the `handoff-` rows follow that distance.", distances] if distances else []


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
