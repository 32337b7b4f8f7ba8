"""RESULTS.md, for someone choosing an allocator. Its length does not grow with the rows."""

from ..plots import Plots
from ..results import Results, Section
from ..sections import bindings, cores, peak
from . import choice, losses, method, names, topics

OPENING = ("How rmaheap compares with other ways to get memory that is registered with UCX. "
           "No RDMA hardware took part. `ci/publish` generates this page and "
           "[the full tables](results/tables.md).")


def chapters(results: Results, plots: Plots) -> dict[str, list[str]]:
    def section(name: str) -> Section:
        return results.get(name, Section())

    return {
        "Names": names.render(),
        "Should I use this?": choice.render(results),
        "Time against pinned memory": topics.cache_size(section("cache"), plots),
        "A full heap, and eviction": [*topics.full_heap(section("suite")),
                                      *topics.evicting(section("eviction"))],
        peak.HEADING: peak.summary(section("peak"), plots),
        "Latency while growing": topics.growing(section("suite")),
        cores.HEADING: cores.summary(section("cores"), plots),
        "A blob store, end to end": topics.blob_store(section("blobstore")),
        bindings.HEADING: bindings.summary(section("bindings")),
        "What the 64 B minimum costs": topics.tiny_blocks(section("minimum"), section("replay")),
        "Where we lose": [names.other_models(), *losses.render(results)],
        "Method": method.render(results)}
