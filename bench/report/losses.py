"""Every row in which a peer beats rmaheap, for the tables' page."""

from .judge import IDLE, SUBJECT, Metric, Verdict, in_order, judge
from .markdown import case_name, cell, escape, number, table
from .results import OK, Row, Section


def render(judged: list[tuple[Section, Metric]]) -> list[str]:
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
