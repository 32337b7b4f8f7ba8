"""Times an alloc and a free beside a sorted free list in plain Python, and prints JSON.

Usage: PYTHONPATH=build/release/bindings/python /usr/bin/python3 bindings/python/bench/pairs.py

Each figure is the median of the rounds, in nanoseconds of the thread's CPU time for one pair, with
the loop. "pair" has one block live. "churn" replaces random ones of 1,000, of 64 B to 64 KiB.
"""

import argparse
import bisect
import json
import mmap
import random
import statistics
import time

import rmaheap

BUFFER_BYTES = 256 << 20
Steps = list[tuple[int, int]]  # the slot to replace, and the new size


class FreeList:
    """First fit over holes that are sorted by offset, and joined with their neighbours."""

    def __init__(self, size: int) -> None:
        self.holes = [(0, size)]

    def alloc(self, size: int) -> tuple[int, int]:
        size = (size + 63) & ~63
        for index, (offset, length) in enumerate(self.holes):
            if length > size:
                self.holes[index] = (offset + size, length - size)
                return offset, size
            if length == size:
                return self.holes.pop(index)
        raise MemoryError

    def free(self, block: tuple[int, int]) -> None:
        holes = self.holes
        offset, size = block
        index = bisect.bisect(holes, block)
        if index < len(holes) and holes[index][0] == offset + size:
            size += holes.pop(index)[1]
        if index and holes[index - 1][0] + holes[index - 1][1] == offset:
            holes[index - 1] = (holes[index - 1][0], holes[index - 1][1] + size)
        else:
            holes.insert(index, (offset, size))


def time_rmaheap(sizes: list[int], steps: Steps) -> float:
    with rmaheap.Heap.over(mmap.mmap(-1, BUFFER_BYTES), flags=rmaheap.Flag.NO_UCX) as heap:
        live: list[rmaheap.Block | None] = [heap.alloc(size) for size in sizes]
        start = time.thread_time_ns()
        for slot, size in steps:
            live[slot] = None
            live[slot] = heap.alloc(size)
        return (time.thread_time_ns() - start) / len(steps)


def time_free_list(sizes: list[int], steps: Steps) -> float:
    heap = FreeList(BUFFER_BYTES)
    live = [heap.alloc(size) for size in sizes]
    start = time.thread_time_ns()
    for slot, size in steps:
        heap.free(live[slot])
        live[slot] = heap.alloc(size)
    return (time.thread_time_ns() - start) / len(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rng = random.Random(1)
    mixed = [int(2 ** rng.uniform(6, 16)) for _ in range(1000)]
    workloads = {
        "pair": ([4096], [(0, 4096)] * options.pairs),
        "churn": (mixed, [(rng.randrange(1000), rng.choice(mixed)) for _ in range(options.pairs)]),
    }
    figures = {
        name: {contender: round(statistics.median(timer(*work) for _ in range(options.rounds)), 1)
               for contender, timer in (("rmaheap", time_rmaheap), ("free_list", time_free_list))}
        for name, work in workloads.items()}
    print(json.dumps({"version": 1, "ns_per_pair": figures}))


if __name__ == "__main__":
    main()
