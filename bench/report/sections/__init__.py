"""Sections of the report. Each module in this directory is one, and is found by being here."""

import importlib
import pkgutil
from typing import Protocol, cast

from ..judge import Metric
from ..plots import Plots
from ..results import Section
from ..runner import Runner


class SectionModule(Protocol):
    ORDER: int  # sections run, and share a heading, in this order
    HEADING: str  # where the tables say that the section was not run
    METRICS: tuple[Metric, ...]  # what the tables' losses and ci/compare judge

    def collect(self, runner: Runner) -> Section:
        """Measures."""

    def render(self, section: Section, plots: Plots) -> dict[str, list[str]]:
        """Blocks of the tables' page by heading. Links start from the top of the source tree."""


def find_all() -> dict[str, SectionModule]:
    found = {entry.name: cast(SectionModule, importlib.import_module(f"{__name__}.{entry.name}"))
             for entry in pkgutil.iter_modules(__path__)}
    return dict(sorted(found.items(), key=lambda item: item[1].ORDER))
