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
for peer in mimalloc mimalloc-ucx tcmalloc; do
    expect 77 '' env LD_LIBRARY_PATH="$scratch${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
        "$bench" run --workload=pair --contender="$peer" --operations=1
    says 'not installed|a sanitizer'
done

# The private jemalloc takes its blocks from the source, and so cannot pass the source's cap.
if "$bench" run --workload=pair --contender=jemalloc-ucx --operations=1 >"$scratch/probe"; then
    expect 1 'out of memory' "$bench" run --workload=large --contender=jemalloc-ucx \
        --operations=1 --max-bytes=16777216
    expect 0 'occupancy 0\.[6-9]' "$bench" run --workload=full-large --contender=jemalloc-ucx \
        --threads=2 --operations=2000
    expect 0 'operations 9' "$bench" run --workload=medium --contender=jemalloc-ucx \
        --operations=9 --cold --cache-bytes=100K
else
    grep -q '^skipped' "$scratch/probe"
fi

# Whether this build and machine have the contender.
runs() {
    "$bench" run --workload=pair --contender="$1" --operations=1 --cold >"$scratch/probe" 2>&1 &&
        return
    grep -Eq '^skipped' "$scratch/probe" || { cat "$scratch/probe"; exit 1; }
    return 1
}

figure() {
    sed -n "s/^$1 //p" "$scratch/sample"
}

# mimalloc registers a segment at a time, and has no other memory.
if runs mimalloc-ucx; then
    expect 0 'registered_bytes 33554432' "$bench" run --workload=small --contender=mimalloc-ucx \
        --operations=1000 --cold
    expect 1 'out of memory' "$bench" run --workload=large --contender=mimalloc-ucx \
        --operations=1 --cold --max-bytes=100000000
fi

# A pool for each thread, but one where blocks change threads; and no row that mixes sizes.
if runs ucx-mpool; then
    for row in pair:2 interleaved:1; do
        expect 0 "registrations ${row#*:}" "$bench" run --workload="${row%:*}" \
            --contender=ucx-mpool --threads=2 --operations=1000 --cold
    done
    expect 77 'one size only' "$bench" run --workload=small --contender=ucx-mpool
    "$bench" --benchmark_list_tests --benchmark_filter=/ucx-mpool/threads:1/ >"$scratch/rows"
    rows=$(cut -d/ -f1 "$scratch/rows" | LC_ALL=C sort | xargs)
    [[ $rows == 'batch interleaved lookup-1 lookup-100 pair' ]]
fi

# The registration cache is hit, and bytes under several of its regions count once.
if runs ucx-rcache; then
    "$bench" run --workload=small --contender=ucx-rcache --operations=100000 --cold >"$scratch/sample"
    (($(figure registrations) < 20000))
    # Regions of whole pages would merge, and miss less often than UCX's do.
    (($(figure registrations) > 2000))
    (($(figure registered_bytes) >= $(figure requested_bytes)))
    (($(figure registered_bytes) < 2 * $(figure requested_bytes)))
    expect 1 'out of memory' "$bench" run --workload=large --contender=ucx-rcache --operations=1 \
        --cold --max-bytes=16777216
fi

# A model that is out of room says so.
for model in owner-collected flag-scan register-each locked-fit; do
    expect 1 'out of memory' "$bench" run --workload=large --contender="$model" --operations=1 \
        --max-bytes=16777216
done
