"""The report, from saved samples. format-1.json has made-up figures, chosen for their verdicts."""

import re
import sys
from pathlib import Path

import pytest

from report import callgrind, compare, markdown, page, publish, replays, results, runner
from report.judge import Metric, judge, side_by_side
from report.results import Row, Section
from report.sections import counts

SAMPLE = Path(__file__).with_name("format-1.json")


@pytest.fixture
def saved():
    return results.load(SAMPLE)


def find(saved, case, contender):
    return saved["suite"].cases()[case, 1][contender]


def scale(row, factor, figure="ns_per_operation"):
    row.figures[figure] = [sample * factor for sample in row.figures[figure]]


def chapter(text, heading):
    return text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def compared(saved, tmp_path):
    results.save(saved, tmp_path / "new.json")
    return compare.main([str(SAMPLE), str(tmp_path / "new.json")])


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    page.write(results.load(SAMPLE), root)
    return (root / "results/tables.md").read_text()


def test_chapters_of_the_tables_are_in_order(text):
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        "Throughput", "Scaling", "Latency", "Memory", "Cache size", "Eviction",
        "Giving memory back", "Peers", "Many cores, in a model", "End to end",
        "From Python and Rust", "Every loss", "Repeatability", "Method", "Names"]


def test_server_rows_have_their_own_tables(saved, tmp_path):
    saved["suite"].rows += [
        Row(case, 2, name, figures={"ns_per_operation": [time], figure: [value]})
        for case, figure, values in (("full-large", "occupancy", (0.9, 0.6)),
                                     ("handoff-big", "registered_bytes", (2**25, 2**26)))
        for name, time, value in zip(("rmaheap", "locked-fit"), (10, 30), values)]
    scale(saved["suite"].rows[-1], 2)
    page.write(saved, tmp_path)
    text = (tmp_path / "results/tables.md").read_text()
    before, _, servers = chapter(text, "Throughput").partition("### Server workloads")
    assert "full-large" not in before and "| full-large, 2 threads | 10 | 30&nbsp;(3×) |" in servers
    memory = chapter(text, "Memory").partition("<details>")[0]
    assert "| full-large, 2 threads | 90 | 60&nbsp;(1.5×) |" in memory
    assert "| handoff-big, 2 threads | 32 | 64&nbsp;(2×) |" in memory


def test_losses_list_real_losses_only(text):
    losses = chapter(text, "Every loss")
    assert "| pair | tcmalloc 2× | 10 |" in losses
    assert "small" not in losses and "nothing" not in losses


def test_unfinished_rows_and_sections_say_so(text):
    assert "| timed out |" in chapter(text, "Throughput")
    assert "| skipped |" in chapter(text, "Throughput")
    assert "The replay section was not run" in chapter(text, "Memory")


@pytest.mark.parametrize("ours, theirs, shown", [
    ([10, 10, 10], [10.2, 10.2, 10.2], "tie"), ([7, 10, 13], [9, 13, 17], "tie"),
    ([10, 10, 10], [13, 13, 13], "1.3×"), ([10], [5], "**0.5×**"), ([0], [0], "tie"),
    ([10, 10, 10], [29, 30, 9000], "3×"), ([50000], [1], "**0.00002×**")])
def test_a_gap_inside_the_noise_is_a_tie(ours, theirs, shown):
    rows = [Row("case", 1, "name", figures={"x": samples}) for samples in (ours, theirs)]
    assert markdown.times(judge(Metric("x", "X"), *rows)) == shown


@pytest.mark.parametrize("ours, theirs, times", [
    ([10, 10, 10, 20, 90], [20, 20, 1, 40, 900], (2000 ** (1 / 3), 16000 ** (1 / 3))),
    ([10, 11, 50], [7], (11, 7)), ([0], [5], (1e-9, 5))])
def test_times_are_compared_round_by_round_without_the_odd_rounds(ours, theirs, times):
    rows = [Row("case", 1, "name", figures={"x": samples}) for samples in (ours, theirs)]
    assert side_by_side(Metric("x", "X"), *rows) == pytest.approx(times)


