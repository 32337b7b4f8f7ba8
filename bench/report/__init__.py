"""The report: runs the benchmarks, saves their samples, and draws RESULTS.md from the file."""

import os
import sys


def _fail_briefly(_kind: object, error: BaseException, _traceback: object) -> None:
    """Exits with 2, because 1 is a verdict on the figures."""
    short = isinstance(error, MemoryError)
    cause = "out of memory; raise the limit (ulimit -v)" if short else f"{error!r:.300}"
    print(f"report: {cause}", file=sys.stderr, flush=True)
    os._exit(2)


# Before any module's imports, which can run out of memory too. PYTHONDEVMODE=1 keeps tracebacks.
if not sys.flags.dev_mode:
    sys.excepthook = _fail_briefly
