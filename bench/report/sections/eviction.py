"""A cache whose heap is always full, as `rmh-bench eviction` serves it under each policy."""

import json
from typing import Any

from ..judge import SERVER_PEER, SUBJECT, Metric
from ..markdown import escape, number, table
from ..plots import Plots
from ..results import FAILED, OK, TIMED_OUT, Row, Section
from ..runner import Runner

ORDER = 33
HEADING = "Eviction"
FILL = Metric("fill", "Fill, %", more_is_better=True, portable=True, unit=0.01)
HITS = Metric("hit_rate", "Hit rate, %", more_is_better=True, portable=True, unit=0.01)
BYTE_HITS = Metric("byte_hit_rate", "Byte hit rate, %", more_is_better=True, portable=True,
                   unit=0.01)
WORST = Metric("worst_put_bytes", "Worst put, MiB", portable=True, unit=2**20)
EXCESS = Metric("worst_excess_bytes", "Worst excess, MiB", portable=True, unit=2**20)
TIME = Metric("ns_per_put", "Time per put, ns")
METRICS = (FILL, HITS, BYTE_HITS, WORST, TIME)
COLUMNS = (FILL, HITS, BYTE_HITS, WORST, EXCESS, TIME)

LARGEST_MIB = 64
ZIPFS = ("0.8", "0.99")
GUIDED, RECENCY, EVICTING, VECTORS = "guided", "guided-recency", "evicting", "vectors"
POLICIES = ("blind", GUIDED, RECENCY, EVICTING, VECTORS)


def split_case(case: str) -> tuple[str, str]:
    """The popularity and the policy. Each case has its own copy of the peer's row."""
    popularity, _, policy = case.partition(", ")
    return popularity, policy


def collect(runner: Runner) -> Section:
    heap_gib, seeds = (8, 1) if runner.quick else (64, 3)
    section = Section(settings={"heap": f"{heap_gib} GiB", "seeds": str(seeds)})
    for zipf in ZIPFS:
        entries: list[dict[str, Any]] = []
        status = OK
        for seed in range(1, seeds + 1):
            runner.progress(f"eviction: Zipf {zipf}, seed {seed}/{seeds}")
            outcome = runner.run([runner.bench, "eviction", "--json", f"--heap={heap_gib}G",
                                  f"--largest={LARGEST_MIB}M", f"--zipf={zipf}", f"--seed={seed}"])
            if outcome.code != 0:
                status = TIMED_OUT if outcome.code is None else FAILED
                break
            entries += json.loads(outcome.output)["rows"]
        section.glossary |= {entry["policy"]: entry["summary"] for entry in entries
                             if entry["policy"] in POLICIES}
        for policy in POLICIES:
            for contender, name in ((SUBJECT, policy), (SERVER_PEER, SERVER_PEER)):
                row = Row(f"Zipf {zipf}, {policy}", 1, contender, status)
                _add_samples(row, [entry for entry in entries if entry["policy"] == name])
                section.rows.append(row)
    return section


def _add_samples(row: Row, entries: list[dict[str, Any]]) -> None:
    """A worst put is the worst of all seeds, which a median would hide."""
    for metric in COLUMNS:
        samples = [entry[metric.figure] for entry in entries]
        for sample in sorted(samples)[-1:] if metric in (WORST, EXCESS) else samples:
            row.add(metric.figure, sample)


def _cell(metric: Metric, row: Row) -> str:
    if not row.has(metric.figure):
        return "–" if row.status == OK else row.status
    value = metric.value(row) / metric.unit
    return f"{value:.1f}" if metric.more_is_better else number(value)


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    lines: dict[tuple[str, str], Row] = {}
    for row in sorted(section.rows, key=lambda row: row.contender == SUBJECT):
        popularity, policy = split_case(row.case)
        lines[popularity, policy if row.contender == SUBJECT else row.contender] = row
    policies = [f"- `{SERVER_PEER}`: the model, evicting the oldest value until the new one fits.",
                *(f"- `{name}`: {escape(section.glossary[name])}." for name in POLICIES
                  if name in section.glossary)]
    return {HEADING: [
        f"An LRU cache on one thread, in a fixed heap of {escape(section.settings.get('heap', ''))}"
        f" that is never touched. Values are 16 KiB to {LARGEST_MIB} MiB, log-uniform, the keys "
        "are worth ten heaps, and a miss puts the value. Each policy gets the same requests:",
        "\n".join(policies),
        table(["Popularity", "Policy", *(metric.title for metric in COLUMNS)],
              [[*map(escape, key), *(_cell(metric, lines[key]) for metric in COLUMNS)]
               for key in sorted(lines, key=lambda key: key[0])], 2),
        "Fill is the mean of requested bytes over the heap. The byte hit rate weighs each request "
        "by its size. The worst put is the most that one put evicted, and the worst excess the "
        "most beyond the put's own size; both are over all seeds, and the rest are medians. A "
        "put's time includes its evictions and one reading of the clock."]}
