#!/bin/bash
# The shared library has a soname, and exports the public functions, versioned, and nothing else.
# Usage: test_exports.sh LIBRARY INCLUDE_DIR
set -euo pipefail
export LC_ALL=C
library=$1
include_dir=$2

fail() {
    echo "$library: $*" >&2
    exit 1
}

dynamic=$(readelf --dynamic "$library")
grep -Eq 'SONAME.*\[librmaheap\.so\.[0-9]+' <<<"$dynamic" || fail "no versioned soname"
# Threads that used a heap run the library's destructor when they exit, even after dlclose.
grep -q NODELETE <<<"$dynamic" || fail "not linked with -z nodelete"

# Type A marks the names of the versions themselves.
exported=$(nm --dynamic --defined-only --with-symbol-versions "$library" | awk '$2 != "A" { print $3 }')
if strays=$(grep -Ev '^rmh_[a-z0-9_]+@@?[A-Z]' <<<"$exported"); then
    fail "exports that lack the rmh_ prefix or a version: $strays"
fi

declared=$(grep -rhE '^[a-z].*\(' --include='*.h' "$include_dir" | grep -Ev '^(static|typedef)' |
    grep -oE '\brmh_[a-z0-9_]+\(' | tr -d '(' | sort -u)
diff <(echo "$declared") <(cut -d@ -f1 <<<"$exported" | sort -u) ||
    fail "the functions declared (<) and exported (>) differ"
