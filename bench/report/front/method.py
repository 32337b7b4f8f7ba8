"""The method in brief: the machine, the samples, how well they repeat, and whose data it is."""

from .. import repeat
from ..markdown import escape
from ..results import Results, Section
from ..sections import replay


def render(results: Results) -> list[str]:
    suite = results.get("suite", Section())
    public = results.get("replay", Section())
    rounds = suite.settings.get("rounds", suite.settings.get("repetitions", "several"))
    seconds = suite.settings.get("seconds per sample")
    points = [
        f"**Machine.** {_machine(results)}",
        "**Samples.** Each has a process of its own, and contenders take turns for up to "
        f"{escape(rounds.partition(',')[0])} rounds{f' of {escape(seconds)} s' if seconds else ''}."
        " The first table averages the rounds whose ratios form the middle half, and takes the "
        "geometric mean over a line's workloads on 1 and 2 threads; public data runs on one. Other "
        "figures are medians.",
        f"**Repeatability.** {repeat.summary(results)}",
        "**No NIC.** Registration goes through real UCX but pins nothing. That flatters whoever "
        "registers often. Pages are faulted in before the timing, as pinning would do, except "
        "while a heap grows.",
        "**Your own sizes** can be [replayed](docs/benchmarks.md#replaying-your-own-workload), "
        "and everything here "
        "[reproduced](docs/benchmarks.md)."]
    return ["\n".join(f"- {point}" for point in points),
            "The public data, each set under the Apache License 2.0, is replayed with "
            f"{replay.live_bytes(public)} live:"
            if public.rows else "The public data was not replayed.", replay.credits(public)]


def _machine(results: Results) -> str:
    origins = [section.origin for section in results.values() if section.rows]
    if not origins:
        return "Unknown."

    def fact(key: str) -> str:
        """A section may have been rerun elsewhere, or later."""
        return escape(" and ".join(dict.fromkeys(o.get(key, "unknown") for o in origins)))

    virtual = "virtual " if fact("Virtual machine") == "yes" else ""
    return (f"{fact('Processor')}, {fact('Cores')} {virtual}cores, {fact('Memory')}; "
            f"{fact('System')}. Measured on {fact('Date')}, at commit {fact('Commit')}. No time is "
            "projected to more cores.")
