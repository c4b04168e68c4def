#!/bin/bash
# Tests MPICH's launcher and hybrid ranks in a guest with 2 sockets x 2 cores x 2 threads and 2 nodes.
# The checks themselves are in inside/ranks.sh, which runs in the guest.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

gcc "$repository/tests/programs/placement/steps.c" -fopenmp -o "$work/steps"
add_program "$work/root" "$EAVES" "$work/steps" "$(command -v jq)" "$(command -v mpiexec.hydra)" \
    "$(command -v hydra_pmi_proxy)"
cp "$guest_dir"/inside/{checks,ranks}.sh "$work/root"
"$guest_dir/boot" x86 "$work/root" 'sh /ranks.sh'
