"""SVG plots. The same data gives the same bytes, and each series has its own shape and colour."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .markdown import printable

# From Okabe and Ito's palette, which survives colour blindness.
STYLES = (("#0072B2", "o"), ("#D55E00", "s"))
SETTINGS = {"svg.hashsalt": "rmaheap", "svg.fonttype": "none", "text.parse_math": False}
LABEL_POINTS = 9
# Where a label may stand, in points from its mark, in order of preference.
DIRECTIONS = ((1, 0), (-1, 0), (1, 1), (-1, -1), (0, -1), (0, 1), (1, -1), (-1, 1))
PLACES = [(x * reach, y * reach) for reach in (8, 17, 27, 38) for x, y in DIRECTIONS]


@dataclass(frozen=True)
class Point:
    label: str
    x: float
    y: float
    apart: bool = False  # drawn hollow, and not joined to the others


Series = dict[str, list[Point]]
Curve = list[tuple[float, float]]


@dataclass(frozen=True)
class Plots:
    """Draws into a directory that lies beside RESULTS.md."""

    directory: Path

    def curves(self, name: str, across: str, up: str, panels: dict[str, Series]) -> str:
        """Panels side by side, each with a log scale upwards. Returns the Markdown to show them."""
        panels = {title: series for title, series in panels.items() if any(series.values())}
        if not panels:
            return ""
        with self._figure(name, 2 + 4 * len(panels), 4.4) as figure:
            all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
            for axes, (title, series) in zip(all_axes, panels.items()):
                _draw_series(axes, series)
                _draw_frame(axes, title, across, up)
            figure.legend(*all_axes[0].get_legend_handles_labels(), loc="upper center", ncol=2,
                          frameon=False)
            figure.get_layout_engine().set(rect=(0, 0, 1, 0.92))
            figure.canvas.draw()
            for axes, series in zip(all_axes, panels.values()):
                _draw_labels(axes, series)
        return self._link(name, across, up)

    def timeline(self, name: str, across: str, up: str, series: dict[str, Curve],
                 guides: dict[str, Curve]) -> str:
        """Lines on linear scales, over up to two grey guides. Returns the Markdown to show them."""
        with self._figure(name, 10, 4) as figure:
            axes = figure.subplots()
            for (title, curve), (colour, shape) in zip(series.items(), STYLES):
                axes.plot([x for x, _ in curve], [y for _, y in curve], color=colour, marker=shape,
                          markevery=5, markersize=5, linewidth=1.4, label=title)
            for (title, curve), dashes in zip(guides.items(), (":", "--")):
                axes.plot([x for x, _ in curve], [y for _, y in curve], color="#444444",
                          linestyle=dashes, linewidth=1.2, label=title)
            axes.set(xlabel=across, ylabel=up, xlim=(0, None), ylim=(0, None))
            axes.grid(color="#e4e4e4")
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(loc="upper right", frameon=False)
        return self._link(name, across, up)

    def doublings(self, name: str, across: str, up: str,
                  panels: dict[str, dict[str, Curve]]) -> str:
        """Panels that share a linear scale upwards, and double across. Returns the Markdown."""
        panels = {title: series for title, series in panels.items() if any(series.values())}
        if not panels:
            return ""
        with self._figure(name, 10, 3.4) as figure:
            all_axes = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
            for axes, (title, series) in zip(all_axes, panels.items()):
                for (label, curve), (colour, shape) in zip(series.items(), STYLES):
                    axes.plot([x for x, _ in curve], [y for _, y in curve], color=colour,
                              marker=shape, linewidth=1.2, label=label)
                axes.set(title=title, xlabel=across, xscale="log")
                ticks = sorted({x for curve in series.values() for x, _ in curve})
                axes.set_xticks(ticks, [f"{x:g}" for x in ticks])
                axes.minorticks_off()
                axes.grid(color="#e4e4e4")
                axes.spines[["top", "right"]].set_visible(False)
            all_axes[0].set_ylabel(up)
            all_axes[0].legend(loc="upper left", frameon=False)
        return self._link(name, across, up)

    @contextmanager
    def _figure(self, name: str, width: float, height: float) -> Iterator[Any]:
        """Saves the figure when the block ends."""
        import matplotlib  # type: ignore  # Late, since comparing files does not need it.
        from matplotlib.backends.backend_agg import FigureCanvasAgg  # type: ignore
        from matplotlib.figure import Figure  # type: ignore

        with matplotlib.rc_context(SETTINGS):
            figure = Figure(figsize=(width, height), layout="constrained")
            FigureCanvasAgg(figure)
            yield figure
            self.directory.mkdir(parents=True, exist_ok=True)
            figure.savefig(self.directory / f"{name}.svg", metadata={"Date": None})

    def _link(self, name: str, across: str, up: str) -> str:
        return f"![{up}, against {across}]({self.directory.name}/{name}.svg)"


def _draw_series(axes: Any, series: Series) -> None:
    for (name, points), (colour, shape) in zip(series.items(), STYLES):
        joined = [point for point in points if not point.apart]
        apart = [point for point in points if point.apart]
        axes.plot([p.x for p in joined], [p.y for p in joined], color=colour, marker=shape,
                  linewidth=1.2, label=name)
        axes.plot([p.x for p in apart], [p.y for p in apart], color=colour, marker=shape,
                  linestyle="none", markerfacecolor="none", markersize=10, markeredgewidth=1.5)


def _draw_frame(axes: Any, title: str, across: str, up: str) -> None:
    axes.set(title=title, xlabel=across, ylabel=up, yscale="log")
    axes.set_xlim(axes.dataLim.x0 * 0.75, axes.dataLim.x1 * 1.15)
    low, high = axes.dataLim.y0 / 1.7, axes.dataLim.y1 * 1.7
    axes.set_ylim(low, high)
    labelled = "2357" if high < 10 * low else "25"
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:,.10g}")
    axes.yaxis.set_minor_formatter(lambda y, _: f"{y:,.10g}" if f"{y:e}"[0] in labelled else "")
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)


def _draw_labels(axes: Any, series: Series) -> None:
    """Each label takes the first place that is clear of marks, lines and earlier labels."""
    from matplotlib.transforms import Bbox  # type: ignore

    taken = [Bbox([axes.transData.transform((p.x, p.y))] * 2).padded(8 if p.apart else 5)
             for points in series.values() for p in points]
    lines = [axes.transData.transform_path(line.get_path()) for line in axes.lines
             if line.get_linestyle() != "None" and len(line.get_xdata()) > 1]
    for points, (colour, _) in zip(series.values(), STYLES):
        for point in points:
            for place in PLACES:
                label = _label(axes, point, place, colour)
                box = label.get_window_extent().padded(1)
                if place == PLACES[-1] or not (
                        box.count_overlaps(taken)
                        or any(line.intersects_bbox(box, filled=False) for line in lines)):
                    break
                label.remove()
            taken.append(box)
            if place not in PLACES[:len(DIRECTIONS)]:
                axes.annotate("", (point.x, point.y), place, textcoords="offset points",
                              arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5})


def _label(axes: Any, point: Point, place: tuple[int, int], colour: str) -> Any:
    x, y = ((offset > 0) - (offset < 0) for offset in place)
    return axes.annotate(printable(point.label)[:20], (point.x, point.y), place,
                         textcoords="offset points", color=colour, fontsize=LABEL_POINTS,
                         ha=("center", "left", "right")[x], va=("center", "bottom", "top")[y],
                         in_layout=False)
