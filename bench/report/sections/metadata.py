"""Resident metadata, as the kernel counts it for `rmh-probe resident`."""

from ..judge import Metric
from ..markdown import subject_table
from ..plots import Plots
from ..probes import read_row
from ..results import Section
from ..runner import Runner

ORDER = 35
HEADING = "Memory"
SHARE = Metric("resident_per_registered", "Resident metadata, % of the heap", portable=True,
               unit=0.01)
METRICS = (SHARE,)
COLUMNS = (Metric("live_bytes", "Live, MiB", unit=2**20),
           Metric("registered_bytes", "Registered, MiB", unit=2**20),
           Metric("resident_bytes", "Resident metadata, MiB", unit=2**20), SHARE)

MIXES = {"64 B": (64, 64), "16 B to 1 KiB": (16, 2**10), "4 KiB": (2**12, 2**12),
         "1 to 64 KiB": (2**10, 2**16), "64 KiB to 4 MiB": (2**16, 2**22)}


def collect(runner: Runner) -> Section:
    live = 2**26 if runner.quick else 2**30
    section = Section(settings={"live bytes": f"{live >> 20} MiB", "repetitions": "1"})
    for index, (mix, sizes) in enumerate(MIXES.items(), 1):
        runner.progress(f"metadata {index}/{len(MIXES)}: {mix}")
        row = read_row(mix, runner.run([runner.probe, "resident", *map(str, (*sizes, live))]))
        if row.has("resident_bytes"):
            row.add(SHARE.figure,
                    row.figures["resident_bytes"][0] / row.figures["registered_bytes"][0])
        section.rows.append(row)
    return section


def render(section: Section, plots: Plots) -> dict[str, list[str]]:
    return {HEADING: [
        "### Resident metadata",
        "How much a process's anonymous resident memory grows when it creates a heap, fills it "
        "and replaces blocks at random. The blocks themselves have no memory here, and the "
        "kernel's page tables are left out. This is measured; the metadata figures above are "
        "each contender's own estimate.",
        subject_table("Block sizes", COLUMNS,
                      {case: rows for (case, _), rows in section.cases().items()})]}
