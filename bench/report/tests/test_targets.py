"""The targets and their guard, on made-up figures."""

from pathlib import Path

import pytest

from report import callgrind, guard, probes, results, targets
from report.goals import AT_LEAST, AT_MOST, MET, MISSED, NOT_MEASURED, UNDER, Goal
from report.results import Row, Section
from report.runner import Outcome

(MALLOCS, INTERLEAVED, HISTOGRAM_SPEED, GROW, RIVALS, EQUAL_MEMORY, BASELINE_MEAN, SERVER_MEAN,
 PUBLIC_MEAN, MODELS, MODEL_MEAN, SCALING, STALL, _, _, _, HISTOGRAMS, HISTOGRAMS_BASELINE, CAP,
 OCCUPANCY, METADATA, SERVERS_1, SERVERS_2, SERVERS_16, NEAR_CAP, OCCUPANCY_GAP, LARGE,
 LARGE_BASELINE, HANDOFF_PINNED, TRACES, UNCACHED, TENFOLD_SIZE, EXCESS, GUIDED_FILL, VECTOR_FILL,
 HIT_RATE) = range(len(targets.assess({})))


def rows(case, threads=1, figure="ns_per_operation", **medians):
    """A median of None is a row that timed out, with a flattering figure."""
    return [Row(case, threads, name.replace("_", "-"), "timed out" if median is None else "ok",
                figures={figure: [1e-6] if median is None else [median / 9, median, median * 2]})
            for name, median in medians.items()]


def assess(target, *groups, section="suite", live="1G"):
    saved = Section([row for group in groups for row in group], {"live bytes": live})
    found = targets.assess({section: saved})[target]
    return found.verdict, found.reached, found.ceiling


@pytest.mark.parametrize("goal, value, holds, shown", [
    (Goal(AT_LEAST, 1, "×"), 1, True, "1×"), (Goal(AT_LEAST, 1, "×"), 0.98, False, "0.98×"),
    (Goal(AT_LEAST, 1), 0.9999, False, "0.9999"), (Goal(AT_MOST, 60), 60, True, "60"),
    (Goal(AT_MOST, 1.25), 1.2512, False, "1.2512"), (Goal(UNDER, 0.01), 0.01, False, "0.01"),
    (Goal(AT_MOST, 0.025, "%", 0.01), 0.02501, False, "2.501%")])
def test_goals_are_strict_and_a_miss_never_looks_like_the_goal(goal, value, holds, shown):
    assert (goal.holds(value), goal.show(value)) == (holds, shown)


def test_missing_sections_are_not_measured():
    assert {target.verdict for target in targets.assess({})} == {NOT_MEASURED}


def test_the_kept_sample_is_assessed():
    page = "\n".join(targets.render(results.load(Path(__file__).with_name("format-1.json"))))
    assert "| at least 0.85× | 1 of 2 rows; worst 0.5× (pair) | **missed** | 5× on that row" in page
    assert "| at most 800 | – | not measured |" in page


def test_the_fastest_finished_malloc_is_chosen_for_each_row():
    timed = (rows("pair", rmaheap=10, jemalloc_deep=8.4, tcmalloc=30, nothing=4.2),
             rows("small", 2, rmaheap=10, mimalloc=20, tcmalloc=None, nothing=2.5),
             rows("small", 4, rmaheap=10, mimalloc=1), rows("batch", rmaheap=9, tcmalloc=1),
             rows("interleaved", 2, rmaheap=10, glibc=8))
    assert assess(MALLOCS, *timed) == (
        MISSED, "1 of 2 rows; worst 0.84× (pair)", "2× on that row; meets 2 of 2 rows")
    assert assess(INTERLEAVED, *timed)[0] == MET


