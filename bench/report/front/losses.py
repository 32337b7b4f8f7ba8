"""Where rmaheap loses, in one line for each measure and kind of peer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..judge import ALTERNATIVES, MALLOCS, MODELS, RIVALS, SERVER_PEER, SUBJECT, Metric, best, judge
from ..markdown import escape, number, table
from ..results import OK, Results, Section
from ..sections import blobstore, replay, suite

Measures = Sequence[tuple[str, Metric]]  # with the name of each one's section

TIMES: Measures = (("suite", suite.TIME), ("suite", suite.SERVER_TIME), ("suite", suite.GROW),
                   ("suite", suite.NEAR_CAP_TIME), ("replay", replay.TIME))
# With few live bytes, a peak shows only the size of the first pool.
PINNED: Measures = (
    ("suite", Metric("registered_bytes", "", "medium|large|handoff-big|phases|grow|values|huge")),
    ("replay", Metric("registered_bytes", "")))
LINES: Sequence[tuple[str, Measures, Sequence[str]]] = (
    ("Time, to a real alternative", TIMES, ALTERNATIVES),
    ("Pinned memory, to a general allocator", PINNED, RIVALS),
    ("Pinned memory, to registering each buffer", PINNED, ("ucx-rcache", "register-each")),
    ("99.99th percentile, to a real alternative", (("suite", suite.TAIL),), ALTERNATIVES),
    ("The blob store's rate", (("blobstore", blobstore.RATE),), ALTERNATIVES),
    ("Time, to a model", TIMES, (SERVER_PEER, *MODELS)),
    ("Time, to a plain `malloc` that registers nothing", TIMES, MALLOCS))


@dataclass(frozen=True)
class Loss:
    factor: float  # infinite if rmaheap did not finish
    row: str
    winner: str


def render(results: Results) -> list[str]:
    lines = []
    for title, measures, peers in LINES:
        outcomes = [outcome for name, metric in measures
                    for outcome in _outcomes(results.get(name, Section()), metric, peers)]
        if lost := [loss for loss in outcomes if loss]:
            worst = max(lost, key=lambda loss: loss.factor)
            margin = "rmaheap did not finish" if math.isinf(worst.factor) else (
                f"{number(worst.factor)}× better")
            lines.append([title, f"{len(lost)} of {len(outcomes)}", worst.row,
                          f"{worst.winner}, {margin}"])
    if not lines:
        return ["No peer wins a row by more than the noise."]
    return ["Rows in which a peer wins by more than the noise, with default settings and no more "
            "threads than cores. [The tables](results/tables.md#every-loss) list them all.",
            table(["We lose", "Rows", "The worst row", "Its winner"], lines, 4)]


def _outcomes(section: Section, metric: Metric, peers: Sequence[str]) -> list[Loss | None]:
    """One for each row that a peer finished."""
    outcomes: list[Loss | None] = []
    for (case, threads), rows in metric.select(section).items():
        ours, peer = rows.get(SUBJECT), best(metric, rows, peers)
        if ours is None or peer is None or section.is_crowded(threads):
            continue
        row = _in_words(section, case, threads)
        winner = peer.contender if peer.contender in MALLOCS else f"`{peer.contender}`"
        winner = winner.replace("jemalloc-deep", "jemalloc")
        if ours.status != OK:
            outcomes.append(Loss(math.inf, row, winner))
        elif ours.has(metric.figure):
            verdict = judge(metric, ours, peer)
            outcomes.append(Loss(1 / verdict.ratio, row, winner) if verdict.lost else None)
    return outcomes


def _in_words(section: Section, case: str, threads: int) -> str:
    """The page does not define the workloads' names, so it gives what they do."""
    folder, _, name = case.partition("/")
    if folder in replay.PROJECTS:
        return f"{replay.PROJECTS[folder]}'s data set {escape(name)}"
    text = section.glossary.get(case, "").removeprefix("server: ").partition(";")[0]
    words = text[:1].upper() + text[1:] or case
    return escape(words) + (f", on {threads} threads" if threads > 1 else "")
