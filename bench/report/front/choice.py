"""The one table that answers "should I use this?"."""

from .. import headlines
from ..headlines import Contest, Pair
from ..judge import BASELINE, SERVER_PEER
from ..markdown import number, table
from ..results import Results

MARGIN = 1.1  # a smaller gap decides nothing
# By whether rmaheap is better (1), alike (0) or worse (-1): in time, and in pinned memory.
ANSWERS = {(1, 1): "**Yes**", (1, 0): "**Yes**", (0, 1): "**Yes**", (0, 0): "Either",
           (1, -1): "For speed", (-1, 1): "For memory", (0, -1): "No", (-1, 0): "No",
           (-1, -1): "No"}


def render(results: Results) -> list[str]:
    cases = {kind.title: headlines.cases_of(kind, results) for kind in headlines.KINDS}
    lines = [[title, *_cells(headlines.contest(rows))] for title, rows in cases.items() if rows]
    if not lines:
        return []
    means = ", ".join(f"{number(ratio)}× on the {title}"
                      for title, ratio in headlines.means(results).items())
    return [
        "Each line sets rmaheap against the fastest real alternative for that kind of server. "
        "Pairs are rmaheap / the alternative, and a speed above 1× means that rmaheap is faster. "
        f"A gap under {MARGIN - 1:.0%} decides nothing. For a full heap, the alternative's memory "
        "is what it would pin to hold as much.",
        table(["Your server", "Use rmaheap?", "Best alternative", "Speed", "Time, ns",
               "Pinned, MiB", f"Speed over `{SERVER_PEER}`"], lines, 3),
        means and f"In geometric mean, rmaheap's speed against `{BASELINE}` is {means}."
        + _against_model(results)]


def _against_model(results: Results) -> str:
    """The table's last column mixes thread counts, and a lock costs little on one thread."""
    speeds = ", and ".join(f"{number(ratio)}× on {threads} thread{'s' * (threads > 1)}"
                           for threads, ratio in headlines.against_model(results).items())
    return speeds and f" On the server workloads, its speed against `{SERVER_PEER}` is {speeds}."


def _cells(contest: Contest | None) -> list[str]:
    if contest is None:
        return ["No comparison finished", *"–" * 5]
    model = contest.against_model
    return [ANSWERS[_side(contest.time), _side(contest.pinned)], f"`{contest.rival}`",
            f"{number(contest.time.advantage)}×", _both(contest.time, 1),
            _both(contest.pinned, 2**20), f"{number(model.advantage)}×" if model else "–"]


def _side(pair: Pair | None) -> int:
    return 0 if pair is None else (pair.advantage > MARGIN) - (pair.advantage < 1 / MARGIN)


def _both(pair: Pair | None, unit: float) -> str:
    if pair is None:
        return "–"
    return f"{number(pair.ours / unit)}&nbsp;/&nbsp;{number(pair.theirs / unit)}"
