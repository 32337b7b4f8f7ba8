# shellcheck shell=bash
# For tests that run a command as a user would. A check that does not hold ends the test.

give_up() {
    printf 'FAILED: %s\n%s\n' "$1" "$output" >&2
    exit 1
}

# expect STATUS GLOB COMMAND...: it exits with that status, and a part of what it prints on either
# stream matches. Leaves all that it printed in $output.
expect() {
    local status=0
    output=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" ]] || give_up "${*:3}: status $status, not $1"
    [[ $output == *$2* ]] || give_up "${*:3}: nothing matches '$2'"
}

# says REGEX...: the last command printed a line for each.
says() {
    local pattern
    for pattern; do
        grep -Eq -e "$pattern" <<<"$output" || give_up "no line matches '$pattern'"
    done
}
