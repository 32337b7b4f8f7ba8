"""Time against pinned memory, as the most that a thread may cache varies."""

from dataclasses import dataclass

from .. import lineup, sampling
from ..judge import BASELINE, RIVALS, SUBJECT, Metric
from ..markdown import case_name, cell, escape, table
from ..plots import Plots, Point
from ..results import Row, Section
from ..runner import Runner

ORDER = 15
HEADING = "Cache size"
TIME = Metric("ns_per_operation", "Time per operation by cache size, ns")
PINNED = Metric("registered_bytes", "Pinned by cache size, MiB", portable=True, unit=2**20)
METRICS = (TIME, PINNED)

DEFAULT = "default"
LARGE = "large"
SETTINGS: dict[str, tuple[str, ...]] = {
    "medium": ("256K", "1M", "4M", "16M"), LARGE: ("32M", "128M", "256M", "384M", "1G")}
QUICK_SETTINGS: dict[str, tuple[str, ...]] = {"medium": ("1M",)}
SIZES = {"medium": "1 to 64 KiB", LARGE: "64 KiB to 4 MiB"}
SWEPT = (SUBJECT, BASELINE)


@dataclass(frozen=True)
class Match:
    """The fastest rival on `large`, and rmaheap's fastest setting that pins no more, if any."""

    rival: Row
    subject: Row | None


def case_of(workload: str, setting: str) -> str:
    return f"{workload}, cache {setting}"


def setting_of(row: Row) -> str:
    return row.case.partition(", cache ")[2]


def collect(runner: Runner) -> Section:
    seconds = 0.005 if runner.quick else 0.1
    trials = [
        sampling.Trial(Row(case_of(workload, setting), threads, contender), workload,
                       1 if runner.quick else rounds, 3,
                       () if setting == DEFAULT else (f"--cache-bytes={setting}",))
        for workload, settings in (QUICK_SETTINGS if runner.quick else SETTINGS).items()
        for threads in (1, 2) for setting in (DEFAULT, *settings)
        for contender in ((SUBJECT, *RIVALS) if setting == DEFAULT else SWEPT)
        if (rounds := _rounds(workload, threads, setting, contender))]
    counts = sorted({trial.rounds for trial in trials}, reverse=True)
    return Section(sampling.take(runner, "cache", trials, seconds),
                   {"rounds": ", ".join(map(str, counts)), "seconds per sample": str(seconds)})


def _rounds(workload: str, threads: int, setting: str, contender: str) -> int:
    """What match() chooses from gets more. The rest is for the plot, which is of one thread."""
    if workload == LARGE and (contender == SUBJECT or setting == DEFAULT):
        return lineup.COSTLY_ROUNDS
    return lineup.FEW_ROUNDS if threads == 1 else 0


def _finished(section: Section, workload: str, threads: int, contender: str) -> list[Row]:
    return [row for row in section.rows if row.case.startswith(case_of(workload, ""))
            and (row.threads, row.contender) == (threads, contender)
            and row.has(TIME.figure) and row.has(PINNED.figure)]


def match(section: Section, threads: int) -> Match | None:
    rivals = [row for name in RIVALS for row in _finished(section, LARGE, threads, name)
              if setting_of(row) == DEFAULT]
    if not rivals:
        return None
    rival = min(rivals, key=TIME.cost)
    within = [row for row in _finished(section, LARGE, threads, SUBJECT)
              if PINNED.value(row) <= PINNED.value(rival)]
    return Match(rival, min(within, key=TIME.cost) if within else None)


def plot(section: Section, plots: Plots) -> str:
    panels = {
        f"Blocks of {sizes}": {
            name: [Point(setting_of(row), PINNED.value(row) / PINNED.unit, TIME.value(row),
                         setting_of(row) == DEFAULT)
                   for row in _finished(section, workload, 1, name)] for name in SWEPT}
        for workload, sizes in SIZES.items()}
    return plots.curves("cache", "Pinned memory, MiB", "Time per operation, ns", panels)


def _grid(section: Section, metric: Metric) -> str:
    """Unlike a grid, it keeps a case that has no peer."""
    names = (SUBJECT, *RIVALS)
    return table([metric.title, *names],
                 [[escape(case_name(section, *key)), *(cell(metric, rows, name) for name in names)]
                  for key, rows in metric.select(section).items()])


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        f"The setting is the most that one thread may cache. For `{BASELINE}` it becomes a "
        "largest cached size and a number of slots that hold no more than that.",
        plot(section, plots), *(_grid(section, metric) for metric in METRICS)]}
