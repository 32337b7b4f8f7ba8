"""Who is sampled when, and how a sample is read."""

import pytest

from report import lineup, sampling
from report.results import Row
from report.runner import Outcome, Runner
from report.sections import suite


def trial(workload, contender, rounds):
    return sampling.Trial(Row(workload, 1, contender), workload, rounds, 1)


def test_a_cases_contenders_run_together_and_few_samples_are_spread_out():
    trials = [trial("a", "x", 9), trial("b", "x", 9), trial("a", "y", 3)]
    rounds = list(sampling.schedule(trials))
    assert [number for number, due in enumerate(rounds) if trials[2] in due] == [1, 4, 7]
    assert len(rounds) == 9 and all(due[-1] is trials[1] for due in rounds)


@pytest.mark.parametrize("outcome, status, note", [
    (Outcome(0, "ns_per_operation 9\ntimed_out 1\n", ""), "timed out", ""),
    (Outcome(None, "", ""), "timed out", ""), (Outcome(0, "", ""), "failed", ""),
    (Outcome(77, "skipped no /home/me/b.so\n", ""), "skipped", "no b.so"),
    (Outcome(1, "", "no /home/me/room"), "failed", "no room")])
def test_a_row_that_does_not_finish_is_marked_and_not_run_again(monkeypatch, tmp_path, outcome,
                                                                status, note):
    outcomes = [outcome]
    monkeypatch.setattr(Runner, "run", lambda *_: outcomes.pop())
    assert sampling.take(Runner(tmp_path, None, True), "test", [trial("a", "x", 3)], 0.1) == [
        Row("a", 1, "x", status, note)]


def test_a_spent_budget_ends_the_rounds_but_leaves_every_row_a_sample(monkeypatch, tmp_path):
    monkeypatch.setattr(Runner, "run", lambda *_: Outcome(0, "timed_out 0\nseconds 1\n", ""))
    trials = [trial("a", "x", 7), trial("a", "y", 2), trial("a", "z", 1)]
    rows = sampling.take(Runner(tmp_path, None, True), "test", trials, 0.1, budget=-1)
    assert [len(row.figures["seconds"]) for row in rows] == [4, 1, 1]


def test_a_sample_gives_its_figures_and_pinned_over_requested():
    row = Row("a", 1, "x")
    sampling.add_sample(row, Outcome(0, "timed_out 0\nregistered_bytes 9\nrequested_bytes 6\n", ""))
    assert row.figures == {"registered_bytes": [9], "requested_bytes": [6],
                           "registered_per_requested": [1.5]}


def test_headline_rows_get_the_time_that_slow_models_give_up():
    listing = "\n".join(f"{name}/manual_time" for name in (
        "small/rmaheap/threads:2", "small/tcmalloc/threads:2", "small/flag-scan/threads:2",
        "batch/flag-scan/threads:1", "handoff-big/mimalloc-ucx/threads:64",
        "full-large/locked-fit/threads:32", "small/rmaheap/threads:128", "small/new/threads:1"))
    steady, few = lineup.STEADY_ROUNDS, lineup.FEW_ROUNDS
    assert [each.rounds for each in suite.plan(listing, False, 64)] == [
        steady, steady, few, steady, steady, few, few]
