"""RESULTS.md, and the second run that it reports, on made-up figures."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up import full_run

from report import headlines, page, publish, repeat, results, sections
from report.front import choice, losses
from report.judge import ALTERNATIVES, MODELS, SERVER_PEER
from report.plots import Plots
from report.runner import Runner
from report.sections import bindings, peak

SOURCE = Path(__file__).resolve().parents[3]
MOST_LINES = 200


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The longest page: 64 cores, every section, a second run and a loss of every kind."""
    root, saved = tmp_path_factory.mktemp("page"), full_run(64, 0.5)
    page.write(saved | {repeat.NAME: repeat.record(saved, saved)}, root)
    return root


def change(saved, case, contender, **factors):
    for row in saved["suite"].rows:
        if (row.case, row.contender) == (case, contender):
            row.figures |= {name: [row.figures[name][0] * by] for name, by in factors.items()}


def test_the_page_is_whole_and_short_on_a_large_machine(root):
    text = (root / "RESULTS.md").read_text()
    assert "Not measured" not in text and len(text.splitlines()) <= MOST_LINES
    assert re.findall(r"^\| 16 to 256 KiB \| (\d+)", text, re.MULTILINE) == ["1", "64"]
    assert "| cache mode, tcp, up to 1024 KiB | 1,000&nbsp;(50%) |" in text
    assert "| All of 8 B | 2 | 2 | 1 | 1 |" in text


def test_the_tables_give_each_kind_of_server_against_each_peer(root):
    text = (root / "results/tables.md").read_text()
    for title in ("Sizes that shift over time", "`small` on 2 threads"):
        assert f"| {title} |" + " 0.5× |" * 7 in text


def test_names_come_first_and_models_and_data_have_their_credit(root):
    text = (root / "RESULTS.md").read_text()
    for name in (*ALTERNATIVES, SERVER_PEER):
        assert text.index(f"`{name}`") < text.index("## Should I use this?")
    for name, project in zip((SERVER_PEER, *MODELS), (
            "Mooncake", "Lamellar", "Itoyori", "OpenSHMEM", "shivini", "CANN")):
        assert project in re.split("[`\n]", text.partition(f"`{name}`")[2])[0]
    assert all(owner in text for owner in ("Meta's", "Google's", "Moonshot AI", "Apache"))


@pytest.mark.parametrize("name", ["RESULTS.md", "results/tables.md"])
def test_every_link_leads_somewhere(root, name):
    for link in re.findall(r"\]\((?!https:|#)([^)#]*)", (root / name).read_text()):
        target = ((root / name).parent / link).resolve().relative_to(root.resolve())
        assert (root / target).exists() or (SOURCE / target).exists() and target.suffix != ".svg"


@pytest.mark.parametrize("time, pinned, line", [
    (1, 1, "**Yes** | `jemalloc-ucx` | 2× | 10&nbsp;/&nbsp;20 | 64&nbsp;/&nbsp;128 | 2× |"),
    (0.52, 0.48, "Either | `mimalloc-ucx` | 1.04×"), (0.25, 1, "For memory | `mimalloc-ucx`"),
    (0.9, 0.25, "For speed | `mimalloc-ucx`"), (0.25, 0.5, "No | `mimalloc-ucx` | 0.5×")])
def test_the_answer_is_against_the_fastest_real_alternative(time, pinned, line):
    saved = full_run()
    change(saved, "small", "mimalloc-ucx", ns_per_operation=time, registered_bytes=pinned)
    change(saved, "small", "tcmalloc", ns_per_operation=0.01)
    change(saved, "small", "flag-scan", ns_per_operation=0.01)
    assert f"| Messages of 16 B to 1 KiB | {line}" in "\n".join(choice.render(saved))


def test_losses_come_from_the_data_and_a_row_that_did_not_finish_is_one():
    saved = full_run()
    assert losses.render(saved) == ["No peer wins a row by more than the noise."]
    saved["suite"].glossary["small"] = "replace a block"
    change(saved, "small", "ucx-rcache", ns_per_operation=0.125)
    assert re.search(r"real alternative \| 2 of \d+ \| Replace a block \| `ucx-rcache`, 4× better",
                     losses.render(saved)[1])
    saved["suite"].cases()["small", 2]["rmaheap"].status = results.FAILED
    assert "rmaheap did not finish" in losses.render(saved)[1]
    assert "16 B to 1 KiB | No comparison finished" in "\n".join(choice.render(saved))


