#!/bin/bash
# Tests workgroups, array placement and memory limits in a guest with 2 sockets x 2 cores x 2 threads and 2 nodes.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT

add_program "$root" "$EAVES" "$(command -v jq)"
cp "$guest_dir"/inside/{checks,bench}.sh "$root"
"$guest_dir/boot" x86 "$root" 'sh /bench.sh'
