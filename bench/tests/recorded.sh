#!/bin/sh
# Records the blob server's heap, and replays the trace. Arguments: rmh-bench, demo, the build.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trace=$scratch/trace.csv

RMH_TRACE_PATH=$trace "$2" "$3" --transport tcp --clients 1 --threads 2 --operations 200 \
    --keys 32 --max-size 65536
[ "$(head -n 1 "$trace")" = "# rmaheap trace, format 2, intact" ]
blocks=$(grep -cE ',(alloc|resize)$' "$trace")
[ "$blocks" -gt 100 ]

"$1" replay "$trace" --describe | tee "$scratch/described"
grep -qw "$blocks" "$scratch/described"
"$1" replay "$trace" --contenders=rmaheap --repetitions=1 >"$scratch/replayed"
cat "$scratch/replayed"
grep -q rmaheap "$scratch/replayed"
