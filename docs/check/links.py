"""Every relative link leads to a file, and to a heading there if it names one."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from pages import Page, read_page

TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)")


def anchors(page: Page) -> set[str]:
    """As GitHub makes them: a repeated heading gets a number."""
    seen: Counter[str] = Counter()
    found = set()
    for line in page.prose:
        if heading := re.match(r"#{1,6} +(.*\S)", line):
            text = re.sub(r"\]\([^)]*\)", "", heading[1])
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def check_links(page: Page) -> Iterator[str]:
    for number, line in enumerate(page.prose, 1):
        for link in TARGET.finditer(re.sub(r"`[^`]*`", "", line)):
            target = link[1] or link[2]
            if re.match(r"[a-z]+:", target):
                continue
            name, _, anchor = unquote(target).partition("#")
            path = page.path.parent / name if name else page.path
            if name.startswith("/") or not path.exists():
                yield f"{page.path}:{number}: the link {target} leads to no file of the project"
            elif anchor and path.suffix == ".md" and anchor not in anchors(read_page(path)):
                yield f"{page.path}:{number}: the link {target} leads to no heading"
