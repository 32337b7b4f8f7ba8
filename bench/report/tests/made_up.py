"""A full run's results with made-up figures: rmaheap takes 10 ns and pins 64 MiB everywhere."""

from report.judge import ALTERNATIVES, MALLOCS, MODELS, SERVER_PEER, SUBJECT
from report.results import Row, Section
from report.sections import bindings, blobstore, cache, eviction, minimum, peak, suite

WORKLOADS = ("pair", "batch", "small", "medium", "large", "handoff-small", "handoff-big", "phases",
             "grow", "latency", "latency-registering", *suite.BIG_VALUES)
DATA = ("cachelib/a", "cachelib/b", "fleetbench/c", "minimalloc/d", "mooncake/e")
EVERYONE = (SUBJECT, *ALTERNATIVES, SERVER_PEER, *MODELS, *MALLOCS)


def row(case, threads, contender, peers_cost):
    cost = 1 if contender == SUBJECT else peers_cost
    figures = {"ns_per_operation": 10 * cost, "registered_bytes": 2**26 * cost,
               "registered_per_requested": 2 * cost, "registered_per_rounded": cost,
               "seconds": cost, "occupancy": 0.9, "operations_per_second": 1000 / cost,
               "hit_rate": 0.5, "fill": 0.9, "worst_put_bytes": 2**20, "ns_per_put": cost,
               "modelled_transfers": cost}
    if case.startswith("step"):
        figures |= {"requested_bytes": 2**25, "cap_bytes": 0 if case == "step 0" else 2**26,
                    "registrations": 4 * cost, "refusals": 0}
    if case.startswith("latency"):
        figures["p9999_ns"] = cost
    return Row(case, threads, contender, figures={name: [x] for name, x in figures.items()})


def full_run(cores=2, peers_cost=2):
    def section(cases, contenders, counts=(1,)):
        return Section([row(case, threads, name, peers_cost) for case in cases for threads in counts
                        for name in contenders], {"live bytes": "1G"},
                       origin={"Cores": str(cores), "Run": "full"})

    return {
        "suite": section(WORKLOADS, EVERYONE, [2**n for n in range(cores.bit_length() + 1)]),
        "cache": section([cache.case_of(workload, setting) for workload in cache.SETTINGS
                          for setting in (cache.DEFAULT, "64M")], cache.SWEPT),
        "replay": section(DATA, EVERYONE),
        "minimum": section([f"{size} B" for size in minimum.SIZES], EVERYONE),
        "eviction": section([f"Zipf {zipf}, {policy}" for zipf in eviction.ZIPFS
                             for policy in eviction.POLICIES], (SUBJECT, SERVER_PEER)),
        "cores": section(["large"], (SUBJECT, SERVER_PEER), (1, 64)),
        "peak": section([f"step {step}" for step in range(3)], peak.NAMES),
        "bindings": section([*bindings.PYTHON_CASES.values(), "Rust a", "Rust b", "Rust c"],
                            (SUBJECT, "C")),
        "blobstore": section([case.name for case in blobstore.CASES], blobstore.SERVERS)}
