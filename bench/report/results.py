"""The results file. Every section stores the same kind of row, and a file that loads is sound."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import migration

FORMAT = 2
MAX_FILE_BYTES = 64 << 20
MAX_LINE_BYTES = 4 << 20
OK, TIMED_OUT, SKIPPED, FAILED = "ok", "timed out", "skipped", "failed"


class ReportError(Exception):
    """A fault that the user can put right; the message names the cause."""


@dataclass
class Row:
    """One contender in one case. Each figure has one sample per repetition."""

    case: str
    threads: int
    contender: str
    status: str = OK
    note: str = ""
    figures: dict[str, list[float]] = field(default_factory=dict)

    def add(self, figure: str, value: float) -> None:
        if math.isfinite(value):
            self.figures.setdefault(figure, []).append(float(f"{value:.5g}"))

    def has(self, figure: str) -> bool:
        return self.status == OK and figure in self.figures


@dataclass
class Section:
    """One run. Its origin is the commit, date, machine and versions; a glossary explains names."""

    rows: list[Row] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    glossary: dict[str, str] = field(default_factory=dict)
    origin: dict[str, str] = field(default_factory=dict)
    not_run: str = ""

    def cases(self) -> dict[tuple[str, int], dict[str, Row]]:
        """The rows by case and thread count, then by contender."""
        cases: dict[tuple[str, int], dict[str, Row]] = {}
        for row in self.rows:
            cases.setdefault((row.case, row.threads), {})[row.contender] = row
        return cases

    def cores(self) -> int | None:
        cores = self.origin.get("Cores", "")
        return int(cores) if re.fullmatch("[0-9]{1,9}", cores) else None

    def is_crowded(self, threads: int) -> bool:
        return threads > (self.cores() or threads)


Results = dict[str, Section]


def save(results: Results, path: Path) -> None:
    """Writes one row per line, and replaces the file only when the new one is whole."""
    sections = {name: asdict(section) for name, section in results.items()}
    text = json.dumps({"format": FORMAT, "sections": sections}, separators=(",", ":"))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(text.replace('{"case":', '\n{"case":') + "\n", encoding="utf-8")
    draft.replace(path)


def load(path: Path) -> Results:
    try:
        return _read_results(json.loads(_read_within_limits(path)))
    except OSError as error:
        raise ReportError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ReportError(f"{path}: not JSON: {error}") from error
    except ReportError as error:
        raise ReportError(f"{path}: {error!s:.500}") from error


def _read_within_limits(path: Path) -> bytearray:
    content = bytearray()
    with path.open("rb") as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            _require(len(line) <= MAX_LINE_BYTES, f"a line is over {MAX_LINE_BYTES >> 20} MiB")
            content += line
            _require(len(content) <= MAX_FILE_BYTES, f"larger than {MAX_FILE_BYTES >> 20} MiB")
    return content


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise ReportError(cause)


def _member(parent: Any, name: str, kind: type) -> Any:
    _require(isinstance(parent, dict) and type(parent.get(name)) is kind,
             f"not a results file: '{name:.80}' is missing or of the wrong type")
    return parent[name]


def _texts(parent: Any, name: str) -> dict[str, str]:
    texts = _member(parent, name, dict)
    return {key: _member(texts, key, str) for key in texts}


def _read_results(document: Any) -> Results:
    version = _member(document, "format", int)
    _require(version <= FORMAT, f"format {version} is newer than {FORMAT}; use a newer checkout")
    _require(version >= 1, f"there is no format {version}")
    return {
        name: Section([_read_row(row, version) for row in _member(section, "rows", list)],
                      migration.settings(version, _texts(section, "settings")),
                      _texts(section, "glossary"), _texts(section, "origin"),
                      _member(section, "not_run", str))
        for name, section in _member(document, "sections", dict).items()
    }


def _read_row(entry: Any, version: int) -> Row:
    row = Row(_member(entry, "case", str), _member(entry, "threads", int),
              _member(entry, "contender", str), _member(entry, "status", str),
              _member(entry, "note", str), _member(entry, "figures", dict))
    where = f"{row.case!r:.80} of {row.contender!r:.80}"
    _require(row.status in (OK, TIMED_OUT, SKIPPED, FAILED), f"{where} has an unknown status")
    _require(row.threads > 0, f"{where} has no threads")
    for name in row.figures:
        samples = _member(row.figures, name, list)
        _require(bool(samples) and all(type(x) in (int, float) and 0 <= x < 1e30 for x in samples),
                 f"{where}: {name!r:.80} must be a list of finite numbers, none negative")
    row.figures = {migration.figure_name(version, name): row.figures[name] for name in row.figures}
    return row
