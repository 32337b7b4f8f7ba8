"""Threads, waits, signals, fork, imports and exit."""

import json
import random
import runpy
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rmaheap
from support import PIECE, full_heap, run, small_heap

PACKAGE = Path(__file__).parents[1]


def test_threads_evict_each_others_blocks_but_none_in_use():
    heap, index = small_heap(64), {}

    def evict(victim):
        time.sleep(0)
        index.pop(victim.tag, None)

    def work(seed):
        print("seed", seed)
        rng = random.Random(seed)
        for step in range(500):
            block = heap.alloc_evicting(rng.randrange(1, 2 * PIECE), evict, zero=step % 2)
            block.tag = seed * 1000 + step
            index[block.tag] = block
            memoryview(block)[:] = pattern = bytes([seed]) * block.size
            time.sleep(0)
            assert bytes(block) == pattern

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
    assert heap.stats()["live_blocks"] == len(index) < 2000


def test_a_wait_ends_by_timeout_free_or_close():
    heap, index = full_heap()
    with pytest.raises(rmaheap.FullError):
        heap.alloc_wait(PIECE, 0.12)
    with pytest.raises(rmaheap.TooBigError):
        heap.alloc_wait(9 * PIECE)
    with ThreadPoolExecutor(2) as pool, heap:
        served = pool.submit(heap.alloc_wait, PIECE)
        time.sleep(0.02)
        assert not served.done()
        del index[1]
        assert served.result(30).size == PIECE
        waits = [pool.submit(heap.alloc_wait, PIECE) for _ in range(2)]
        time.sleep(0.02)
    assert all(isinstance(wait.exception(), rmaheap.ClosedError) for wait in waits)


def test_ctrl_c_ends_a_wait():
    assert run("""
        import os, signal, threading
        from support import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        heap, index = full_heap()
        try:
            threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT)).start()
            heap.alloc_wait(PIECE)
        except KeyboardInterrupt:
            print("interrupted")
        """) == "interrupted\n"


def test_exit_with_live_blocks_waits_and_callbacks():
    assert run("""
        import os, threading, time
        from support import *
        view = memoryview(Heap().alloc(100))
        heap, index = full_heap()
        inside = threading.Event()
        def linger(victim):
            while True:
                inside.set()
                time.sleep(0.0001)
        threading.Thread(target=heap.alloc_wait, args=(PIECE,), daemon=True).start()
        threading.Thread(target=heap.alloc_evicting, args=(PIECE, linger), daemon=True).start()
        inside.wait()
        class Late:
            def __del__(self, sleep=time.sleep, write=os.write):
                sleep(0.02)
                self.heap.close()
                self.index.clear()
                write(1, b"finalised")
        sys.late = Late()
        sys.late.heap, sys.late.index = heap, index
        """) == "finalised"


def test_a_forked_child_leaves_its_parent_alone():
    assert run("""
        import os, threading, time
        from support import *
        heap, index = full_heap()
        memoryview(index[1])[0] = 7
        threading.Thread(target=heap.alloc_wait, args=(8 * PIECE,), daemon=True).start()
        time.sleep(0.02)
        if os.fork() == 0:
            memoryview(index[1])[0] = 9
            index.clear()
            assert heap.alloc_wait(PIECE, 1)  # not behind the parent's wait
            heap.close()
            sys.exit()
        print(os.wait()[1], memoryview(index[1])[0])
        """) == "0 7\n"


def test_a_callback_may_fork():
    assert run("""
        import os
        from support import *
        heap, index = full_heap()
        children = []
        block = heap.alloc_evicting(PIECE, lambda b: (index.pop(b.tag), children.append(os.fork())))
        memoryview(block)[0] = 1
        if children[0]:
            print(os.wait()[1])
        """) == "0\n"


@pytest.mark.parametrize("modules", ["numpy, rmaheap", "rmaheap, numpy"])
def test_either_order_of_imports(modules):
    assert run(f"""
        import {modules}
        print(numpy.frombuffer(rmaheap.Heap().alloc(80, zero=True)).sum())
        """) == "0.0\n"


def test_the_benchmark_reports_both_contenders(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmark", "--pairs=100", "--rounds=1"])
    runpy.run_path(str(PACKAGE / "bench/pairs.py"), run_name="__main__")
    assert set(json.loads(capsys.readouterr().out)["ns_per_pair"]["churn"]) == {"rmaheap",
                                                                                "free_list"}
