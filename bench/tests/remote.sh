#!/bin/bash
# Usage: remote.sh RMH_BENCH
set -euo pipefail
# shellcheck source=alloc/tests/support/expect.sh
source "$(dirname "$0")/../../alloc/tests/support/expect.sh"
remote=("$1" remote --time=0.001)

expect 0 'describe_ns [0-9]*resolve_ns [0-9]*unpack_ns [0-9]' "${remote[@]}"
for contender in rmaheap owner-collected; do
    expect 0 'pass_ns [1-9]*block_ns [1-9]*registered_bytes [1-9]' "${remote[@]}" \
        --live=1000 --contender=$contender
done
expect 2 '--live takes' "${remote[@]}" --live=0
expect 2 '--live takes' "${remote[@]}" --live=10000001
expect 2 '--contender takes' "${remote[@]}" --contender=glibc
expect 2 'needs --live' "${remote[@]}" --contender=owner-collected
