"""ci/publish, once the programs are built: measures, saves, and draws the page from the file."""

import argparse
import sys
from pathlib import Path

from . import origin, page, results, sections
from .results import FAILED, ReportError
from .runner import Runner


def measure(runner: Runner, only: list[str], path: Path) -> None:
    """Saves after each section, beside the old file, which stays until the run is complete."""
    saved = results.load(path) if only and path.exists() else {}
    partial = runner.build / "partial-results.json"
    for name, module in sections.find_all().items():
        if not only or name in only:
            source = origin.describe(runner.build, runner.quick)
            section = module.collect(runner)
            if only and section.not_run:
                raise ReportError(f"cannot rerun {name}: {section.not_run}")
            section.origin = source
            saved[name] = section
            results.save(saved, partial)
    results.save(saved, path)


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/publish", description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="holds RESULTS.md and results/")
    parser.add_argument("--build", type=Path, help="the build tree; without it nothing is run")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", action="append", default=[], choices=list(sections.find_all()))
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    path = options.root / "results/results.json"
    try:
        if options.build:
            runner = Runner(options.build.resolve(), options.data, options.quick)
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
    failures = sum(row.status == FAILED for section in saved.values() for row in section.rows)
    if failures:
        print(f"publish: failed rows, which the page lists: {failures}", file=sys.stderr)
    return 1 if failures and options.build else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
