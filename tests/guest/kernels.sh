#!/bin/bash
# Checks generated kernels against their reference results, on the ISAs that this machine may lack:
# NEON, SVE at several lengths, x86 without AVX or FMA, and AVX-512.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT
cd "$repository"

# expect_isas 'ISA, ISA' COMMAND...: the tests must pass, and the list of ISAs that ran must end with these.
expect_isas() {
    local isas=$1
    shift
    if "$@" >"$root/log" 2>&1 && grep -qF "$isas]" "$root/log"; then
        echo "ok    kernels up to $isas: ${*:1:3}"
    else
        cat "$root/log" && return 1
    fi
}

arm=$ARM_BUILD/bench-tests
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
expect_isas 'ScalarFma, Neon' qemu-aarch64 -cpu neoverse-n1 "$arm" check:: --nocapture
for bytes in 16 48 256; do
    expect_isas 'Neon, Sve' qemu-aarch64 -cpu "max,sve-default-vector-length=$bytes" "$arm" check:: --nocapture
done
unset QEMU_LD_PREFIX

# scripts/test has already built the whole workspace. Selecting less would change the features and rebuild.
x86=$(build_bench_tests --workspace)
expect_isas 'Scalar, Sse' qemu-x86_64 -cpu Nehalem "$x86" check:: --nocapture
expect_isas 'Scalar, Sse, Avx' qemu-x86_64 -cpu SandyBridge "$x86" check:: --nocapture
mkdir "$root/guest" && add_program "$root/guest" "$x86"
strip "$root/guest/bin/"*
expect_isas Avx512 "$guest_dir/boot" avx512 "$root/guest" "WIDEST_ISA_ONLY=1 ${x86##*/} check:: --nocapture"
