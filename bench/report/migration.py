"""What the figures of an older results file are called in the present format."""

# Format 1 called live bytes "requested" after rounding each block up to 64 B.
ROUNDED_IN_FORMAT_1 = {"requested_bytes": "rounded_bytes",
                       "registered_per_requested": "registered_per_rounded"}


def figure_name(version: int, name: str) -> str:
    return ROUNDED_IN_FORMAT_1.get(name, name) if version == 1 else name
