#!/bin/bash
# Runs rmh-info as an operator would, with good and bad settings.
# Usage: info.sh RMH_INFO [BUILT_KIND]...
set -euo pipefail
# shellcheck source=alloc/tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
info=$1
built=" ${*:2} "
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

expect 0 '' "$info" --help
says '^Usage: rmh-info'
expect 0 '' "$info"
says 'locked-memory limit' 'huge pages free' 'NUMA nodes' 'passed: allocated 64 MiB'
says 'cgroup memory limit' 'System V shmmax' 'System V shmall' 'System V shmmni' '^  /dev/shm '
for kind in verbs:verbs fabric:libfabric cuda:CUDA; do
    if [[ $built == *" ${kind%:*} "* ]]; then
        says "^  ${kind#*:} +(no device found|.*: (passed|failed|unavailable))"
    else
        says "^  ${kind#*:} +not built$"
    fi
done
if [[ $built == *' fabric '* ]]; then
    says '^  libfabric +.*tcp.*: passed'
fi
if [[ $built == *' ucx '* ]]; then
    says 'version +1\.' '^  tcp/lo$' 'no RDMA transport' 'NICs in use +0' '^  UCX +passed$'
    expect 1 '' env UCX_TLS=no_such_transport "$info"
    says 'FAILED: .*UCX_TLS' '^  UCX +failed'
else
    says 'version +not built$' '^  UCX +not built$'
fi
expect 0 '' prlimit --memlock=65536 "$info" --workers 8
says 'can pin only 64 KiB' 'Docker +--ulimit' 'Kubernetes +.*IPC_LOCK' 'systemd +LimitMEMLOCK'
expect 0 '' env RMH_MAX_BYTES=8M "$info"
says 'max_bytes +8 MiB' 'passed: allocated 8 MiB'

expect 1 '' env RMH_MAX_BYTES=8M "$info" --size 9M
says 'FAILED: .*9 MiB'
expect 1 '' env RMH_MAX_BYTES=lots "$info"
says 'FAILED: RMH_MAX_BYTES="lots"'

expect 2 'unknown option' "$info" --sizes
expect 2 '' "$info" --size
expect 2 '' "$info" --size 0
expect 2 '' "$info" --size big
expect 2 '' "$info" --workers
expect 2 '' "$info" --workers -1
expect 2 '' "$info" --workers 2x

echo kept >"$work/trace"
expect 0 '' env RMH_TRACE_PATH="$work/trace" "$info" --size 1M
expect 0 '' grep -x kept "$work/trace"
