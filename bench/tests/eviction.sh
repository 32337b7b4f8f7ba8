#!/bin/bash
# Holds a small cache to the targets that are not times. Usage: eviction.sh RMH_BENCH
set -euo pipefail
# shellcheck source=alloc/tests/support/expect.sh
source "$(dirname "$0")/../../alloc/tests/support/expect.sh"
eviction=("$1" eviction)

# holds CONDITION: of the last table, by policy. Shares are percentages, and sizes MiB.
holds() {
    awk -F ' *[|] *' "{ fill[\$3] = \$4; hits[\$3] = \$5; excess[\$3] = \$8 } END { exit !($1) }" \
        <<<"$output" || give_up "not so: $1"
}

for zipf in 0.8 0.99; do
    expect 0 '| vectors' "${eviction[@]}" --heap=4G --largest=16M --warm-up=1 --requests=1 \
        --zipf=$zipf
    holds 'excess["locked-fit"] > 32 && excess["blind"] > 32'
    holds 'excess["guided"] <= 32 && excess["guided-recency"] <= 32'
    holds 'fill["guided"] >= 95 && fill["guided-recency"] >= 95 && fill["vectors"] >= 98'
    holds 'excess["evicting"] <= 32 && fill["evicting"] >= fill["guided"] - 1'
    holds 'hits["evicting"] >= hits["guided"] - 1'
    holds 'hits["guided-recency"] >= hits["locked-fit"] - 1'
done

tiny=("${eviction[@]}" --heap=256M --zipf=1 --policies=guided --json)
expect 0 '{"format": 1, "heap_bytes": 268435456*"policy": "guided"*"fill": 0.*}]}' "${tiny[@]}"
untimed=${output%ns_per_put*}
expect 0 ns_per_put "${tiny[@]}"
[[ ${output%ns_per_put*} == "$untimed" ]] || give_up 'one seed gave two results'

expect 2 '--heap takes a whole size' "${eviction[@]}" --heap=vast
expect 2 '--heap must hold' "${eviction[@]}" --heap=64M
expect 2 '--largest must be' "${eviction[@]}" --largest=1K
expect 2 'keys, and the limit' "${eviction[@]}" --largest=16K
expect 2 '--zipf takes' "${eviction[@]}" --zipf=0.8,
expect 2 "no policy called 'fifo'" "${eviction[@]}" --policies=fifo
