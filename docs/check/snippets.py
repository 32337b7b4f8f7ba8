"""Every block of C or C++ compiles, or is an excerpt. CONTRIBUTING.md gives the markers."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pages import Block, Page

LANGUAGES = {"c": "c", "cpp": "c++", "c++": "c++"}
STANDARDS = {"c": "-std=c11", "c++": "-std=c++17"}
FLAGS = ["-Wall", "-Wextra", "-Wshadow", "-Wformat=2", "-Wundef", "-Werror", "-S", "-o", "-"]
FRAGMENT_HEADERS = ["#include <rmaheap_symmetric.h>", "#include <ucp/api/ucp.h>"]


@dataclass(frozen=True)
class Toolchain:
    compilers: dict[str, str]  # by language
    flags: list[str]
    has_mpi: bool


def squeeze(lines: list[str]) -> str:
    return "\n" + "".join(line.strip() + "\n" for line in lines)


def check_excerpt(block: Block, source: Path) -> Iterator[str]:
    if not source.is_file():
        yield f"the excerpt's file {source} does not exist"
    elif not any(line.strip() for line in block.lines):
        yield "the excerpt is empty"
    elif squeeze(block.lines) not in squeeze(source.read_text(encoding="utf-8").splitlines()):
        yield f"the excerpt does not occur in {source}"


def translation_unit(page: Page, block: Block) -> str:
    origin = f'#line {block.line} "{page.path.name}"'
    fragment = re.fullmatch(r"<!-- fragment(\(.*\)) -->", block.marker)
    if not fragment:
        return "\n".join([origin, *block.lines, ""])
    includes = [line for line in block.lines if line.startswith("#include")]
    body = ["" if line in includes else line for line in block.lines]
    return "\n".join(
        [*FRAGMENT_HEADERS, *includes, f"void fragment{fragment[1]} {{", origin, *body, "}\n"])


def check_compiles(unit: str, language: str, toolchain: Toolchain) -> Iterator[str]:
    if not toolchain.has_mpi and re.search(r"#include <(rmaheap_)?mpi\.h>", unit):
        print("Open MPI not found: a block that needs it is left out")
        return
    command = [toolchain.compilers[language], "-x", language, STANDARDS[language], *FLAGS,
               *toolchain.flags, "-"]
    result = subprocess.run(command, input=unit, capture_output=True, encoding="utf-8")
    if result.returncode != 0:
        yield f"the block does not compile:\n{result.stderr}"


def check_snippets(page: Page, root: Path, toolchain: Toolchain) -> Iterator[str]:
    for block in page.blocks:
        if excerpt := re.fullmatch(r"<!-- excerpt: (\S+) -->", block.marker):
            faults = check_excerpt(block, root / excerpt[1])
        elif language := LANGUAGES.get(block.language):
            faults = check_compiles(translation_unit(page, block), language, toolchain)
        else:
            continue
        yield from (f"{page.path}:{block.line}: {fault}" for fault in faults)
