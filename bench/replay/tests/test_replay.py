"""The importer and the replay command, run as a user runs them."""

import json
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
IMPORT = HERE.parent / "import-json"


def run(*words):
    return subprocess.run(words, capture_output=True, text=True)


def imported(tmp_path, text):
    (tmp_path / "in.json").write_text(text)
    return run(IMPORT, tmp_path / "in.json")


def replay(path, *options):
    done = run(os.environ["RMH_BENCH"], "replay", path, "--json", "--contenders=rmaheap",
               "--repetitions=1", "--time-limit=60", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_cachelib_sizes_replay_at_the_live_bytes_asked_for(tmp_path):
    text = imported(tmp_path, '{"valSizeRange":[64,512],"valSizeRangeProbability":[3,1]}').stdout
    assert text.splitlines()[1:] == ["size,rate", "64,3", "512,1"]
    path = tmp_path / 'a"\\\né.csv'
    path.write_text(text)
    result = replay(path, "--live-bytes=4M")
    assert (result["file"], result["kind"], result["best"]) == (str(path), "histogram", "rmaheap")
    assert 0.95 < result["contenders"][0]["requested_bytes"] / (4 << 20) < 1.1


def test_mooncake_requests_become_lifetimes_and_a_bad_line_is_named(tmp_path):
    line = '{"timestamp":5,"input_length":8,"output_length":2}\n'
    assert imported(tmp_path, line).stdout.splitlines()[2] == "1,5,65,10240"
    assert "in.json: line 2: timestamp" in imported(tmp_path, line + "{}").stderr


def test_a_block_is_freed_before_the_next_starts_and_the_cap_covers_the_peak():
    row = replay(HERE / "trace-format-1.csv", "--smallest-cap")["contenders"][0]
    assert row["requested_bytes"] == 65536 + 4096
    assert row["smallest_cap_bytes"] >= row["requested_bytes"]
