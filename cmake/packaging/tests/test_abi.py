"""The check of the ABI refuses each kind of break in the real headers, and lets them grow."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Tree:
    """Copies of the headers and the baseline, and a library of empty functions."""

    def __init__(self, directory):
        self.directory = directory
        shutil.copytree(ROOT / "alloc/include", directory, dirs_exist_ok=True)
        shutil.copy(ROOT / "alloc/rmaheap.map", directory)
        self.baseline = Path(shutil.copy(ROOT / "cmake/packaging/abi.txt", directory))
        self.soname = "librmaheap.so.0"

    def edit(self, name, old, new):
        text = (self.directory / name).read_text()
        assert old in text
        (self.directory / name).write_text(text.replace(old, new))

    def abi(self, action):
        words = (self.directory / "rmaheap.map").read_text().split()
        stubs = "".join(f"void {word[:-1]}(void) {{}}" for word in words if word.startswith("rmh_"))
        subprocess.run([os.environ.get("CC", "cc"), "-shared", "-xc", "-", "-o", "stubs.so",
                        f"-Wl,--version-script=rmaheap.map,-soname={self.soname}"],
                       input=stubs, text=True, cwd=self.directory, check=True)
        return subprocess.run([ROOT / "cmake/packaging/abi", action, "stubs.so", "--include", ".",
                               "--baseline", self.baseline],
                              cwd=self.directory, capture_output=True, text=True)


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.mark.parametrize("file, old, new, complaint", [
    ("rmaheap.map", "rmh_trim;", "", "removed: symbol rmh_trim@RMAHEAP_0.1"),
    ("rmaheap.map", "RMAHEAP_0.1", "RMAHEAP_9", "removed: symbol rmh_free@RMAHEAP_0.1"),
    ("rmaheap.h", "size_t keep_bytes)", "int keep_bytes)", "changed: function rmh_trim"),
    ("rmaheap.h", "int rmh_walk_fn(", "void rmh_walk_fn(", "changed: typedef rmh_walk_fn"),
    ("rmaheap.h", "size_t slabs;\n    size_t slab_bytes;", "size_t slab_bytes, slabs;",
     "changed: field rmh_class_stats.slabs"),
    ("rmaheap.h", "failures[16]", "failures[17]", "changed: field rmh_stats.failures"),
    ("rmaheap.h", "} rmh_block_t;", "int more; } rmh_block_t;", "changed: size rmh_block"),
    ("rmaheap.h", "RMH_ZERO = 1 << 17", "RMH_ZERO = 1 << 19", "changed: constant RMH_ZERO"),
    ("rmaheap.h", "RMH_ERR_IO = 14,", "", "removed: constant RMH_ERR_IO"),
])
def test_break_is_refused(tree, file, old, new, complaint):
    before = tree.baseline.read_text()
    tree.edit(file, old, new)
    for action in ("check", "refresh"):
        result = tree.abi(action)
        assert result.returncode == 1
        assert complaint in result.stderr
    assert tree.baseline.read_text() == before


def test_new_soname_is_refused(tree):
    tree.soname = "librmaheap.so.1"
    assert "changed: soname" in tree.abi("check").stderr


def test_field_in_old_padding_is_refused(tree):
    tree.edit("rmaheap.h", "} rmh_config_t;", "int first; } rmh_config_t;")
    assert tree.abi("refresh").returncode == 0
    tree.edit("rmaheap.h", "int first;", "int first, second;")
    assert "not at the end: field rmh_config.second" in tree.abi("refresh").stderr


def test_growth_passes_once_it_is_recorded(tree):
    tree.edit("rmaheap.h", "} rmh_config_t;", "size_t more; } rmh_config_t;\n"
              "#define RMH_MORE 3\nint rmh_more(void);")
    with open(tree.directory / "rmaheap.map", "a") as script:
        script.write("RMAHEAP_9 { global: rmh_more; } RMAHEAP_0.1;\n")
    assert "run cmake/packaging/abi refresh" in tree.abi("check").stderr
    assert tree.abi("refresh").returncode == 0
    assert tree.abi("check").returncode == 0
    for fact in ("rmh_more@RMAHEAP_9", "rmh_more: int ()", "RMH_MORE: 3", "rmh_config.more"):
        assert fact in tree.baseline.read_text()


def test_baseline_of_another_format_is_refused(tree):
    tree.baseline.write_text("")
    assert "is not a baseline" in tree.abi("refresh").stderr
