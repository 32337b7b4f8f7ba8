"""The manual's pages, split into prose and fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^\s`]*)[^`]*")


@dataclass(frozen=True)
class Block:
    language: str
    marker: str  # the last line of text above the fence
    line: int  # of the block's first line
    lines: list[str]


@dataclass(frozen=True)
class Page:
    path: Path
    prose: list[str]  # every line, with those of blocks left empty
    blocks: list[Block]


def read_page(path: Path) -> Page:
    page = Page(path, [], [])
    fence = marker = ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        opening = None if fence else FENCE.fullmatch(line)
        page.prose.append("" if fence or opening else line)
        if opening:
            fence = opening[1]
            page.blocks.append(Block(opening[2].lower(), marker, number + 1, []))
            marker = ""
        elif not fence:
            marker = line.strip() or marker
        elif line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            fence = ""
        else:
            page.blocks[-1].lines.append(line)
    return page


def read_manual(root: Path) -> list[Page]:
    paths = [*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("examples/*/README.md")]
    return [read_page(path) for path in sorted(paths)]
