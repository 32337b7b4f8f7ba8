"""The guard on counts, on made-up figures."""

import pytest

from report import callgrind, guard, probes
from report.results import Row
from report.runner import Outcome

COUNT, ATOMICS = probes.INSTRUCTIONS.figure, probes.ATOMICS.figure


def counted(changed_case=None, figure=None, value=None):
    """Rows that are within every limit, but for one figure."""
    rows = []
    for case in probes.CASES | probes.GROWING_CASES:
        figures = {COUNT: [70 if case in probes.PAIRS else 500],
                   ATOMICS: [5 if case in (*guard.UNCACHED, *guard.SLOW) else 0]}
        if case == changed_case:
            figures[figure] = [value]
        rows.append(Row(case, 1, "rmaheap", figures=figures))
    return rows


@pytest.mark.parametrize("case, figure, value, named", [
    ("64 B with rmh_free", COUNT, 71, ""), ("1 MiB with rmh_free_sized", COUNT, 71, ""),
    (probes.CHURN, ATOMICS, 0.01, ""), (probes.HANDOFF, ATOMICS, 0.1, ""),
    ("4 to 8 MiB, base", COUNT, 881, ""), ("4 to 8 MiB, 10× pools", COUNT, 651, ""),
    ("4 KiB to 12.6 KiB", COUNT, 380, "40 KiB to 126 KiB"),
    ("4 to 8 MiB, base", ATOMICS, 0, "slow paths"), ("4 to 8 MiB, base", ATOMICS, 6, "on average"),
    (guard.REFUSALS[0], COUNT, 511, ""), (guard.REFUSALS[0], ATOMICS, 1, ""),
    ("vectors, 10×", COUNT, 651, "")])
def test_the_guard_names_the_count_that_is_past_its_limit(case, figure, value, named):
    assert guard.faults(counted()) == []
    (fault,) = guard.faults(counted(case, figure, value))
    assert (named or case) in fault


def test_the_guard_fails_on_any_probe_that_fails_or_is_missing():
    for index, row in enumerate(counted()):
        rows = counted()
        rows[index] = probes.read_row(row.case, Outcome(1, "", "no /home/me/room"))
        assert rows[index].note == "no room"
        assert any(row.case in fault for fault in guard.faults(rows))
    assert guard.faults([])


def test_the_guard_is_skipped_without_valgrind(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert guard.main([str(tmp_path)]) == 77


def test_the_program_and_repeated_costs_of_calls_are_not_counted():
    profile = ("events: Ir Ge\nob=/b/rmh-probe\nfn=counted\n5 100 1\ncob=/b/lib.so\ncalls=1 9\n"
               "+1 47 2\nob=/b/lib.so\nfn=a\n9 30\ncalls=1 3\n* 17 2\nfn=b\n-6 17 2\ntotals: 147 3")
    assert callgrind.read_outside(profile, "rmh-probe") == {"Ir": 47, "Ge": 2}
