"""Heap: the calls that are shorter in Python. Memory safety does not depend on this file."""

import math
import threading
import time
from typing import TypeVar

from . import _core
from ._settings import Size, to_bytes

_Self = TypeVar("_Self", bound="Heap")

_SIGNAL_INTERVAL = 0.1  # seconds for which the main thread waits without handling signals
_LONGEST_WAIT = 1e9  # seconds whose nanoseconds fit 64 bits
_NO_ROOM = (_core.FullError, _core.AgainError, _core.RegisterError, _core.NoMemoryError)


class Heap(_core.HeapBase):
    """Registered memory. The settings are those of docs/api.md, and 0 means the default."""

    def __init__(self, max_bytes: Size = 0, *, initial_bytes: Size = 0, max_pool_bytes: Size = 0,
                 max_pools: int = 0, cache_bytes: Size = 0, max_cached_size: Size = 0,
                 headroom_bytes: Size = 0, start_threads: int = 0, flags: int = 0,
                 placement: int = 0, numa_nodes: int = 0, memory_type: int = 0) -> None:
        self._open(max_bytes=to_bytes(max_bytes), initial_bytes=to_bytes(initial_bytes),
                   max_pool_bytes=to_bytes(max_pool_bytes), max_pools=max_pools,
                   cache_bytes=to_bytes(cache_bytes), max_cached_size=to_bytes(max_cached_size),
                   headroom_bytes=to_bytes(headroom_bytes), start_threads=start_threads,
                   flags=flags, placement=placement, numa_nodes=numa_nodes, memory_type=memory_type)

    @classmethod
    def over(cls: type[_Self], memory: object, length: Size | None = None, *, owner: object = None,
             cache_bytes: Size = 0, max_cached_size: Size = 0, flags: int = 0,
             memory_type: int = 0) -> _Self:
        """A heap of the whole pages of a writable buffer, or of `length` bytes at an address.

        The buffer and `owner` are held until the heap is closed and its last block is gone.
        """
        if isinstance(memory, (int, tuple)) and length is None:
            raise TypeError("Heap.over takes a buffer, or an address and a length")
        heap = cls.__new__(cls)
        heap._open(memory if length is None else (memory, to_bytes(length)), owner,
                   cache_bytes=to_bytes(cache_bytes), max_cached_size=to_bytes(max_cached_size),
                   flags=flags, memory_type=memory_type)
        return heap

    def alloc_wait(self, size: int, timeout: float | None = None, *, alignment: int = 0,
                   zero: bool = False, headroom: bool = False) -> _core.Block:
        """Waits for room, and raises the last refusal after `timeout` seconds.

        Only the main thread handles signals, so only its waits leave the queue and join it again.
        """
        if timeout is not None and not timeout >= 0:
            raise _core.InvalidError(f"the timeout is {timeout}; give None, or 0 or more seconds")
        is_main = threading.get_ident() == threading.main_thread().ident
        longest = _SIGNAL_INTERVAL if is_main else _LONGEST_WAIT
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            start = time.monotonic()
            seconds = max(0.0, min(longest, deadline - start))
            try:
                return self._wait(size, alignment, zero, headroom, math.ceil(seconds * 1e9))
            except _NO_ROOM:
                # A refusal that comes early is one that no wait would change.
                if seconds < longest or time.monotonic() - start < seconds / 2:
                    raise

    def trim(self, keep_bytes: Size = 0) -> int:
        """Releases empty pools, and returns their bytes."""
        return self._trim(to_bytes(keep_bytes))

    def set_max_bytes(self, max_bytes: Size) -> bool:
        """Sets the cap, and says whether the heap is within it. Repeat the call until it is."""
        return self._set_max_bytes(to_bytes(max_bytes))

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
