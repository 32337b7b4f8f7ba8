"""What the binding's tests share."""

import mmap
import subprocess
import sys
import textwrap

from rmaheap import Flag, Heap

PIECE = 1 << 17


def small_heap(pieces=8):
    return Heap.over(mmap.mmap(-1, pieces * PIECE), flags=Flag.NO_UCX)


def full_heap(pieces=8):
    """A heap, and all of its blocks by their tags."""
    heap = small_heap(pieces)
    index = dict(enumerate(heap.alloc_batch(PIECE, pieces), 1))
    for tag in index:
        index[tag].tag = tag
    return heap, index


def run(script):
    """Runs a script in a new interpreter, which must succeed and report nothing."""
    prelude = f"import sys; sys.path.insert(0, {__file__.rpartition('/')[0]!r})\n"
    result = subprocess.run([sys.executable, "-B", "-X", "dev", "-W", "ignore::DeprecationWarning",
                             "-c", prelude + textwrap.dedent(script)],
                            capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, ""), result
    return result.stdout
