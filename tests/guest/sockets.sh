#!/bin/bash
# Tests uncore PMUs on two sockets. No emulator has any, so the kernel's software events stand in for them.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT

add_program "$root" "$EAVES"
# shellcheck disable=SC2046 # the flags are separate words
cc -O2 -pthread "$repository/tests/programs/count/toucher.c" $("$EAVES" sdk --cflags --libs) -o "$root/toucher"
add_program "$root" "$root/toucher"
cp "$guest_dir"/inside/{checks,counting,sockets}.sh "$root"
"$guest_dir/boot" x86 "$root" 'sh /sockets.sh'
