"""Each check passes on a small sound tree, and fails once one fault is put into it."""

import subprocess
from pathlib import Path

import pytest

RUN = Path(__file__).resolve().parents[1] / "check-manual"

TREE = {
    "alloc/include/rmaheap_symmetric.h": """
typedef enum { RMH_OK = 0, RMH_ERR_FULL = 2 } rmh_status_t;
enum { RMH_FIXED = 1 << 3 };
typedef struct { int max_bytes; /* no field; */ } rmh_config_t;
typedef struct { int rank; } rmh_symmetric_config_t;
typedef void rmh_event_fn(void);
const char *rmh_name(int size);
""",
    "alloc/heap/heap.c": """
    getenv("RMH_MAX_BYTES");
    fail("cannot allocate {size}: the heap "
         "is full");
""",
    "docs/api.md": """
## Functions
| `rmh_name` | Names |
## Statuses
| `RMH_OK`, `RMH_ERR_FULL` | |
## Settings
### `rmh_config_t`
| `max_bytes` | `RMH_MAX_BYTES` |
### `rmh_symmetric_config_t`
| `rank` | |
### [Flags](api.md)
| `RMH_FIXED` | |
""",
    "docs/operating.md": "| `cannot allocate …: the heap is full` | Free |\n",
    "README.md": """
# Top
[a](docs/api.md#flags) [b](#top) [c](https://example.org) `[d](nowhere)`
```sh
# Comment
```
<!-- excerpt: alloc/heap/heap.c -->
```c
getenv("RMH_MAX_BYTES");
```
<!-- fragment(int size) -->
```c
rmh_name(size);
```
```c
int whole(void) { return 0; }
```
""",
    "docs/guide.md": "",
}
HEADER = "alloc/include/rmaheap_symmetric.h"

FAULTS = [
    ("README.md", "return 0;", "return missing;", "README.md:16: the block does not compile"),
    ("README.md", "return 0;", "int unused; return 0;", "unused"),
    ("README.md", "rmh_name(size)", "rmh_name(size, 1)", "too many arguments"),
    ("docs/guide.md", "", "```cpp\nint *p = 1;\n```\n", "guide.md:2: the block does not compile"),
    ("alloc/heap/heap.c", "getenv(", "secure_getenv(", "the excerpt does not occur"),
    ("README.md", "heap/heap.c", "heap/gone.c", "gone.c does not exist"),
    ("README.md", "docs/api.md", "docs/gone.md", "leads to no file"),
    ("README.md", "#flags", "#flag", "leads to no heading"),
    ("README.md", "#top", "#comment", "leads to no heading"),
    (HEADER, "const char", "int rmh_new(void);\nconst char", "function or status rmh_new"),
    (HEADER, "= 2 }", "= 2, RMH_ERR_NEW = 3 }", "function or status RMH_ERR_NEW"),
    (HEADER, "int max_bytes;", "int max_bytes; int rank;", "field of rmh_config_t rank"),
    (HEADER, "<< 3", "<< 3, RMH_NEW = 1 << 4", "no row for the flag or variable RMH_NEW"),
    ("alloc/heap/heap.c", "fail(", 'getenv("RMH_NEW");\nfail(', "flag or variable RMH_NEW"),
    ("docs/api.md", "`rmh_name`", "`rmh_name`, `rmh_old`", "no function or status rmh_old"),
    ("docs/api.md", "`RMH_FIXED`", "`RMH_FIXED`, `RMH_OLD`", "no flag or variable RMH_OLD"),
    ("alloc/heap/heap.c", "is full", "has no room", "the library has no message"),
]


def check(root, tree):
    for name, text in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    (root / "alloc/include/ucp/api").mkdir(parents=True)
    (root / "alloc/include/ucp/api/ucp.h").touch()
    return subprocess.run([RUN, "--root", root], capture_output=True, text=True)


def test_a_sound_manual_passes(tmp_path):
    result = check(tmp_path, TREE)
    assert (result.returncode, result.stdout) == (0, "4 pages, 0 faults\n")


@pytest.mark.parametrize("name, old, new, complaint", FAULTS)
def test_one_fault_is_found(tmp_path, name, old, new, complaint):
    result = check(tmp_path, TREE | {name: TREE[name].replace(old, new)})
    assert result.returncode == 1
    assert complaint in result.stdout
    assert result.stdout.endswith(" 1 faults\n")
