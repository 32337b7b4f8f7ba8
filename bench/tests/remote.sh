#!/bin/bash
# Usage: remote.sh RMH_BENCH
set -euo pipefail
bench=$1

# expect STATUS PATTERN OPTION...
expect() {
    local status=0 output
    output=$("$bench" remote --time=0.001 "${@:3}" 2>&1) || status=$?
    if [[ $status != "$1" || $output != *$2* ]]; then
        printf '%s\nwanted status %s and "%s", got %s:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
        exit 1
    fi
}

expect 0 'describe_ns [0-9]*resolve_ns [0-9]*unpack_ns [0-9]'
for contender in rmaheap owner-collected; do
    expect 0 'pass_ns [1-9]*block_ns [1-9]*registered_bytes [1-9]' --live=1000 --contender=$contender
done
expect 2 '--live takes' --live=0
expect 2 '--live takes' --live=10000001
expect 2 '--contender takes' --contender=glibc
expect 2 'needs --live' --contender=owner-collected
