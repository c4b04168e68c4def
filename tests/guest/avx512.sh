#!/bin/bash
# Tests the exact source on an emulated processor with AVX-512, whatever this machine has.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT

read -ra sdk <<<"$("$EAVES" sdk --cflags --libs)"
programs=$repository/tests/programs/count
add_program "$root" "$EAVES"
for name in instructions signals; do
    cc -O2 -mno-red-zone "$programs/$name.c" "${sdk[@]}" -o "$root/bin/$name"
done
for compiler in gcc g++ clang clang++; do
    language=c && [[ $compiler != *++ ]] || language=c++
    "$compiler" -O3 -march=skylake-avx512 -mprefer-vector-width=512 -fno-exceptions -Wl,--as-needed \
        -x "$language" "$programs/triad.c" "${sdk[@]}" -o "$root/bin/triad-$compiler"
done
cc -O3 -march=skylake-avx512 -mprefer-vector-width=512 -pthread -DREPEATS=1 \
    "$programs/../cache/kernels.c" "${sdk[@]}" -o "$root/bin/kernels"
cp "$programs/../cache/small.toml" "$root"
cp "$guest_dir"/inside/{checks,avx512}.sh "$root"
"$guest_dir/boot" avx512 "$root" 'su user -c "sh /avx512.sh"'
