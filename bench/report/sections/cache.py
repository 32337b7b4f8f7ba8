"""Time against pinned memory, as the most that a thread may cache varies."""

from dataclasses import dataclass

from .. import sampling
from ..judge import BASELINE, RIVALS, SUBJECT, Metric
from ..markdown import grid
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
    "medium": ("256K", "1M", "4M", "16M"), LARGE: ("16M", "64M", "128M", "256M", "1G")}
QUICK_SETTINGS: dict[str, tuple[str, ...]] = {LARGE: ("64M",)}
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
    rounds, seconds = (1, 0.005) if runner.quick else (7, 0.1)
    trials = [
        sampling.Trial(Row(case_of(workload, setting), threads, contender), workload, rounds, 3,
                       () if setting == DEFAULT else (f"--cache-bytes={setting}",))
        for workload, settings in (QUICK_SETTINGS if runner.quick else SETTINGS).items()
        for threads in ((1, 2) if workload == LARGE and not runner.quick else (1,))
        for setting in (DEFAULT, *settings)
        for contender in ((SUBJECT, *RIVALS) if setting == DEFAULT else SWEPT)]
    return Section(sampling.take(runner, "cache", trials, seconds),
                   {"rounds": str(rounds), "seconds per sample": str(seconds)})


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


def plot(section: Section, plots: Plots, threads: int) -> str:
    panels = {
        f"Blocks of {sizes}": {
            name: [Point(setting_of(row), PINNED.value(row) / PINNED.unit, TIME.value(row),
                         setting_of(row) == DEFAULT)
                   for row in _finished(section, workload, threads, name)] for name in SWEPT}
        for workload, sizes in SIZES.items()}
    return plots.curves("cache" if threads == 1 else f"cache-{threads}-threads",
                        "Pinned memory, MiB", "Time per operation, ns", panels)


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    two_threads = plot(section, plots, 2)
    return {HEADING: [
        f"The setting is the most that one thread may cache. For `{BASELINE}` it becomes a "
        "largest cached size and a number of slots that hold no more than that.",
        grid(section, TIME), grid(section, PINNED), two_threads and "On 2 threads:", two_threads]}