def test_rows_without_a_target_of_their_own_race_the_better_rival():
    own = [rows(case, threads, rmaheap=9, jemalloc_ucx=1) for case, threads in (
        ("pair", 1), ("large", 1), ("interleaved", 2), ("values", 1), ("batch", 4))]
    assert assess(RIVALS, *own, rows("interleaved", rmaheap=10, jemalloc_ucx=20, mimalloc_ucx=9)
                  )[:2] == (MISSED, "0 of 1 row; worst 0.9× (interleaved)")
    assert assess(GROW, rows("grow", 2, "seconds", rmaheap=1, jemalloc_ucx=1))[0] == MET


def test_large_is_judged_at_the_fastest_setting_that_pins_no_more_than_the_rival():
    def swept(setting, contender, time, mib):
        return Row(f"large, cache {setting}", 1, contender,
                   figures={"ns_per_operation": [time], "registered_bytes": [mib << 20]})

    rivals = [swept("default", "jemalloc-ucx", 100, 600), swept("1G", "jemalloc-ucx", 1, 900),
              swept("default", "mimalloc-ucx", 200, 999)]
    ours = [swept("1G", "rmaheap", 10, 601), swept("64M", "rmaheap", 50, 600),
            swept("default", "rmaheap", 900, 300)]
    assert assess(EQUAL_MEMORY, rivals, ours, section="cache")[:2] == (
        MET, "1 of 1 row; worst 2× (large, cache 64M: 600 MiB against jemalloc-ucx's 600 MiB)")
    assert assess(EQUAL_MEMORY, rivals, ours[:1], section="cache")[0] == MISSED


def test_public_data_has_a_bound_for_each_histogram_and_a_mean():
    data = (rows("cachelib/a", rmaheap=10, jemalloc_ucx=5),
            rows("mooncake/b", rmaheap=10, jemalloc_ucx=80))
    assert [assess(target, *data, section="replay")[:2]
            for target in (HISTOGRAM_SPEED, PUBLIC_MEAN)] == [
        (MISSED, "0 of 1 row; worst 0.5× (cachelib/a)"), (MET, "2× over 2 rows")]


def test_a_ceiling_says_when_it_covers_fewer_rows():
    assert assess(BASELINE_MEAN, rows("a", rmaheap=10, jemalloc_ucx=10, nothing=2),
                  rows("lookup-1", rmaheap=10, jemalloc_ucx=22.5)) == (
        MISSED, "1.5× over 2 rows", "5× over the 1 row that `nothing` runs, where rmaheap has 1×")


def test_models_are_averaged_on_two_threads_alone():
    timed = (rows("a", 1, rmaheap=10, flag_scan=15),
             rows("a", 2, rmaheap=1, flag_scan=30, span_lists=12, nothing=0.5),
             rows("b", 2, rmaheap=1, flag_scan=None))
    assert assess(MODELS, *timed) == (
        MET, "2 of 2 rows; worst 1.5× (a); no peer finished 1 more", "")
    assert assess(MODEL_MEAN, *timed) == (MET, "12× over 1 row; no peer finished 1 more", "")


@pytest.mark.parametrize("unfinished", [
    rows("b|", rmaheap=None, jemalloc_ucx=9), [Row("b|", 1, "rmaheap", "failed")]])
def test_a_row_that_rmaheap_does_not_finish_is_a_miss(unfinished):
    timed = (rows("a", rmaheap=1, jemalloc_ucx=9), unfinished)
    assert assess(RIVALS, *timed)[:2] == (MISSED, r"1 of 2 rows; worst did not finish (b\|)")
    assert assess(BASELINE_MEAN, *timed)[:2] == (MISSED, "did not finish 1 row")


def test_speed_up_is_held_against_doing_nothing_with_private_blocks():
    assert assess(SCALING, rows("a", 1, rmaheap=9, nothing=4), rows("a", 2, rmaheap=12, nothing=5),
                  rows("inherit", 1, rmaheap=1, nothing=1), rows("inherit", 2, rmaheap=9, nothing=1)
                  )[:2] == (MISSED, "0 of 1 row; worst 0.938× (a)")


