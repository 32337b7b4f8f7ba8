#!/usr/bin/env bash
# Usage: test_checkers.sh asan|valgrind EXAMPLE...
# The checker must report each bug of bugs.c with its stacks, and nothing else there or in the examples.
set -euo pipefail
checker=$1
shift

fail() {
    printf '%s\n%s: %s\n' "$output" "$checker" "$*"
    exit 1
}

# expect PATTERN: the output has it. A dot matches any character of one report, even a line's end.
expect() {
    awk -v RS='==[0-9]+== \n|=====+\n' -v pattern="$1" '$0 ~ pattern { found = 1 } END { exit !found }' \
        <<<"$output" || fail "no report matches '$1'"
}

if [[ $checker == asan ]]; then
    run=(env ASAN_OPTIONS=detect_leaks=0:halt_on_error=0)
    # Some sanitizers crash at start-up on kernels that randomise 32 bits of each address.
    if setarch --addr-no-randomize true 2>/dev/null; then
        run+=(setarch --addr-no-randomize)
    fi
    errors() { grep -c 'ERROR: AddressSanitizer' <<<"$output"; }
else
    # UCX sends bytes that it has not initialised.
    run=(valgrind --quiet --undef-value-errors=no)
    errors() { grep -c 'Invalid \|naddressable' <<<"$output"; }
fi

for example in "$@"; do
    output=$("${run[@]}" "./${checker}_$example" 2>&1) || fail "$example failed"
    (($(errors) == 0)) || fail "$example was reported"
done

[[ $checker == asan ]] || run=(valgrind --quiet --leak-check=full)
output=$("${run[@]}" "./${checker}_bugs" 2>&1) || fail "bugs failed"
mapfile -t bugs < <(grep -o '^static void bug_[a-z_]*' "$(dirname "$0")/bugs.c" | cut -d' ' -f3)
((${#bugs[@]} > 0 && $(errors) == ${#bugs[@]})) || fail "$(errors) reports for ${#bugs[@]} bugs"
for bug in "${bugs[@]}"; do
    expect "(use-after-poison|Invalid write).*${bug}[ \n]"
done
if [[ $checker == valgrind ]]; then
    expect "bug_after_free.*free'd.*rmh_free.*bug_after_free.*alloc'd.*rmh_alloc.*bug_after_free"
    expect "bug_past_request.*100 bytes inside.*rmh_alloc.*bug_past_request"
    expect "definitely lost.*rmh_alloc.*leak_a_block"
else
    expect "freed at.*bug_after_free.*allocated at.*bug_after_free"
    expect "100 bytes inside a block of [0-9]+, allocated at.*bug_past_request"
fi
