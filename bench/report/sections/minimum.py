"""What the smallest block of 64 B costs: heaps that hold tiny blocks of one size."""

import tempfile
from pathlib import Path

from .. import replays
from ..judge import RIVALS, SUBJECT, Metric
from ..markdown import grid
from ..plots import Plots
from ..results import Section
from ..runner import Runner

ORDER = 32
HEADING = "Memory"
OVERHEAD = Metric(replays.PER_REQUESTED, "Pinned over requested, tiny blocks", portable=True)
METRICS = (OVERHEAD,)

SIZES = (8, 32, 64, 100)


def collect(runner: Runner) -> Section:
    blocks, sizes = (500_000, SIZES[:1]) if runner.quick else (4_000_000, SIZES)
    section = Section(settings={"live blocks": f"{blocks:,}", "repetitions": "1"})
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "sizes.csv"
        for index, size in enumerate(sizes, 1):
            runner.progress(f"minimum {index}/{len(sizes)}: {size} B")
            file.write_text(f"size,rate,live\n{size},1,1\n")
            report = replays.play(runner, file, (SUBJECT, *RIVALS),
                                  [f"--live-bytes={size * blocks}", "--repetitions=1"])
            section.rows += replays.read_rows(f"{size} B", report)
    return section


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: ["### Tiny blocks", "Every live block has the one size.",
                      grid(section, OVERHEAD)]}