def test_a_stall_is_held_against_the_same_thread_count():
    tails = [rows(case, threads, "p9999_ns", rmaheap=tail) for case, threads, tail in (
        ("latency", 1, 100), ("latency", 2, 400),
        ("latency-registering", 1, 210), ("latency-registering", 2, 500))]
    assert assess(STALL, *tails)[:2] == (MISSED, "1 of 2 rows; worst 2.1× (latency-registering)")


def test_histograms_and_traces_have_their_own_targets_at_full_size():
    data = (rows("cachelib/a", 1, "registered_per_requested", rmaheap=1.2, jemalloc_ucx=1),
            rows("mooncake/b", 1, "smallest_cap_bytes", rmaheap=105, flag_scan=100, span_lists=200,
                 register_each=50))
    assert [assess(target, *data, section="replay")[:2]
            for target in (HISTOGRAMS, HISTOGRAMS_BASELINE, CAP)] == [
        (MET, "1 of 1 row; worst 1.2 (cachelib/a)"),
        (MISSED, "0 of 1 row; worst 1.2× (cachelib/a)"),
        (MET, "1 of 1 row; worst 1.05× (mooncake/b)")]
    assert assess(HISTOGRAMS, *data, section="replay", live="64M")[0] == NOT_MEASURED


def test_shares_are_percentages():
    assert assess(OCCUPANCY, rows("fill-a", 1, "occupancy", rmaheap=0.84),
                  rows("fill-b", 1, "occupancy", rmaheap=0.9))[:2] == (
        MISSED, "1 of 2 rows; worst 84% (fill-a)")
    assert assess(METADATA, rows("64 B", 1, "resident_per_registered", rmaheap=0.02),
                  section="metadata")[:2] == (MET, "1 of 1 row; worst 2% (64 B)")


def test_server_rows_are_averaged_for_each_thread_count_and_enter_no_other_mean():
    timed = (rows("values", 1, rmaheap=40, locked_fit=10, jemalloc_ucx=1),
             rows("values", 2, rmaheap=10, locked_fit=10),
             rows("full-large", 2, rmaheap=10, locked_fit=40),
             rows("nearly-full", 2, rmaheap=1, locked_fit=99),
             rows("huge", 16, rmaheap=10, locked_fit=14))
    assert [assess(target, *timed)[:2] for target in (SERVERS_1, SERVERS_2, SERVERS_16)] == [
        (MET, "0.25× over 1 row"), (MET, "2× over 2 rows"), (MISSED, "1.4× over 1 row")]
    assert assess(BASELINE_MEAN, *timed)[0] == NOT_MEASURED
    assert assess(SERVER_MEAN, *timed)[:2] == (MISSED, "0.025× over 1 row")
    assert assess(SERVERS_2, *timed, [Row("full-values", 1, "rmaheap", "failed")])[:2] == (
        MISSED, "did not finish 1 row")


def test_nearly_full_is_held_against_both_controls():
    assert assess(NEAR_CAP, rows("nearly-full", rmaheap=13), rows("small", rmaheap=12),
                  rows("nearly-empty", rmaheap=10), rows("nearly-full", 16, rmaheap=99))[:2] == (
        MISSED, "1 of 2 rows; worst 1.3× (nearly-full, over nearly-empty)")


def test_occupancy_may_pass_the_peers_but_not_fall_short():
    ahead = rows("full-large", 1, "occupancy", rmaheap=0.95, locked_fit=0.9)
    behind = rows("fill-large", 1, "occupancy", rmaheap=0.87, locked_fit=0.9)
    assert assess(OCCUPANCY_GAP, ahead)[0] == MET
    assert assess(OCCUPANCY_GAP, ahead, behind)[:2] == (
        MISSED, "1 of 2 rows; worst 3 points (fill-large)")


