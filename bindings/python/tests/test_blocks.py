"""Heaps, blocks, views and errors."""

import copy
import ctypes
import gc
import mmap
import weakref

import numpy as np
import pytest

import rmaheap
from rmaheap import Flag, Heap
from support import PIECE, full_heap, small_heap


def test_a_block_has_keys_and_goes_with_its_last_reference():
    with Heap(max_bytes="0.5 GiB") as heap:
        block = heap.alloc(1000, alignment=8192, zero=True)
        assert (block.size, block.tag, block.address % 8192) == (1000, 0, 0)
        assert block.keys["base"] + block.offset == block.address
        assert block.keys["rkey"] and heap.ucp_context and heap.used_bytes
        assert bytes(block) == bytes(1000)
        assert (heap.stats()["live_blocks"], heap.stats()["max_bytes"]) == (1, 1 << 29)
        del block
        assert heap.stats()["live_blocks"] == 0


@pytest.mark.parametrize("view_of", [memoryview, lambda block: np.frombuffer(block, "B"),
                                     lambda block: np.ndarray(PIECE, "B", block)])
def test_a_view_keeps_its_block_heap_and_buffer(view_of):
    buffer = np.zeros(4 * PIECE, "B")
    alive = weakref.ref(buffer)
    with Heap.over(buffer, flags=Flag.NO_UCX) as heap:
        block = heap.alloc(PIECE)
    view = view_of(block)
    view[5] = 7
    assert buffer[block.offset + 5] == 7
    with pytest.raises(rmaheap.ClosedError):
        heap.alloc(1)
    del heap, block, buffer
    assert alive() is not None and view[5] == 7
    del view
    assert alive() is None


def test_over_uses_whole_pages_and_counts_from_the_start():
    buffer = mmap.mmap(-1, 4 * PIECE)
    heap = Heap.over(memoryview(buffer)[100:-1], flags=Flag.NO_UCX)
    assert heap.stats()["registered_bytes"] == 4 * PIECE - 2 * mmap.PAGESIZE
    block = heap.alloc(PIECE)
    memoryview(block)[:2] = b"hi"
    assert buffer[100 + block.offset:][:2] == b"hi"
    heap.close()
    with pytest.raises(BufferError):
        buffer.close()
    del block
    buffer.close()


@pytest.mark.parametrize("memory", [bytes(PIECE), bytearray(100), np.zeros(PIECE)[::2], 4096, None,
                                    np.empty(PIECE, object), (ctypes.py_object * PIECE)()],
                         ids=lambda memory: type(memory).__name__)
def test_over_refuses_what_it_cannot_use(memory):
    with pytest.raises((BufferError, TypeError, ValueError)):
        Heap.over(memory, flags=Flag.NO_UCX)


def test_a_device_block_has_no_buffer_and_keeps_its_owner():
    owner = np.zeros(2 * PIECE, "B")
    alive = weakref.ref(owner)
    block = Heap.over(owner.ctypes.data, owner.size, owner=owner, flags=Flag.NO_UCX,
                      memory_type=1).alloc(64)
    assert block.address == owner.ctypes.data + block.offset
    del owner
    assert alive() is not None
    with pytest.raises(BufferError, match="device"):
        memoryview(block)


def test_a_heap_that_holds_its_blocks_is_collected():
    buffer = bytearray(2 * PIECE)
    heap = Heap.over(buffer, flags=Flag.NO_UCX)
    heap.cycle = (heap, heap.alloc(1))
    del heap
    gc.collect()
    buffer.clear()  # raises while the heap holds it


def test_statuses_are_exceptions_with_the_sentence():
    heap, index = full_heap()
    with pytest.raises(rmaheap.FullError, match="128 KiB"):
        heap.alloc(PIECE)
    with pytest.raises(rmaheap.TooBigError):
        heap.alloc(2 ** 64 - 1)
    with pytest.raises(rmaheap.InvalidError, match="alignment"):
        heap.alloc(1, alignment=3)
    del index[1]
    with pytest.raises(rmaheap.FullError):
        heap.alloc_batch(PIECE, 2)
    assert heap.stats()["live_blocks"] == 7 and heap.alloc_batch(1, 0) == []


@pytest.mark.parametrize("misuse", [
    lambda heap: heap.alloc(-1), lambda heap: heap.alloc(), lambda heap: heap.alloc(1, colour=1),
    lambda heap: heap.alloc_batch(1, 2 ** 63), lambda heap: heap.alloc_wait(1, float("nan")),
    lambda heap: heap.alloc_evicting(1, None), lambda heap: rmaheap.Block(),
    lambda heap: copy.copy(heap.alloc(1)), lambda heap: copy.copy(heap), lambda heap: Heap("4Q"),
    lambda heap: Heap.__new__(Heap).alloc(1), lambda heap: heap.__init__(flags=Flag.NO_UCX),
    lambda heap: Heap(flags=1 << 40), lambda heap: Heap.over(2 ** 64 - 1, PIECE),
    lambda heap: heap.alloc(type("Closer", (), {"__index__": lambda _: heap.close() or 1})())])
def test_misuse_raises(misuse):
    with pytest.raises((TypeError, ValueError, OverflowError, MemoryError, RuntimeError)):
        misuse(small_heap())


def test_growth_the_cap_and_trim():
    heap = Heap("64M", flags=Flag.NO_UCX)
    with pytest.raises(rmaheap.AgainError):
        heap.alloc(1, no_wait=True)
    blocks = [heap.alloc(16 << 20) for _ in range(3)]
    assert heap.stats()["failures"] == {"RMH_ERR_AGAIN": 1}
    assert not heap.set_max_bytes("40M")
    blocks.clear()
    assert heap.set_max_bytes("40M")
    assert heap.trim() > 0 and heap.stats()["registered_bytes"] == 0
