"""Files from earlier releases still open, render and compare. Each format keeps a small sample."""

import subprocess
from pathlib import Path

import pytest

from report import compare, page, replays, results

HERE = Path(__file__).parent
SAMPLE = (HERE / "format-2.json").read_text()
RELEASES = ("49f6dfe", "1e473c4", "72b5f9e")  # their results are in formats 1, 1 and 2


@pytest.fixture(params=[*RELEASES, "format-1.json", "format-1-replay.json", "format-2.json",
                        "release-0.2.0.json"])
def old(request, tmp_path):
    if request.param not in RELEASES:
        return results.load(HERE / request.param)
    try:
        content = subprocess.check_output(["git", "show", f"{request.param}:results/results.json"],
                                          cwd=HERE, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this copy of the source has no history")
    (tmp_path / "old.json").write_bytes(content)
    return results.load(tmp_path / "old.json")


def kinds(old, new):
    return {finding.kind for finding in compare.compare(old, new, 0.1)}


def test_it_renders(old, tmp_path):
    page.write(old, tmp_path)
    assert len((tmp_path / "RESULTS.md").read_text().splitlines()) <= 200
    assert "did not finish (cachelib" not in (tmp_path / "results/tables.md").read_text()


def test_exact_requested_bytes_are_no_regression(old, tmp_path):
    results.save(old, tmp_path / "new.json")
    new = results.load(tmp_path / "new.json")
    for row in new["replay"].rows:
        if replays.PER_ROUNDED in row.figures:
            row.figures.setdefault(replays.PER_REQUESTED, [8 * row.figures[replays.PER_ROUNDED][0]])
    for found in (kinds(old, new), kinds(new, old)):
        assert found - {compare.NOT_COMPARED} == {compare.UNCHANGED}


def test_more_pinned_memory_is_still_a_regression_across_formats():
    old, new = (results.load(HERE / name) for name in ("format-1-replay.json", "format-2.json"))
    assert compare.REGRESSED not in kinds(old, new)
    new["replay"].rows[0].figures[replays.PER_ROUNDED][0] *= 1.5
    assert compare.REGRESSED in kinds(old, new)


def test_a_time_that_covers_other_work_now_is_compared_only_within_a_format(tmp_path):
    results.save(results.load(HERE / "format-1-replay.json"), tmp_path / "resaved.json")
    new = results.load(HERE / "format-2.json")
    new["replay"].rows[0].figures["ns_per_operation"] = [99]
    assert compare.REGRESSED not in kinds(results.load(tmp_path / "resaved.json"), new)
    assert compare.REGRESSED in kinds(results.load(HERE / "format-2.json"), new)
    new["replay"].rows[0].status = results.FAILED
    first, *_ = compare.compare(results.load(tmp_path / "resaved.json"), new, 0.1)
    assert first.text.endswith("Time per operation on public data, ns: now failed")


def test_the_present_format_is_saved_as_it_was_read(tmp_path):
    sample = HERE / f"format-{results.FORMAT}.json"
    results.save(results.load(sample), tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_text() == sample.read_text()


@pytest.mark.parametrize("text, code, cause", [
    (SAMPLE, 0, ""),
    ("[" + "[]," * 1000000 + "[]]", 2, "out of memory"),
    ("7" * (5 << 20), 2, "a line is over 4 MiB"),
    (SAMPLE.replace('"figures":{', '"figures":{"%s":0,' % ("x" * 9999)), 2, "wrong type"),
], ids=["good", "too much", "long line", "long name"])
def test_compare_works_in_little_memory_or_says_briefly_why_not(tmp_path, text, code, cause):
    path = tmp_path / "results.json"
    path.write_text(text)
    done = subprocess.run(["sh", "-c", 'ulimit -v 60000; exec "$@"', "sh",
                           HERE.parents[2] / "ci/compare", path, path],
                          capture_output=True, text=True)
    assert done.returncode == code and cause in done.stderr
    assert len(done.stderr) < 500 and "Traceback" not in done.stderr
