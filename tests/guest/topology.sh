#!/bin/bash
# Tests topology, CPU expressions and pinning in a guest with 2 sockets x 2 cores x 2 threads and 2 nodes.
# The checks themselves are in inside/topology.sh, which runs in the guest.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
sources=$repository/tests/programs/placement

mkdir "$work/built" && cd "$work/built"
gcc "$sources/steps.c" -fopenmp -o steps-gcc
clang "$sources/steps.c" -fopenmp -o steps-llvm
gcc "$sources/steps.c" -pthread -o steps
gcc "$sources/nested.c" -fopenmp -o nested-gcc
gcc "$sources/nested.c" -fopenmp -DBY_CALL -o nested-by-call-gcc
clang "$sources/nested.c" -fopenmp -o nested-llvm
clang "$sources/nested.c" -fopenmp -DBY_CALL -o nested-by-call-llvm
gcc "$sources/openmp.c" -fopenmp -static -o static-gcc 2>/dev/null
g++ "$sources/tbb.cpp" -pthread -ltbb -o tbb
gcc "$repository/tests/programs/likwid/map.c" -llikwid -o likwid-map

add_program "$work/root" "$EAVES" "$(command -v lstopo-no-graphics)" "$(command -v jq)" "$work"/built/*
# LIKWID's commands are Lua scripts over its library.
likwid_library=/usr/lib/x86_64-linux-gnu/liblikwid.so
add_program "$work/root" /usr/bin/lua5.3 "$likwid_library"
cp --parents --dereference /usr/bin/{lua5.3,likwid-topology,likwid-pin} /usr/share/lua/likwid.lua "$likwid_library" "$work/root"
cp "$guest_dir"/inside/{checks,likwid,topology}.sh "$work/root"
"$guest_dir/boot" x86 "$work/root" 'sh /topology.sh'
