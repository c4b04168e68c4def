#!/bin/bash
# Tests a report's times when the kernel throttles sampling. Forcing that needs a sysctl, and so a guest.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT

add_program "$root" "$EAVES"
cc -O2 -g -pthread -DADDITIONS=1000000000 "$repository/tests/programs/report/threads.c" -o "$root/threads"
add_program "$root" "$root/threads"
cp "$guest_dir"/inside/{checks,sampling}.sh "$repository/tests/programs/cache/small.toml" "$root"
"$guest_dir/boot" x86 "$root" 'sh /sampling.sh'
