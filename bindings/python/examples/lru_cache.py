"""An LRU cache of NumPy arrays in one buffer. When it is full, the heap names what to evict."""

import itertools
import mmap
import random
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rmaheap


@dataclass
class Entry:
    block: Any  # an rmaheap.Block, which type checkers know as a buffer only from Python 3.12 on
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    last_use: int


class ArrayCache:
    """For one thread. Keys are above 0, since they serve as tags."""

    def __init__(self, buffer: mmap.mmap) -> None:
        self.heap = rmaheap.Heap.over(buffer, flags=rmaheap.Flag.NO_UCX)
        self.entries: OrderedDict[int, Entry] = OrderedDict()
        self.clock = itertools.count(1)
        self.evictions = 0

    def get(self, key: int) -> NDArray[Any] | None:
        """A view, not a copy. Its value is not evicted while it lasts."""
        entry = self.entries.get(key)
        if entry is None:
            return None
        self.entries.move_to_end(key)
        entry.last_use = next(self.clock)
        return np.frombuffer(entry.block, entry.dtype).reshape(entry.shape)

    def put(self, key: int, array: NDArray[Any]) -> None:
        self.entries.pop(key, None)
        oldest = next((entry.block.address for entry in self.entries.values()), 0)
        block = self.heap.alloc_evicting(array.nbytes, self.evict, cost=self.cost, near=oldest)
        block.tag = key
        entry = self.entries[key] = Entry(block, array.dtype, array.shape, next(self.clock))
        np.frombuffer(entry.block, array.dtype)[:] = array.ravel()

    def cost(self, block: rmaheap.Block) -> int | None:
        entry = self.entries.get(block.tag)
        return entry.last_use if entry and entry.block is block else None

    def evict(self, block: rmaheap.Block) -> None:
        del self.entries[block.tag]
        self.evictions += 1


def value_of(key: int) -> NDArray[np.float32]:
    return np.full((16 + key % 48, 256), key, np.float32)


def main() -> None:
    cache = ArrayCache(mmap.mmap(-1, 4 << 20))
    cache.put(1, value_of(1))
    held = cache.get(1)
    hits = 0
    for key in random.Random(1).choices(range(2, 200), k=2000):
        found = cache.get(key)
        if found is None:
            cache.put(key, value_of(key))
        else:
            assert np.array_equal(found, value_of(key))
            hits += 1
    assert held is not None and np.array_equal(held, value_of(1)) and 1 in cache.entries
    assert hits and cache.evictions
    print(f"{hits} hits, {cache.evictions} evictions, {len(cache.entries)} arrays kept")


if __name__ == "__main__":
    main()
