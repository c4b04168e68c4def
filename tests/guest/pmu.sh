#!/bin/bash
# Tests the pmu source on an emulated Arm PMU, which counts instructions and cycles, and on one that
# imitates a hybrid processor. It also tests the exact source on AArch64.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT

tar --extract --file "$ARM_BUILD"/eaves-*.tar.gz --strip-components 1 --directory "$root" --wildcards '*/'{bin,include,lib}
cp /usr/aarch64-linux-gnu/lib/{ld-linux-aarch64.so.1,lib{c.so.6,m.so.6,dl.so.2,pthread.so.0,rt.so.1,util.so.1,gcc_s.so.1}} "$root/lib"
for program in counted:armv8-a arm:armv8.2-a+sve; do
    name=${program%:*}
    compile=(aarch64-linux-gnu-gcc -O2 -march="${program#*:}" "$repository/tests/programs/count/$name.c"
        -I"$root/include" -L"$root/lib" -leaves -pthread)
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
