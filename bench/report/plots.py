"""SVG plots. The same data gives the same bytes, and each series has its own shape and colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .judge import BASELINE, MALLOCS, MODELS, SUBJECT, Metric
from .markdown import case_name, printable
from .results import Section

# Okabe and Ito's palette, which survives colour blindness.
STYLES = (("#0072B2", "o"), ("#D55E00", "s"), ("#CC79A7", "^"), ("#009E73", "D"), ("#000000", "*"))
SETTINGS = {"svg.hashsalt": "rmaheap", "svg.fonttype": "none", "text.parse_math": False}


@dataclass(frozen=True)
class Dot:
    line: str
    value: float
    hollow: bool = False


@dataclass(frozen=True)
class Plots:
    """Draws into a directory that lies beside the page."""

    directory: Path

    def dots(self, name: str, axis: str, series: dict[str, list[Dot]], lines: Sequence[str],
             mark: float | None = None) -> str:
        """One line per case on a log axis. Returns the Markdown that shows it."""
        if not any(series.values()):
            return ""
        import matplotlib  # type: ignore  # Late, since comparing files does not need it.
        from matplotlib.figure import Figure  # type: ignore

        with matplotlib.rc_context(SETTINGS):
            figure = Figure(figsize=(9, 1.5 + 0.22 * len(lines)), layout="constrained")
            axes = figure.subplots()
            _draw_dots(axes, series, lines)
            _draw_frame(axes, axis, lines, mark)
            figure.legend(loc="upper center", ncol=2, frameon=False)
            figure.get_layout_engine().set(rect=(0, 0, 1, 1 - 0.75 / figure.get_figheight()))
            self.directory.mkdir(parents=True, exist_ok=True)
            figure.savefig(self.directory / f"{name}.svg", metadata={"Date": None})
        return f"![{axis}]({self.directory.name}/{name}.svg)"

    def values(self, name: str, section: Section, metric: Metric) -> str:
        """The subject's medians beside the best of each kind of peer."""
        groups = {"jemalloc on registered memory": (BASELINE,), "Best model": MODELS,
                  "Registering each buffer": ("register-each",), "Best plain malloc": MALLOCS,
                  SUBJECT: (SUBJECT,)}
        cases = {case_name(section, *key): rows for key, rows in metric.select(section).items()}
        series: dict[str, list[Dot]] = {label: [] for label in groups}
        for line, rows in cases.items():
            for label, names in groups.items():
                done = [rows[n] for n in names if n in rows and rows[n].has(metric.figure)]
                if done:
                    series[label].append(Dot(line, metric.value(min(done, key=metric.cost))))
        return self.dots(name, f"{metric.title} (less is better)", series, list(cases))


def _draw_dots(axes: Any, series: dict[str, list[Dot]], lines: Sequence[str]) -> None:
    for (label, dots), (colour, shape) in zip(series.items(), STYLES):
        if dots:
            axes.scatter([], [], color=colour, marker=shape, label=label)
            axes.scatter([dot.value for dot in dots], [lines.index(dot.line) for dot in dots],
                         facecolors=["none" if dot.hollow else colour for dot in dots],
                         edgecolors=colour, marker=shape, zorder=3)


def _draw_frame(axes: Any, axis: str, lines: Sequence[str], mark: float | None) -> None:
    if mark is not None:
        axes.axvline(mark, color="black", linewidth=1)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,.10g}")
    labelled = "123456789" if high < 5 * low else "25" if high < 300 * low else ""
    axes.xaxis.set_minor_formatter(
        lambda x, _: f"{x:,.10g}" if f"{x:e}"[0] in (labelled or ("25" if mark and x < 10 else ""))
        else "")
    axes.set_xlabel(axis)
    axes.set_yticks(range(len(lines)), [printable(line)[:60] for line in lines], fontsize=9)
    axes.set_ylim(len(lines) - 0.4, -0.6)
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
