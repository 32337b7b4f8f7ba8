#!/bin/bash
# Checks that a known bug is caught and a missing peer is skipped. Usage: peers.sh RMH_BENCH
set -euo pipefail
# shellcheck source=alloc/tests/support/expect.sh
source "$(dirname "$0")/../../alloc/tests/support/expect.sh"
bench=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

expect 2 "no contender called" "$bench" run --workload=overlap --contender=flag-scan-racy
for seed in 1 2 3; do
    echo "seed $seed"
    expect 1 'two live blocks overlap' env RMH_BENCH_KNOWN_BUGS=1 "$bench" run --workload=overlap \
        --contender=flag-scan-racy --threads=4 --operations=100000 --seed="$seed" \
        --max-bytes=536870912
done

# The loader finds an empty file first, and so cannot load the library.
touch "$scratch/libmimalloc.so.2" "$scratch/libtcmalloc_minimal.so.4"
for peer in mimalloc tcmalloc; do
    expect 77 '' env LD_LIBRARY_PATH="$scratch${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
        "$bench" run --workload=pair --contender="$peer" --operations=1
    says 'not installed|a sanitizer owns malloc'
done

# The private jemalloc takes its blocks from the source, and so cannot pass the source's cap.
if "$bench" run --workload=pair --contender=jemalloc-ucx --operations=1 >"$scratch/probe"; then
    expect 1 'out of memory' "$bench" run --workload=large --contender=jemalloc-ucx \
        --operations=1 --max-bytes=16777216
    expect 0 'occupancy 0\.[6-9]' "$bench" run --workload=full-large --contender=jemalloc-ucx \
        --threads=2 --operations=2000
else
    grep -q '^skipped' "$scratch/probe"
fi

# A model that is out of room says so.
for model in owner-collected flag-scan register-each locked-fit; do
    expect 1 'out of memory' "$bench" run --workload=large --contender="$model" --operations=1 \
        --max-bytes=16777216
done