def test_text_from_the_file_stays_text_and_plots_are_repeatable(tmp_path):
    saved, odd = full_run(peers_cost=0.5), "<b>|$\\x$\n[a](b)\0"
    for section in saved.values():
        section.origin["Processor"] = section.settings["heap"] = section.glossary["pair"] = odd
        for row in section.rows:
            row.case = re.sub("64M|shm|0.99|8 B|(?<=/).", lambda _: odd, row.case)
    for root in (tmp_path / "a", tmp_path / "b"):
        page.write(saved, root)
    for name in ("RESULTS.md", "results/tables.md"):
        text = (root / name).read_text()
        assert r"\<b\>\|\$\\x\$ \[a\](b) " in text and "<b>" not in text and "[a]" not in text
    plot = root / "results/cache.svg"
    assert "<b>|$\\x$ [a](b)" in "".join(ElementTree.parse(plot).getroot().itertext())
    assert plot.read_bytes() == (tmp_path / "a/results/cache.svg").read_bytes()


def test_a_second_run_adds_its_moves_and_leaves_the_first_as_it_was(tmp_path, monkeypatch):
    first, second, path = full_run(), full_run(), tmp_path / "results.json"
    results.save(first, path)
    change(second, "small", "rmaheap", ns_per_operation=1.25)
    for name in headlines.SECTIONS:
        monkeypatch.setattr(sections.find_all()[name], "collect", lambda _, name=name: second[name])
    with pytest.raises(results.ReportError, match="--data"):
        publish.measure_again(Runner(tmp_path, None, False), path)
    publish.measure_again(Runner(tmp_path, tmp_path, False), path)
    saved, count = results.load(path), len(headlines.ratios(first))
    assert {name: saved[name] for name in first} == first
    assert f"{count - 1} of the {count} headline ratios came within 10%" in repeat.summary(saved)
    assert "25% (Messages of 16 B to 1 KiB: speed, from 2× to 1.6×)" in repeat.summary(saved)

    change(saved, "small", "rmaheap", ns_per_operation=3)
    assert "16 B to 1 KiB" not in repeat.summary(saved)
    assert "No second run" in repeat.summary(first)


def test_a_full_heap_is_judged_by_what_it_holds():
    def row(contender, occupancy):
        return results.Row("full-large", 1, contender, figures={
            "ns_per_operation": [100], "registered_bytes": [1000], "occupancy": [occupancy]})

    contest = headlines.contest([{"rmaheap": row("rmaheap", 0.9),
                                  "jemalloc-ucx": row("jemalloc-ucx", 0.6)}])
    assert (contest.pinned.ours, contest.pinned.theirs) == pytest.approx((1000, 1500))


def test_a_heap_that_stays_over_its_cap_is_said_to(tmp_path):
    text = "\n".join(peak.summary(full_run()["peak"], Plots(tmp_path)))
    assert "| rmaheap | 64 | 64 | 64 | 0 | 0 | 4 |" in text and "| 128 | never | 0 | 8 |" in text


def test_a_binding_without_its_toolchain_is_skipped_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    _, lines = bindings.summary(bindings.collect(Runner(tmp_path, None, True)))
    assert "skipped: cargo is not installed" in lines and "skipped: Python's headers" in lines


def test_a_crash_in_one_section_or_in_drawing_loses_no_measurement(tmp_path, monkeypatch):
    run = full_run()
    for name, module in sections.find_all().items():
        monkeypatch.setattr(module, "collect", lambda _, name=name: run[name])
    monkeypatch.setattr(sections.find_all()["cache"], "collect", lambda _: 1 / 0)
    monkeypatch.setattr(page, "write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        publish.main(["--root", str(tmp_path), "--build", str(tmp_path)])
    saved = results.load(tmp_path / "results/results.json")
    assert "ZeroDivisionError" in saved["cache"].not_run
    assert saved["blobstore"].rows == run["blobstore"].rows