def test_a_slower_machine_is_no_regression(saved, tmp_path):
    for row in saved["suite"].rows:
        if "ns_per_operation" in row.figures:
            scale(row, 3)
    assert compared(saved, tmp_path) == 0


@pytest.mark.parametrize("factor, code", [(1.5, 1), (1.05, 0), (0.5, 0)])
def test_only_a_clear_slowdown_is_a_regression(saved, tmp_path, capsys, factor, code):
    scale(find(saved, "pair", "rmaheap"), factor)
    assert compared(saved, tmp_path) == code
    assert ("regressed: suite: pair" in capsys.readouterr().out) == bool(code)


def test_a_peer_with_new_settings_is_not_the_yardstick(saved):
    new = results.load(SAMPLE)
    scale(find(new, "pair", "jemalloc-ucx"), 0.5)

    def kinds():
        return {finding.kind for finding in compare.compare(saved, new, 0.1)}

    saved["suite"].glossary["jemalloc-ucx"] = new["suite"].glossary["jemalloc-ucx"] = "slow"
    assert compare.REGRESSED in kinds()
    new["suite"].glossary["jemalloc-ucx"] = "fast"
    assert kinds() == {compare.UNCHANGED}


def test_less_occupancy_is_a_regression(saved, tmp_path):
    scale(find(saved, "fill-large", "rmaheap"), 0.5, "occupancy")
    assert compared(saved, tmp_path) == 1


def test_a_row_that_stops_finishing_is_a_regression(saved, tmp_path):
    find(saved, "pair", "rmaheap").status = results.TIMED_OUT
    assert compared(saved, tmp_path) == 1


def test_nothing_in_common_is_an_error(tmp_path):
    assert compared({}, tmp_path) == 2


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), ("", "not JSON"), ("[]", "not a results file"),
    ('{"format":3}', "format 3 is newer"), ('{"format":1,"sections":{"a":3}}', "'rows'"),
    (SAMPLE.read_text().replace("[10,", "[NaN,"), "finite numbers")], ids=range(6))
def test_a_bad_file_is_named_with_its_cause(tmp_path, capsys, content, cause):
    path = tmp_path / "bad.json"
    if content is not None:
        path.write_text(content)
    assert compare.main([str(SAMPLE), str(path)]) == 2
    assert re.search(f"bad.json: .*{cause}", capsys.readouterr().err)


def test_only_replaces_one_section(saved, tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    results.save(saved, path)
    monkeypatch.setattr(counts, "collect", lambda _: Section([Row("new", 1, "rmaheap")]))
    publish.measure(runner.Runner(tmp_path, None, False), ["counts"], path)
    after = results.load(path)
    assert after["suite"] == saved["suite"]
    assert after["counts"].rows[0].case == "new" and "Commit" in after["counts"].origin
    with pytest.raises(results.ReportError, match="--data"):
        publish.measure(runner.Runner(tmp_path, None, False), ["replay"], path)
    assert results.load(path) == after


def test_replay_and_callgrind_output_is_read():
    entry = {"name": "a", "registered_bytes": 300, "requested_bytes": 200, "rounded_bytes": 250}
    figures = replays.read_row("case", entry).figures
    assert (figures[replays.PER_REQUESTED], figures[replays.PER_ROUNDED]) == ([1.5], [1.2])
    assert callgrind.read_totals("events: Ir Ge\ntotals: 70 2\n") == {"Ir": 70, "Ge": 2}


@pytest.mark.parametrize("entry, status", [
    ({"timed_out": False}, "ok"), ({"timed_out": True}, "timed out"),
    ({"skipped": "it could not serve every request"}, "skipped"),
    ({"skipped": "its process failed: Segmentation fault"}, "failed")])
def test_a_replay_that_crashes_is_a_failure_and_no_skip(entry, status):
    assert replays.read_row("case", {"name": "a"} | entry).status == status


def test_a_command_that_overruns_is_stopped(tmp_path):
    command = [sys.executable, "-c", "import time; time.sleep(1000)"]
    assert runner.Runner(tmp_path, None, True).run(command, 0.05).code is None
