"""What changed between the formats of the results file."""

import re

# The setting that a section keeps, through later saves, if it was measured in an older format.
MEASURED_IN = "measured in format"

# Format 1 called live bytes "requested" after rounding each block up to 64 B.
RENAMED_SINCE_1 = {"requested_bytes": "rounded_bytes",
                   "registered_per_requested": "registered_per_rounded"}

# By section and figure, the cases that time other work than they did in format 1.
REDEFINED_SINCE_1 = {
    ("suite", "ns_per_operation"): "medium|large|phases|handoff-big",  # page faults were timed
    ("replay", "ns_per_operation"): "(cachelib|fleetbench)/.*",  # the churn was shorter
    ("blobstore", "operations_per_second"): ".*"}  # client and server had a core each


def figure_name(version: int, name: str) -> str:
    return RENAMED_SINCE_1.get(name, name) if version == 1 else name


def settings(version: int, saved: dict[str, str]) -> dict[str, str]:
    return saved | {MEASURED_IN: "1"} if version == 1 else saved


def is_redefined(section: str, figure: str, case: str) -> bool:
    cases = REDEFINED_SINCE_1.get((section, figure))
    return cases is not None and re.fullmatch(cases, case, re.DOTALL) is not None
