"""Who won. Every verdict in the report comes from here, and a gap inside the noise is a tie."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from .results import Row, Section

SUBJECT = "rmaheap"
BASELINE = "jemalloc-ucx"
SERVER_PEER = "locked-fit"
IDLE = "nothing"
MODELS = ("locked-trees", "owner-collected", "shadow-array", "flag-scan", "span-lists")
MALLOCS = ("jemalloc", "jemalloc-deep", "mimalloc", "tcmalloc", "glibc")
FAST_MALLOCS = ("jemalloc-deep", "mimalloc", "tcmalloc")
RIVALS = (BASELINE, "mimalloc-ucx")  # general allocators on registered memory
LEADERS = (*RIVALS, "ucx-mpool")
ALTERNATIVES = (*LEADERS, "ucx-rcache", "register-each")  # real code that gives registered memory
LEAST_NOISE = 0.03


@dataclass(frozen=True)
class Metric:
    """A figure on which contenders are judged."""

    figure: str
    title: str
    cases: str = ".*"  # a pattern for the cases in which it counts
    more_is_better: bool = False
    headline: bool = False  # its ratios are checked by a second run
    judged: bool = True  # tables show a verdict beside each peer
    portable: bool = False  # does not depend on the machine's speed
    resolution: float = 1e-9  # smaller values count as this one
    unit: float = 1  # figures are shown as multiples of this

    def covers(self, case: str) -> bool:
        return re.fullmatch(self.cases, case, re.DOTALL) is not None

    def select(self, section: Section) -> dict[tuple[str, int], dict[str, Row]]:
        return {key: rows for key, rows in section.cases().items()
                if self.covers(key[0]) and any(self.figure in row.figures for row in rows.values())}

    def value(self, row: Row) -> float:
        return statistics.median(row.figures[self.figure])

    def cost(self, row: Row) -> float:
        """The median, turned so that less is better."""
        value = max(self.value(row), self.resolution)
        return 1 / value if self.more_is_better else value

    def reach(self, row: Row) -> tuple[float, float]:
        """From the median down to the first quartile and up to the third, over the median."""
        samples = row.figures[self.figure]
        if len(samples) < 2:
            return 0, 0
        low, middle, high = statistics.quantiles(samples, method="inclusive")
        scale = max(middle, self.resolution)
        return (middle - low) / scale, (high - middle) / scale

    def spread(self, row: Row) -> float:
        """Half the interquartile range, over the median."""
        return sum(self.reach(row)) / 2


@dataclass(frozen=True)
class Verdict:
    """How many times better the subject did, and the relative noise of that ratio."""

    ratio: float
    noise: float

    @property
    def won(self) -> bool:
        return self.ratio > 1 + max(self.noise, LEAST_NOISE)

    @property
    def lost(self) -> bool:
        return 1 / self.ratio > 1 + max(self.noise, LEAST_NOISE)

    @property
    def tied(self) -> bool:
        return not self.won and not self.lost


def judge(metric: Metric, subject: Row, peer: Row) -> Verdict:
    """Only scatter towards the other side is noise: a slow peer's slower runs make no tie."""
    smaller, larger = sorted((subject, peer), key=metric.value)
    noise = 2 * (min(metric.spread(smaller), metric.reach(smaller)[1])
                 + min(metric.spread(larger), metric.reach(larger)[0]))
    return Verdict(metric.cost(peer) / metric.cost(subject), noise)


def side_by_side(time: Metric, subject: Row, peer: Row) -> tuple[float, float]:
    """Two times whose ratio is steadier than that of the medians.

    A round's samples meet the machine in the same state. So these are geometric means over the
    rounds whose ratios form the middle half. Rows with different rounds give their medians.
    """
    ours, theirs = (row.figures[time.figure] for row in (subject, peer))
    if len(ours) != len(theirs) or not all(ours + theirs):
        return time.cost(subject), time.cost(peer)
    rounds = sorted(zip(ours, theirs), key=lambda pair: pair[1] / pair[0])
    quarter = (len(rounds) + 1) // 4
    middle = rounds[quarter:len(rounds) - quarter]
    if len(middle) == 1:
        return middle[0]
    return (statistics.geometric_mean(pair[0] for pair in middle),
            statistics.geometric_mean(pair[1] for pair in middle))


def best(metric: Metric, rows: dict[str, Row], peers: Iterable[str]) -> Row | None:
    """Of the peers that finished."""
    finished = [rows[name] for name in peers if name in rows and rows[name].has(metric.figure)]
    return min(finished, key=metric.cost) if finished else None


def median(metric: Metric, rows: dict[str, Row], contender: str = SUBJECT) -> float | None:
    row = rows.get(contender)
    return metric.value(row) if row is not None and row.has(metric.figure) else None


def in_order(contenders: Iterable[str]) -> list[str]:
    """Without repeats, in the order of the tables. Contenders not named above follow the models."""
    first, last = (SUBJECT, *ALTERNATIVES, SERVER_PEER, *MODELS), (*MALLOCS, IDLE)
    names = set(contenders)
    return [name for name in (*first, *sorted(names - {*first, *last}), *last) if name in names]