def test_pinned_memory_has_a_bound_and_must_be_under_jemallocs():
    pinned = (rows("large", 1, "registered_per_requested", rmaheap=1.5, jemalloc_ucx=1.5),
              rows("handoff-big", 2, "registered_bytes", rmaheap=2**26),
              rows("handoff-big", 4, "registered_bytes", rmaheap=2**30))
    assert [assess(target, *pinned)[:2] for target in (LARGE, LARGE_BASELINE, HANDOFF_PINNED)] == [
        (MET, "1 of 1 row; worst 1.5 (large)"), (MISSED, "0 of 1 row; worst 1× (large)"),
        (MISSED, "0 of 1 row; worst 64 MiB (handoff-big, 2 threads)")]


def test_each_trace_is_held_to_its_speed_and_to_the_best_cap():
    data = (rows("minimalloc/a", rmaheap=10, jemalloc_ucx=14),
            rows("cachelib/b", rmaheap=10, jemalloc_ucx=1))
    assert assess(TRACES, *data, section="replay")[:2] == (
        MISSED, "0 of 1 row; worst 1.4× (minimalloc/a)")
    caps = rows("mooncake/c", 1, "smallest_cap_bytes", rmaheap=106, flag_scan=106, locked_fit=100)
    assert assess(CAP, caps, section="replay")[:2] == (
        MISSED, "0 of 1 row; worst 1.06× (mooncake/c)")


def test_each_policy_of_eviction_is_held_to_its_own_targets():
    def outcome(target, figure, **policies):
        cases = [rows(f"Zipf 1, {name.replace('_', '-')}", 1, figure, rmaheap=ours, locked_fit=0.5)
                 for name, ours in policies.items()]
        return assess(target, *cases, section="eviction")[:2]

    assert outcome(EXCESS, "worst_excess_bytes", blind=2**32, guided=2**27)[0] == MET
    assert outcome(GUIDED_FILL, "fill", blind=0.9, guided=0.96, guided_recency=None) == (
        MISSED, "1 of 2 rows; worst did not finish (Zipf 1, guided-recency)")
    assert outcome(VECTOR_FILL, "fill", guided=0.99, vectors=0.97)[0] == MISSED
    assert outcome(HIT_RATE, "hit_rate", guided=0.4, guided_recency=0.52)[0] == MET
    assert outcome(HIT_RATE, "hit_rate", guided_recency=0.48)[0] == MISSED


def test_the_bands_leave_out_no_size():
    edges = [(int(least), int(most)) for _, least, most in probes.BANDS.values()]
    assert [least for least, _ in edges] + [2**30] == [4096] + [most for _, most in edges]
    assert edges[probes.BANDS_PER_TENFOLD][0] == 40960


def test_a_band_is_held_against_the_one_of_a_tenth_the_size():
    bands = [rows(band, 1, "library_instructions", rmaheap=count)
             for band, count in zip(probes.BANDS, (500, 700, 700, 801))]
    assert assess(UNCACHED, *bands, section="counts")[:2] == (
        MISSED, "3 of 4 rows; worst 801 (126 KiB to 400 KiB)")
    assert assess(TENFOLD_SIZE, *bands, section="counts")[:2] == (
        MISSED, "1 of 2 rows; worst 1.4× (40 KiB to 126 KiB)")


def counted(changed_case=None, **changes):
    """Every probe at or near its limit."""
    section = Section()
    for case in probes.CASES:
        uncached = case in probes.BANDS or case.startswith(tuple(probes.UNCACHED_MIXES))
        base = guard.PAGES_PAIR_INSTRUCTIONS if uncached else guard.CACHED_PAIR_INSTRUCTIONS
        figures = {"instructions": base * 13 // 10 if "10×" in case else base,
                   "read_modify_writes": {probes.CHURN: 0.009, probes.HANDOFF: 0.09}.get(
                       case, guard.UNCACHED_PAIR_ATOMICS)}
        figures |= changes if case == changed_case else {}
        section.rows.append(Row(case, 1, "rmaheap", figures={
            f"library_{name}": [value] for name, value in figures.items()}))
    return section


