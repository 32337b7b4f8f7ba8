"""The parts of the page that judge every section alike: the opening answer, and the losses."""

import statistics

from .judge import IDLE, RIVALS, SUBJECT, Metric, Verdict, against_best, in_order, judge
from .markdown import case_name, cell, escape, number, table
from .plots import Dot, Plots
from .results import OK, Row, Section

Judged = list[tuple[Section, Metric]]


def answer(judged: Judged, plots: Plots) -> list[str]:
    headlines = [(section, metric) for section, metric in judged
                 if metric.headline and metric.select(section)]
    if not headlines:
        return ["Nothing was measured."]
    lines = [[metric.title.removesuffix(", ns"),
              *(_tally(list(_verdicts(section, metric, peers).values()))
                for peers in RIVALS.values())] for section, metric in headlines]
    return [
        "How many times better rmaheap does than each alternative: the geometric mean over the "
        "rows that both finished, then the rows won–tied–lost. Below 1×, the alternative is "
        "better. \"Best\" is chosen afresh for each row.",
        table(["", *RIVALS], lines), _plot(*headlines[0], plots),
        "No RDMA hardware took part: see [Method](#method), and [Where we lose](#where-we-lose). "
        "In the tables below, a peer's figure is followed by rmaheap's advantage over it, in bold "
        "where rmaheap loses. † marks more threads than cores, and – a row that does not apply."]


def _verdicts(section: Section, metric: Metric, peers: tuple[str, ...]) -> dict[str, Verdict]:
    return {case_name(section, *key): verdict for key, rows in metric.select(section).items()
            if (verdict := against_best(metric, rows, peers))}


def _tally(verdicts: list[Verdict]) -> str:
    if not verdicts:
        return "–"
    won, lost = sum(v.won for v in verdicts), sum(v.lost for v in verdicts)
    mean = statistics.geometric_mean(v.ratio for v in verdicts)
    noise = statistics.fmean(v.noise for v in verdicts) / len(verdicts) ** 0.5
    overall = "tie" if won + lost == 0 or Verdict(mean, noise).tied else f"{number(mean)}×"
    return f"**{overall}** ({won}–{len(verdicts) - won - lost}–{lost})"


def _plot(section: Section, metric: Metric, plots: Plots) -> str:
    series = {label: [Dot(line, verdict.ratio, verdict.tied)
                      for line, verdict in _verdicts(section, metric, peers).items()]
              for label, peers in RIVALS.items()}
    lines = [case_name(section, *key) for key in metric.select(section)]
    axis = "How many times faster rmaheap is (left of the line it is slower; hollow marks are ties)"
    return plots.dots("summary", axis, series, lines, mark=1)


def losses(judged: Judged) -> list[str]:
    tables = []
    for section, metric in judged:
        lines = [[escape(case_name(section, *key)), ", ".join(winners), cell(metric, rows, SUBJECT)]
                 for key, rows in metric.select(section).items()
                 if (winners := _winners(metric, rows))]
        if lines:
            tables.append(table([metric.title, "Better than rmaheap", SUBJECT], lines, 2))
    if not tables:
        return ["No peer wins a row by more than the noise."]
    return ["Every row in which a peer wins by more than the noise, and by how many times.",
            *tables]


def _winners(metric: Metric, rows: dict[str, Row]) -> list[str]:
    subject = rows.get(SUBJECT)
    peers = [rows[name] for name in in_order(rows)
             if name not in (SUBJECT, IDLE) and rows[name].has(metric.figure)]
    if subject is not None and subject.status != OK:
        return [escape(peer.contender) for peer in peers]
    if subject is None or not subject.has(metric.figure):
        return []
    verdicts = [(peer, judge(metric, subject, peer)) for peer in sorted(peers, key=metric.cost)]
    return [f"{escape(peer.contender)} {_margin(metric, peer, verdict)}"
            for peer, verdict in verdicts if verdict.lost]


def _margin(metric: Metric, peer: Row, verdict: Verdict) -> str:
    if metric.value(peer) < metric.resolution:
        return f"(at {number(metric.value(peer) / metric.unit)})"
    return f"{number(1 / verdict.ratio)}×"
