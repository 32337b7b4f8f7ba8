"""The importer and the replay command, run as a user runs them."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
IMPORT = HERE.parent / "import-json"


def run(*words, **variables):
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)


def imported(tmp_path, text, *options):
    (tmp_path / "in.json").write_text(text)
    return run(IMPORT, tmp_path / "in.json", *options)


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


@pytest.mark.parametrize("text, cause", [
    ('// note\n{"cache_config": {},\n"test_config": {"valSizeDistFile": "s.json"}}',
     "config holds no sizes; they are in 'DIR/s.json'"),
    ('{"test_config": {"valSizeRange": [], "valSizeDistFile": "s.json"}}', "in 'DIR/s.json'"),
    ('{"test_config": {"traceFileName": "t.csv"}}', "holds no sizes and names no file"),
    ('{"test_config": {"valSizeRange": [1, 64]}}', "has its sizes under test_config"),
    ('{\n"popularityBuckets": [1]}', "holds no sizes; try 'DIR/sizes.json'"),
    ('{\n"name": 1}', "line 1 is not one whole JSON value; expected CacheLib's sizes.json"),
    ('{"name": 1}', "line 1: timestamp is missing; expected CacheLib's sizes.json"),
    ('{"valSizeRange": [1,]}', "not valid JSON"),
])
def test_the_importer_says_what_a_file_without_sizes_is(tmp_path, text, cause):
    done = imported(tmp_path, text)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause.replace("DIR", str(tmp_path)) in done.stderr


def test_a_block_is_freed_before_the_next_starts_and_the_cap_covers_the_peak():
    row = replay(HERE / "trace-format-1.csv", "--smallest-cap")["contenders"][0]
    assert row["requested_bytes"] == 65536 + 4096
    assert row["smallest_cap_bytes"] >= row["requested_bytes"]


def tiny_trace(tmp_path, blocks):
    path = tmp_path / "tiny.csv"
    path.write_text("".join(f"{index},0,1,8\n" for index in range(blocks)))
    return path


def test_requested_bytes_are_exact_and_the_rounding_is_shown_beside_them(tmp_path):
    path = tiny_trace(tmp_path, 100000)
    row = replay(path)["contenders"][0]
    assert (row["requested_bytes"], row["rounded_bytes"]) == (800000, 6400000)
    text = run(os.environ["RMH_BENCH"], "replay", path, "--describe").stdout
    assert "at most 800000 B live" in text and "6400000 B: 8.00 times" in text


def test_live_bytes_scale_the_exact_sizes_and_tiny_blocks_get_a_cap(tmp_path):
    row = replay(tiny_trace(tmp_path, 4096), "--live-bytes=64K", "--smallest-cap")["contenders"][0]
    assert (row["requested_bytes"], row["rounded_bytes"]) == (4096 * 16, 4096 * 64)
    assert row["smallest_cap_bytes"] >= row["requested_bytes"]


def test_a_sample_lasts_the_seconds_asked_for(tmp_path):
    (tmp_path / "sizes.csv").write_text("size,rate\n8,1\n")
    for path in (HERE / "trace-format-1.csv", tmp_path / "sizes.csv"):
        row = replay(path, "--seconds=0.03", "--live-bytes=64K")["contenders"][0]
        assert row["timed_seconds"][0] >= 0.03
    assert row["rounded_bytes"] == 8 * row["requested_bytes"]
    assert 1 <= row["requested_bytes"] / (64 << 10) < 1.1
    done = run(os.environ["RMH_BENCH"], "replay", path, "--seconds=2", "--time-limit=1")
    assert done.returncode == 2 and "leaves no sample" in done.stderr


@pytest.mark.parametrize("count, size, alignment, ending", [
    (64, 4 << 20, 0, "destroy"), (64, 4 << 20, 0, "exit"), (64, 4 << 20, 0, "kill"),
    (1000, 512, 4096, "exit"), (20, 64, 1 << 20, "exit"),
])
def test_the_advised_cap_holds_the_recorded_program(tmp_path, count, size, alignment, ending):
    program = (os.environ["REPLAY_WORKLOAD"], str(count), str(size), str(alignment))
    recorded = run(*program, ending, RMH_TRACE_PATH=str(tmp_path / "trace.csv"))
    assert recorded.returncode == (-signal.SIGKILL if ending == "kill" else 0), recorded.stderr
    result = replay(tmp_path / "trace.csv", "--smallest-cap")
    cap = result["contenders"][0]["smallest_cap_bytes"]
    assert "warning" not in result and cap < 1.2 * count * max(size, alignment)
    capped = run(*program, "destroy", RMH_MAX_BYTES=str(cap), RMH_INITIAL_BYTES=str(cap))
    assert capped.returncode == 0, capped.stderr


def test_format_1_may_be_incomplete_and_a_broken_trace_gives_no_cap(tmp_path):
    assert "may be incomplete" in replay(HERE / "trace-format-1.csv")["warning"]
    path = tmp_path / "broken.csv"
    path.write_text((HERE / "trace-format-2.csv").read_text().replace("intact", "broken"))
    described = run(os.environ["RMH_BENCH"], "replay", path, "--describe")
    assert described.returncode == 0 and "is incomplete" in described.stderr
    capped = run(os.environ["RMH_BENCH"], "replay", path, "--smallest-cap")
    assert (capped.returncode, capped.stdout) == (1, "") and "gives no cap" in capped.stderr


@pytest.mark.parametrize("text", ["0,1,2,{size}\n", "size,rate\n{size},1\n"])
def test_a_block_may_be_larger_than_32_bits_can_count(tmp_path, text):
    size = (4 << 30) + 1
    (tmp_path / "big.csv").write_text(text.format(size=size))
    described = run(os.environ["RMH_BENCH"], "replay", tmp_path / "big.csv", "--describe")
    assert f"blocks of {size} to {size} B" in described.stdout


def test_a_block_over_1_gib_is_replayed(tmp_path):
    size = (1 << 30) + 1
    (tmp_path / "big.csv").write_text(f"0,1,2,{size}\n")
    row = replay(tmp_path / "big.csv")["contenders"][0]
    assert row["requested_bytes"] == size <= row["registered_bytes"]


@pytest.mark.parametrize("name", [b"caf\xe9", b"\xf6\xb0\xb0\xb0", b"\xed\xa0\x80"])
def test_json_is_utf_8_whatever_the_file_is_called(tmp_path, name):
    path = tmp_path / os.fsdecode(name)
    path.write_text("0,1,2,64\n")
    assert replay(path)["file"] == str(tmp_path / name.decode("ascii", "replace"))


def request(timestamp):
    return json.dumps({"timestamp": timestamp, "input_length": 8, "output_length": 2}) + "\n"


@pytest.mark.parametrize("timestamp, unit, milliseconds", [
    (10.25, "s", 10250), (1700000000, "s", 1700000000000),
    (1700000000000999999, "ns", 1700000000000),
])
def test_a_time_unlike_mooncakes_needs_its_unit(tmp_path, timestamp, unit, milliseconds):
    done = imported(tmp_path, request(timestamp))
    assert (done.returncode, done.stdout) == (1, "") and "--time-unit" in done.stderr
    done = imported(tmp_path, request(timestamp), f"--time-unit={unit}")
    assert (done.stdout.splitlines()[2].split(",")[1], done.stderr) == (str(milliseconds), "")


def test_the_importer_says_which_unit_it_assumes(tmp_path):
    assert "as milliseconds" in imported(tmp_path, request(5)).stderr


@pytest.mark.parametrize("length, cause", [(100000, "must be a number"), (5 << 20, "of 4 MiB")])
def test_the_importer_does_not_repeat_a_huge_value(tmp_path, length, cause):
    message = imported(tmp_path, request("7" * length)).stderr
    assert cause in message and len(message) < 500


def test_the_importer_works_in_little_memory_or_says_that_it_ran_out(tmp_path):
    path = tmp_path / "in.json"
    limited = ("sh", "-c", 'ulimit -v 60000; exec "$@"', "sh", IMPORT, path)
    path.write_text(request(5))
    assert run(*limited).returncode == 0
    path.write_text('{"valSizeRange": [' + "[],[],[],[]," * 300000 + "[]]}")
    assert run(*limited).stderr == "import-json: out of memory; raise the limit (ulimit -v)\n"
