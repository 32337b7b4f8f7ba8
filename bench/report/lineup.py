"""Who runs which row of the suite, and how often. The time goes where a headline or target is."""

import re

from .judge import BASELINE, FAST_MALLOCS, IDLE, LEADERS, MALLOCS, MODELS, SERVER_PEER, SUBJECT

STEADY_ROUNDS, COSTLY_ROUNDS, FEW_ROUNDS, QUICK_ROUNDS = 7, 5, 2, 2

AGAINST_MALLOC = ("pair", "small", "medium", "interleaved")
SERVERS = "values|huge|full-.*|nearly-.*"
SWEPT = "handoff-.*|full-.*"  # steady at every thread count up to the cores
PREFAULTED = ("medium", "large", "phases", "handoff-big")  # every page is touched beforehand

MINOR = "lookup-.*|inherit|interleaved|nearly-.*|grow"  # no line of the first table uses these

SLOW = (*(model for model in MODELS if model != "owner-collected"), "register-each")
SLOW_WORKLOADS = "pair|small|medium|handoff-small|grow|fill-.*|latency-registering"
# A sample of `large` spends a second on faulting its pages in.
ALSO_ON_LARGE = (SERVER_PEER, "flag-scan", "span-lists", "ucx-rcache", "jemalloc-deep", IDLE)

QUICK_WORKLOADS = ("pair", "small", "medium", "handoff-small", "fill-large",
                   "latency-registering", "full-large")
QUICK_CONTENDERS = (SUBJECT, BASELINE, SERVER_PEER, "span-lists", "register-each", "tcmalloc", IDLE)


def rounds(workload: str, contender: str, threads: int, cores: int) -> int:
    """0 leaves the row out."""
    leads = contender in (SUBJECT, *LEADERS) or (
        contender == SERVER_PEER and bool(re.fullmatch(SERVERS, workload)))
    if threads > 2:
        if leads and threads <= cores and re.fullmatch(SWEPT, workload):
            return STEADY_ROUNDS
        if threads > cores and workload.startswith(("latency", "fill-", *PREFAULTED)):
            return 0
        return FEW_ROUNDS if leads or contender == IDLE and threads <= cores else 0
    if workload == "large":
        return COSTLY_ROUNDS if leads else FEW_ROUNDS if contender in ALSO_ON_LARGE else 0
    if contender in SLOW and not re.fullmatch(SLOW_WORKLOADS, workload):
        return 0
    if workload.startswith("latency"):
        return COSTLY_ROUNDS if leads else FEW_ROUNDS if threads == 1 else 0
    if workload.startswith("fill-"):
        return FEW_ROUNDS
    most = COSTLY_ROUNDS if re.fullmatch(MINOR, workload) else STEADY_ROUNDS
    if workload in AGAINST_MALLOC:
        return most if leads or contender in FAST_MALLOCS else FEW_ROUNDS
    if contender in MALLOCS and contender not in FAST_MALLOCS:
        return 0
    return most if leads else FEW_ROUNDS


def quick_rounds(workload: str, contender: str, threads: int) -> int:
    wanted = workload in QUICK_WORKLOADS and contender in QUICK_CONTENDERS
    return QUICK_ROUNDS if wanted and threads <= (1 if workload.startswith("latency") else 2) else 0
