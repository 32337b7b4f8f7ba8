"""Where a run's figures come from. Nothing here names a host, a user or a path."""

import os
import platform
import re
import subprocess
from datetime import datetime, timezone
from pathlib import Path

PACKAGES = ("libucx0", "liburcu8", "libjemalloc2", "libmimalloc2.0", "libtcmalloc-minimal4",
            "libc6", "libbenchmark-dev", "valgrind")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def describe(build: Path, quick: bool) -> dict[str, str]:
    changed = _ask("git", "status", "--porcelain", "--", ":!RESULTS.md", ":!results")
    commit = _ask("git", "rev-parse", "--short", "HEAD") or "unknown"
    compiler = _find(build / "CMakeCache.txt", r"^CMAKE_C_COMPILER:\w+=(.*)")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = _ask("dpkg-query", "--show", "--showformat=${Package} ${Version}\n", *PACKAGES)
    return {
        "Commit": commit + (" with uncommitted changes" if changed else ""),
        "Date": datetime.now(timezone.utc).strftime("%Y-%m-%d"),
        "Run": "quick" if quick else "full",
        "Processor": _find(Path("/proc/cpuinfo"), r"^model name\s*: (.*)"),
        "Cores": str(cores()),
        "Virtual machine": "yes" if _find(Path("/proc/cpuinfo"), "(hypervisor)", "") else "no",
        "Memory": f"{memory / 2**30:.0f} GiB",
        "Transparent huge pages": _find(Path("/sys/kernel/mm/transparent_hugepage/enabled"),
                                        r"\[(\w+)\]"),
        "System": _find(Path("/etc/os-release"), r'^PRETTY_NAME="(.*)"')
        + f", Linux {platform.release().split('-')[0]}, {platform.machine()}",
        "Compiler": _ask(compiler, "--version").partition("\n")[0] or "unknown",
        "Build type": _find(build / "CMakeCache.txt", r"^CMAKE_BUILD_TYPE:\w+=(.*)"),
        "Packages": ", ".join(versions.splitlines()) or "unknown",
    }


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""


def _find(path: Path, pattern: str, otherwise: str = "unknown") -> str:
    try:
        match = re.search(pattern, path.read_text(errors="replace"), re.MULTILINE)
    except OSError:
        return otherwise
    return match[1] if match else otherwise
