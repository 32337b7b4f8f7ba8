#!/bin/bash
# Usage: test_command_line.sh RMH_STRESS SABOTAGED_RMH_STRESS
set -euo pipefail
# shellcheck source=alloc/tests/support/expect.sh
source "$(dirname "$0")/../../../alloc/tests/support/expect.sh"
stress=$1
sabotaged=$2
brief=(--scenario mixed --threads 1 --seed 1 --sizes 64 --duration 0.01 --provider mmap)

expect 0 'Usage:' "$stress" --help
expect 0 'exhaustion' "$stress" --list
for bad in --scenario=none --threads=0 --threads=1,,2 --threads=1025 --duration=nan --seed=-1 \
    --sizes=2K-1K --sizes=2G --cap=1 --cap=99999999999T --provider=none; do
    expect 2 "${bad%=*} needs" "$stress" "$bad"
done
expect 2 'unexpected argument' "$stress" extra
expect 1 'never ran*--require-paths' "$stress" "${brief[@]}" --require-paths
expect 1 'too few operations' "$stress" "${brief[@]}" --min-operations 1000000000000

repeat='*To repeat it: rmh-stress --scenario mixed --threads 1 --seed 1 *--sizes 64-64'
expect 0 'Passed' "$sabotaged" "${brief[@]}"
for pair in overlap:overlaps alignment:alignment 'region:wrong region' stamp:overwritten \
    'leak:live blocks' refusal:refused crash:crashed; do
    SABOTAGE=${pair%:*} expect 1 "${pair#*:}$repeat" "$sabotaged" "${brief[@]}"
done
SABOTAGE=hang expect 1 "hung$repeat" "$sabotaged" "${brief[@]}" --timeout 0.5

# caught SABOTAGE SCENARIO PATTERN
caught() {
    SABOTAGE=$1 expect 1 "$3" "$sabotaged" --scenario "$2" --threads 1 --seed 1 --provider mmap
}
caught lenient double-free '2 of two frees'
caught silent back-pressure 'no notice of room'
caught forgetful blocks 'lost the contents'
caught lazy maintained 'rmh-stress: an '
caught blind inspection 'the walk visited'
SABOTAGE=loyal expect 1 'live blocks' "$sabotaged" --scenario peers --threads 1 --duration 0.01

UCX_LOG_LEVEL=debug "$stress" "${brief[@]}" --provider ucx --json 2>/dev/null | /usr/bin/python3 -c '
import json, sys
result = json.load(sys.stdin)
assert result["format"] == 1 and result["passed"] and result["paths"]["pool_added"] > 0
assert result["operations"] == result["scenarios"]["mixed"]["operations"] > 0'
