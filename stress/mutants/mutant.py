"""A mutant: one deliberate fault, as exact replacements, and the check that must notice it.

Its file has a description, a blank line, fields, a blank line, and one or more edits:

    check: TARGET ARGUMENT...   a program of the build, which must fail
    symptom: TEXT               what it must print, so that no other failure counts
    sanitize: thread            optional: as for RMH_SANITIZE
    quick: yes                  optional: part of --quick

    --- PATH
    whole lines that occur exactly once in that file
    +++
    the lines that take their place
"""

import re
from dataclasses import dataclass
from pathlib import Path

REQUIRED_FIELDS = {"check", "symptom"}
OPTIONAL_FIELDS = {"sanitize", "quick"}


class MutantError(Exception):
    """A mutant could not be judged."""


@dataclass(frozen=True)
class Check:
    command: str
    sanitize: str

    def __str__(self) -> str:
        return self.command + (f" (-fsanitize={self.sanitize})" if self.sanitize else "")


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Mutant:
    name: str
    description: str
    check: Check
    symptom: str
    quick: bool
    edits: list[Edit]

    def apply(self, root: Path) -> dict[Path, str]:
        """The mutated text of each file that changes. Writes nothing."""
        texts: dict[Path, str] = {}
        for edit in self.edits:
            path = root / edit.path
            text = texts[path] if path in texts else path.read_text()
            pieces = re.split("^" + re.escape(edit.old), text, flags=re.MULTILINE)
            if len(pieces) != 2:
                raise MutantError(f"{self.name} must match {edit.path} once, but matches "
                                  f"{len(pieces) - 1} times; update these lines:\n{edit.old}")
            texts[path] = edit.new.join(pieces)
        return texts


def parse_fields(name: str, text: str) -> dict[str, str]:
    fields = {}
    for line in text.splitlines():
        key, _, value = line.partition(": ")
        if key not in REQUIRED_FIELDS | OPTIONAL_FIELDS or not value.strip():
            raise MutantError(f"{name} has an unknown or empty field: {line!r}")
        fields[key] = value
    if missing := REQUIRED_FIELDS - fields.keys():
        raise MutantError(f"{name} has no {min(missing)} field")
    return fields


def parse_edit(name: str, text: str) -> Edit:
    path, _, body = text.partition("\n")
    sides = re.split(r"^\+\+\+\n", body, flags=re.MULTILINE)
    if len(sides) != 2 or not sides[0]:
        raise MutantError(f"{name}: the edit of {path} needs lines to replace, then one '+++'")
    if Path(path).is_absolute() or ".." in Path(path).parts:
        raise MutantError(f"{name}: {path} is not a path within the tree")
    return Edit(path, *sides)


def load(path: Path) -> Mutant:
    name = path.stem
    head, *edits = re.split("^--- ", path.read_text(), flags=re.MULTILINE)
    description, _, field_lines = head.strip().rpartition("\n\n")
    if not description or not edits:
        raise MutantError(f"{name} needs a description, fields and at least one edit")
    fields = parse_fields(name, field_lines)
    return Mutant(name, " ".join(description.split()),
                  Check(fields["check"], fields.get("sanitize", "")), fields["symptom"],
                  fields.get("quick") == "yes", [parse_edit(name, edit) for edit in edits])
