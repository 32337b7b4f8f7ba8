#!/bin/sh
# Runs rmh-bench as a user would, and checks what it prints. Usage: commands.sh RMH_BENCH
set -eu
bench=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

give_up() {
    echo "FAILED: $1" >&2
    cat "$scratch/out" "$scratch/err" >&2
    exit 1
}

# expect STATUS out|err PATTERN ARGUMENT...: unlike the other tests', this tells the streams apart.
expect() {
    wanted=$1 stream=$2 pattern=$3
    shift 3
    status=0
    "$bench" "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    [ "$status" -eq "$wanted" ] || give_up "$*: status $status, not $wanted"
    grep -Eq -e "$pattern" "$scratch/$stream" || give_up "$*: nothing matches $pattern"
}

expect 0 out '^  jemalloc-ucx ' --help
expect 0 out '^\| small +\| +1 +\| +[0-9.]+ ±[0-9]+% \| +([0-9.]+ ±[0-9]+% \| +[0-9.]+×|skipped)' \
    table --workloads=small --contenders=rmaheap,jemalloc --threads=1 --repetitions=1 --time=0.001
expect 0 out '^operations 1234$' run --workload=handoff-small --operations=1234 --cold
expect 0 out '^registrations [1-9]' run --workload=overlap --operations=9 --prefault --delay-us=1

expect 0 out '^requested_bytes 10240000$' run --workload=batch --threads=2 --operations=20001
expect 0 out '^operations 70000$' run --workload=inherit --threads=2 --operations=70000 --cold
expect 0 out '^timed_out 0$' run --workload=phases --operations=20000 --cold --time-limit=600

# Requested bytes are not rounded, and a cache setting reaches the contenders that have one.
expect 0 out '^requested_bytes 8192$' run --workload=interleaved --operations=1 --cold
pinned() { sed -n 's/.*registered_bytes[": ]*\([0-9.e+]*\).*/\1/p' "$scratch/out" | head -1; }
expect 0 out '^registered_bytes' run --workload=large --operations=20000 --cold --cache-bytes=1M
little=$(pinned)
expect 0 out '^registered_bytes' run --workload=large --operations=20000 --cold --cache-bytes=1G
[ "$(pinned)" -gt "$little" ] || give_up 'a larger cache pinned no more'
expect 0 out 'pair/nothing/threads:1' '--benchmark_filter=^pair/(nothing|rmaheap)/threads:1/' \
    --benchmark_min_time=0.001 --cache-bytes=64K

# A server's heap may exceed the machine's memory, and a full one says how full it was.
expect 0 out '^registered_bytes [0-9]{11}' run --workload=huge --operations=9 --cold
expect 0 out '^occupancy 0\.[89]' run --workload=full-large --contender=locked-fit --threads=16 \
    --operations=2000
expect 0 out '^requested_bytes 5[0-9]{8}$' run --workload=nearly-full --operations=9 --cold
expect 0 out '^full-values/locked-fit/threads:16' --benchmark_list_tests

# The default table has a row of large blocks and one of a full heap.
expect 0 out '^\| values +\| +1 +\| +[0-9.]+ ±' table --contenders=locked-fit --threads=1 \
    --repetitions=1 --time=0.001 --time-limit=60
grep -Eq '^\| full-large +\| +1 +\| +[0-9.]+ ±' "$scratch/out" || give_up 'no row of a full heap'

# The limit holds when the run is slow, and when preparing is.
expect 0 out '^timed_out 1$' run --workload=pair --time=3600 --time-limit=0.01
expect 0 out 'timed out' table --workloads=large --contenders=rmaheap --threads=1 \
    --time=0.000001 --time-limit=0.000001

# A row that has timed out costs no second process, so every repetition shows the one sample.
expect 0 out '"timed_out": 1' --benchmark_filter=^large/rmaheap/threads:1/ --time-limit=0.000001 \
    --benchmark_min_time=0.000001 --benchmark_repetitions=3 --benchmark_format=json
times=$(grep '"real_time"' "$scratch/out" | head -3 | cut -c1-26 | sort -u | wc -l)
[ "$times" -eq 1 ] || give_up 'a row that timed out was run again'

# On one core, the sweep is one thread and an oversubscribed two.
core=$(taskset -cp $$ | sed 's/.*[ ,-]//')
taskset -c "$core" "$bench" --benchmark_filter=^pair/nothing --benchmark_min_time=0.001 \
    --benchmark_repetitions=2 --benchmark_format=json >"$scratch/out" 2>"$scratch/err"
marks=$(sed -n 's/.*"oversubscribed": \([01]\).*/\1/p' "$scratch/out" | tr -d '\n')
case $marks in
0000*1111*) ;;
*) give_up "the sweep on one core is marked $marks" ;;
esac

# Faults in a contender are caught.
expect 1 err 'two live blocks overlap' run --workload=overlap --contender=nothing --operations=2
expect 1 err 'out of memory' run --workload=large --operations=1 --max-bytes=16777216

# A row that its workload skips is skipped, not failed.
expect 77 out 'cannot grow' run --workload=grow --contender=flag-scan

# Bad command lines are refused by name.
expect 2 err "'tabel' is neither" tabel
expect 2 err "no workload called 'vast'" table --workloads=pair,vast
expect 2 err "--threads takes a whole number from 1 to 256, not '-1'" table --threads=-1
expect 2 err "--time takes seconds" table --time=nan
expect 2 err "--time-limit takes seconds" --time-limit=soon
expect 2 err "--repetitions needs a value" table --repetitions
expect 2 err "does not take '--fast'" check --fast
expect 2 err "does not take 'pair'" run pair
expect 2 err "--cache-bytes takes a whole size" --cache-bytes=lots
expect 2 err 'no setting for --cache-bytes' run --workload=pair --contender=glibc --cache-bytes=1M
expect 2 err 'even number of threads' run --workload=handoff-big --threads=3
expect 2 err 'does not run the server workloads' run --workload=values --contender=flag-scan
expect 2 err 'no memory to --prefault' run --workload=values --prefault
expect 2 err 'needs --max-bytes of 2147483648' run --workload=full-medium --max-bytes=4096
expect 2 err 'no row can run' table --workloads=handoff-big --threads=1 --contenders=nothing

# However much UCX logs, standard output is the JSON alone.
export UCX_LOG_LEVEL=debug
expect 0 out '"name": "pair/rmaheap/threads:1/manual_time"' --benchmark_format=json \
    --benchmark_filter=pair/rmaheap/threads:1 --benchmark_min_time=0.000000001
grep -q 'UCX' "$scratch/err" || give_up 'UCX logged nothing'
if grep -Ev '^ *[]{}"]' "$scratch/out"; then
    give_up 'standard output holds more than JSON'
fi