@pytest.mark.parametrize("case, changes", [
    ("64 B with rmh_free", {"instructions": guard.CACHED_PAIR_INSTRUCTIONS + 1}),
    ("1 MiB with rmh_free_sized", {"instructions": guard.CACHED_PAIR_INSTRUCTIONS + 1}),
    (probes.CHURN, {"read_modify_writes": 0.01}), (probes.HANDOFF, {"read_modify_writes": 0.1}),
    ("4 to 8 MiB, 10× pools", {"instructions": guard.PAGES_PAIR_INSTRUCTIONS * 1.31}),
    ("4 to 256 KiB, no cache, 10× threads", {"instructions": guard.PAGES_PAIR_INSTRUCTIONS * 1.31}),
    ("4 to 256 KiB, no cache, base", {"instructions": guard.PAGES_PAIR_INSTRUCTIONS + 1}),
    ("4 to 8 MiB, base", {"instructions": guard.PAGES_PAIR_INSTRUCTIONS + 1}),
    ("4 to 8 MiB, base", {"read_modify_writes": 0})])
def test_the_guard_names_the_count_that_is_past_its_limit(case, changes):
    assert guard.faults(counted()) == []
    (fault,) = guard.faults(counted(case, **changes))
    assert case in fault


def test_the_guard_fails_on_a_cost_that_grows_with_the_size():
    (fault,) = guard.faults(counted("4 KiB to 12.6 KiB",
                                    instructions=guard.PAGES_PAIR_INSTRUCTIONS / 1.4))
    assert "ten times the size" in fault and "40 KiB to 126 KiB" in fault


def test_the_guard_fails_on_too_many_read_modify_writes_on_average():
    (fault,) = guard.faults(counted("4 to 8 MiB, base",
                                    read_modify_writes=guard.UNCACHED_PAIR_ATOMICS + 1))
    assert "on average" in fault


def crowded(changed_case=None, instructions=guard.REFUSAL_INSTRUCTIONS, atomics=0):
    return [Row(case, 1, "rmaheap", figures={
        "library_instructions": [instructions if case == changed_case
                                 else guard.REFUSAL_INSTRUCTIONS],
        "library_read_modify_writes": [atomics if case == changed_case else 0]})
        for case in probes.GROWING_CASES]


def test_the_guard_fails_on_a_dear_refusal_or_a_cost_that_grows_with_the_holes():
    assert guard.refusal_faults(crowded()) + guard.growth_faults(crowded()) == []
    case, limit = guard.REFUSALS[0], guard.REFUSAL_INSTRUCTIONS
    assert len(guard.refusal_faults(crowded(case, instructions=limit + 1))) == 1
    assert len(guard.refusal_faults(crowded(case, atomics=1))) == 1
    (fault,) = guard.growth_faults(crowded("vectors, 10×", instructions=limit * 1.31))
    assert "vectors" in fault


def test_the_guard_fails_on_a_probe_that_fails_or_is_missing():
    section = counted()
    section.rows[0] = probes.read_row(section.rows[0].case, Outcome(1, "", "no /home/me/room"))
    assert section.rows[0].note == "no room"
    assert len(guard.faults(section)) == 1
    assert len(guard.faults(Section())) == 5 + len(guard.UNCACHED_LIMITS)


def test_the_guard_is_skipped_without_valgrind(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert guard.main([str(tmp_path)]) == 77


def test_the_program_and_repeated_costs_of_calls_are_not_counted():
    profile = ("events: Ir Ge\nob=/b/rmh-probe\nfn=counted\n5 100 1\ncob=/b/lib.so\ncalls=1 9\n"
               "+1 47 2\nob=/b/lib.so\nfn=a\n9 30\ncalls=1 3\n* 17 2\nfn=b\n-6 17 2\ntotals: 147 3")
    assert callgrind.read_outside(profile, "rmh-probe") == {"Ir": 47, "Ge": 2}
