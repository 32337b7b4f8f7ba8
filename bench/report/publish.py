"""ci/publish, once the programs are built: measures, saves, and draws the pages from the file."""

import argparse
import sys
import traceback
from pathlib import Path

from . import headlines, origin, page, repeat, results, sections
from .results import FAILED, SKIPPED, ReportError, Results, Section
from .runner import Runner, without_paths

CRASHED = "it failed"


def measure(runner: Runner, only: list[str], path: Path) -> None:
    """The old file stays until the run is complete. The new one is saved before any drawing."""
    saved = results.load(path) if only and path.exists() else {}
    _collect(runner, only, saved, runner.build / "partial-results.json")
    results.save(saved, path)


def measure_again(runner: Runner, path: Path) -> Results:
    """Adds to the saved run how far its headline ratios move. Returns the second run."""
    saved = results.load(path)
    names = [name for name in headlines.SECTIONS if name in saved and saved[name].rows]
    if not names:
        raise ReportError(f"{path} has no headline to repeat; run ci/publish first")
    if "replay" in names and runner.data is None:
        raise ReportError("the saved run replayed public data, so --repeat needs --data too")
    second: Results = {}
    _collect(runner, names, second, runner.build / "second-results.json")
    results.save(saved | {repeat.NAME: repeat.record(saved, second)}, path)
    return second


def _collect(runner: Runner, only: list[str], into: Results, draft: Path) -> None:
    """Saves to the draft after each section."""
    for name, module in sections.find_all().items():
        if not only or name in only:
            source = origin.describe(runner.build, runner.quick)
            section = _survive(module, runner)
            if only and section.not_run:
                raise ReportError(f"cannot rerun {name}: {section.not_run}")
            section.origin = source
            for contender, cause in sorted({(row.contender, row.note) for row in section.rows
                                            if row.status == SKIPPED}):
                runner.progress(f"{name}: {contender} was skipped: {cause}")
            into[name] = section
            results.save(into, draft)


def _survive(module: sections.SectionModule, runner: Runner) -> Section:
    """A fault in one section must not cost the others their measurements."""
    try:
        return module.collect(runner)
    except Exception as error:
        traceback.print_exc()
        return Section(not_run=f"{CRASHED}: {without_paths(repr(error))[:200]}")


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/publish", description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="holds RESULTS.md and results/")
    parser.add_argument("--build", type=Path, help="the build tree; without it nothing is run")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--quick", action="store_true")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", action="append", default=[], choices=list(sections.find_all()))
    choice.add_argument("--repeat", action="store_true")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    path = options.root / "results/results.json"
    second: Results = {}
    try:
        if options.build:
            runner = Runner(options.build.resolve(), options.data, options.quick)
            if options.repeat:
                second = measure_again(runner, path)
            else:
                measure(runner, options.only, path)
        saved = results.load(path)
        page.write(saved, options.root)
    except (ReportError, OSError) as error:
        print(f"publish: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("publish: interrupted", file=sys.stderr)
        return 130
    print(f"Wrote {options.root / 'RESULTS.md'} from {path}")
    if second:
        print(repeat.summary(saved))
    failures = sum(row.status == FAILED for run in (saved, second) for section in run.values()
                   for row in section.rows)
    if failures:
        print(f"publish: failed rows: {failures}", file=sys.stderr)
    crashed = [name for name, section in saved.items() if section.not_run.startswith(CRASHED)]
    if crashed:
        print(f"publish: failed sections, to rerun with --only: {' '.join(crashed)}",
              file=sys.stderr)
    return 1 if (failures or crashed) and options.build else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
