#!/bin/bash
# The pmu source on an emulated Arm PMU, which counts instructions and cycles, and on one that
# poses as a hybrid processor. And the exact source on AArch64.
# AARCH64_RUST may name the prefix of a Rust toolchain that has the aarch64 target.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT

target=aarch64-unknown-linux-gnu libraries=/usr/aarch64-linux-gnu
build=$repository/target/cross
(cd "$repository" && PATH=${AARCH64_RUST:+$AARCH64_RUST/bin:}$PATH \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    cargo build --quiet --locked --package eaves --target $target --target-dir "$build")

mkdir "$root"/{bin,lib}
aarch64-linux-gnu-strip "$build/$target/debug/eaves" -o "$root/bin/eaves"
cp "$libraries"/lib/{ld-linux-aarch64.so.1,libc.so.6,libm.so.6,libgcc_s.so.1} "$root/lib"
qemu-aarch64 -L "$libraries" "$root/bin/eaves" sdk install "$root/sdk" >/dev/null
for program in counted:armv8-a arm:armv8.2-a+sve; do
    name=${program%:*}
    compile=(aarch64-linux-gnu-gcc -O2 -march="${program#*:}" "$repository/tests/programs/count/$name.c"
        -I"$root/sdk/include" -L"$root/sdk/lib" -leaves -pthread)
    "${compile[@]}" -o "$root/bin/$name"
    "${compile[@]}" -static -o "$root/bin/$name-static"
done
aarch64-linux-gnu-gcc -O2 "$repository/tests/programs/count/forbid_perf.c" -o "$root/bin/forbid_perf"
aarch64-linux-gnu-gcc "$repository/tests/programs/placement/steps.c" -o "$root/bin/steps"
cp "$guest_dir"/inside/{checks,counting,pmu,pmu-modes,pmu-hybrid,exact-arm}.sh "$root"
status=0
"$guest_dir/boot" hybrid "$root" 'sh /pmu-hybrid.sh' || status=1
add_arm_perf "$root"
# shellcheck disable=SC2016 # the guest expands them
"$guest_dir/boot" arm64 "$root" 'for part in pmu pmu-modes exact-arm; do sh /$part.sh || failed=1; done; exit $failed' ||
    status=1
exit $status
