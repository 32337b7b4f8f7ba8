"""The reference pages agree with the headers and the library's sources."""

import re
from collections.abc import Iterator
from pathlib import Path

from pages import read_page

CONFIGS = ["rmh_config_t", "rmh_symmetric_config_t"]


def read_code(paths: list[Path]) -> str:
    """Without comments, and with adjacent string literals joined."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    return re.sub(r'"\s*\n\s*"', "", re.sub(r"/\*.*?\*/", "", text, flags=re.S))


def library_sources(root: Path) -> str:
    return read_code([path for path in root.glob("alloc/**/*.c")
                      if not {"tests", "tools"} & set(path.relative_to(root).parts)])


def cells(page: Path, columns: int, heading: str = "") -> Iterator[str]:
    """The first cells of each table row, in one section with its subsections, or in the page."""
    wanted, depth = not heading, 0
    for line in read_page(page).prose:
        if heading and line.startswith("#"):
            level = len(line) - len(line.lstrip("#"))
            if not wanted or level <= depth:
                wanted, depth = line.lstrip("# ") == heading, level
        elif wanted and line.startswith("|"):
            yield from line.split("|")[1:1 + columns]


def listed(page: Path, columns: int, heading: str = "") -> set[str]:
    return {name for cell in cells(page, columns, heading)
            for name in re.findall(r"`(\w+)`", cell)}


def compare(page: Path, kind: str, real: set[str], documented: set[str]) -> Iterator[str]:
    if not real:
        yield f"{page}: the check finds no {kind} in the code"
    yield from (f"{page}: no row for the {kind} {name}" for name in sorted(real - documented))
    yield from (f"{page}: there is no {kind} {name}" for name in sorted(documented - real))


def check_api(page: Path, headers: str) -> Iterator[str]:
    functions = re.findall(r"^(?!typedef)(?:\w[^(\n]*)?\b(rmh_\w+)\(", headers, re.M)
    statuses = re.findall(r"\b(RMH_OK|RMH_ERR_\w+) *=", headers)
    documented = listed(page, 1, "Functions") | listed(page, 1, "Statuses")
    yield from compare(page, "function or status", {*functions, *statuses}, documented)


def check_settings(page: Path, headers: str, sources: str) -> Iterator[str]:
    for config in CONFIGS:
        body = re.search(rf"\{{([^{{}}]*)\}} {config};", headers)
        fields = set(re.findall(r"(\w+)(?:\[\w+\]|\)\([^;]*\))?;", body[1] if body else ""))
        yield from compare(page, f"field of {config}", fields, listed(page, 1, f"`{config}`"))

    flags = re.findall(r"\b(RMH_\w+) = 1\w* <<", headers)
    variables = re.findall(r'"((?:RMH|UCX)_[A-Z0-9_]+)"', sources)
    documented = {name for name in listed(page, 3, "Settings")
                  if name.startswith(("RMH_", "UCX_"))}
    yield from (f"{page}: no row for the flag or variable {name}"
                for name in sorted({*flags, *variables} - documented))
    yield from (f"{page}: there is no flag or variable {name}" for name in sorted(documented)
                if name not in variables and not re.search(rf"\b{name} =|#define {name} ", headers))


def check_messages(page: Path, sources: str) -> Iterator[str]:
    """A first cell that is all code quotes a message, with an ellipsis for what it leaves out."""
    for cell in cells(page, 1):
        if quoted := re.fullmatch(r" `([^`]+)` ", cell):
            if not re.search(".*".join(re.escape(part.strip()) for part in quoted[1].split("…")),
                             sources):
                yield f"{page}: the library has no message '{quoted[1]}'"


def check_reference(root: Path) -> Iterator[str]:
    paths = [*root.glob("alloc/include/*.h"), *root.glob("alloc/backends/*/rmaheap_*.h")]
    headers = read_code(sorted(paths))
    sources = library_sources(root)
    yield from check_api(root / "docs/api.md", headers)
    yield from check_settings(root / "docs/api.md", headers, sources)
    yield from check_messages(root / "docs/operating.md", sources)
