"""Eviction, and callbacks that misbehave."""

import numpy as np
import pytest

import rmaheap
from support import PIECE, full_heap


@pytest.mark.parametrize("zero", [False, True])  # with the GIL held, and released
def test_the_cheapest_block_goes(zero):
    heap, index = full_heap()
    offset = index[5].offset
    block = heap.alloc_evicting(PIECE, lambda victim: index.pop(victim.tag), zero=zero,
                                cost=lambda candidate: 1 if candidate.tag == 5 else None)
    assert block.offset == offset and len(index) == 7


def test_blocks_in_use_are_never_offered():
    heap, index = full_heap(4)
    views = [memoryview(index.pop(1)), np.frombuffer(index[2]), np.ndarray(1, "B", index[3])]
    index[4].tag = 0
    offered = []
    with pytest.raises(rmaheap.BusyError):
        heap.alloc_evicting(PIECE, offered.append, near=index[2].address)
    assert not offered
    del views[1]
    assert heap.alloc_evicting(PIECE, lambda victim: index.pop(victim.tag)) and 2 not in index


def test_a_victim_that_the_callback_keeps_stays_whole():
    heap, index = full_heap()
    views = []
    with pytest.raises(rmaheap.BusyError):
        heap.alloc_evicting(PIECE, lambda victim: views.append(memoryview(index.pop(victim.tag))))
    assert len(views) == heap.stats()["live_blocks"] == 8


@pytest.mark.parametrize("zero", [False, True])
@pytest.mark.parametrize("role", ["evict", "cost"])
def test_an_exception_reaches_the_caller(role, zero):
    heap, index = full_heap()

    def fail(block):
        del index[block.tag]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        heap.alloc_evicting(PIECE, **{"evict": print, role: fail}, zero=zero)
    assert len(index) == 7
    index.clear()
    assert heap.alloc(8 * PIECE)


def test_a_cost_must_be_a_number():
    heap, index = full_heap()
    with pytest.raises(TypeError):
        heap.alloc_evicting(PIECE, print, cost=str)


@pytest.mark.parametrize("role", ["evict", "cost"])
def test_a_callback_may_drop_everything_and_close(role):
    heap, index = full_heap()

    def wreck(block):
        index.clear()
        heap.trim()
        assert heap.stats()["live_blocks"] == 1
        heap.close()

    with pytest.raises(rmaheap.ClosedError):
        heap.alloc_evicting(2 * PIECE, **{"evict": print, role: wreck})


def test_a_callback_may_evict_but_not_without_end():
    heap, index = full_heap(64)
    inner = []

    def evict(victim):
        del index[victim.tag]
        inner.append(heap.alloc_evicting(PIECE, lambda other: index.pop(other.tag)))

    def recurse(victim):
        heap.alloc_evicting(PIECE, recurse)

    with pytest.raises(RecursionError):
        heap.alloc_evicting(PIECE, recurse)
    assert heap.alloc_evicting(PIECE, evict).address != inner[0].address
