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
MODELS = {"locked-trees": "best fit from trees, after Lamellar",
          "owner-collected": "pools that their owner sweeps, after Itoyori",
          "shadow-array": "first fit, after Open MPI's OpenSHMEM",
          "flag-scan": "equal blocks with atomic flags, after shivini",
          "span-lists": "a list for each length, after CANN"}


def render() -> list[str]:
    return [
        "**Pinned** is the peak of registered memory, all of which a NIC would pin. **Requested** "
        "is the bytes asked for. An **operation** is one alloc and one free. A **model** is our "
        "own code after another project's design, and no measurement of that project. The first "
        "five below are the **real alternatives**.",
        table(["Name", "What it is"], [[f"`{name}`", text] for name, text in CONTENDERS.items()],
              2)]


def other_models() -> str:
    models = "; ".join(f"`{name}` ({design})" for name, design in MODELS.items())
    return f"Five more models take part here: {models}."
