"""What the page's names mean, and whose design each model follows."""

from ..judge import BASELINE, SERVER_PEER
from ..markdown import table

CONTENDERS = {
    BASELINE: "jemalloc, tuned for speed, with arenas on registered memory",
    "mimalloc-ucx": "mimalloc, with a heap for each thread in a registered arena",
    "ucx-mpool": "UCX's own memory pool, which serves one size",
    "ucx-rcache": "`malloc`, and a registration for each buffer through UCX's registration cache",
    "register-each": "The same without that cache",
    SERVER_PEER: "A model of Mooncake's design: segregated fit in one fixed range, under a mutex"}
MODEL_OF = {"locked-trees": "Lamellar", "owner-collected": "Itoyori",
            "shadow-array": "Open MPI's OpenSHMEM", "flag-scan": "shivini", "span-lists": "CANN"}


def render() -> list[str]:
    models = ", ".join(f"`{name}` ({project})" for name, project in MODEL_OF.items())
    return [
        "**Pinned** is the peak of registered memory, all of which a NIC would pin. **Requested** "
        "is the bytes asked for. An **operation** is one alloc and one free. The first five below "
        "are the **real alternatives**.",
        table(["Name", "What it is"], [[f"`{name}`", text] for name, text in CONTENDERS.items()],
              2),
        "A **model** is our own code after another project's design, and no measurement of that "
        f"project. The other models are {models}."]
