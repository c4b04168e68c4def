# shellcheck shell=dash disable=SC2317 # `check` calls the functions
# Tests the exact source on AArch64. The kernels are in tests/programs/count/arm.c, and have n = 1002.
# shellcheck source=tests/guest/inside/counting.sh
. /counting.sh
echo 1 >/sys/devices/system/cpu/cpu1/online
n=1002

# exactly REGION THREAD FIGURE EXPECTED
exactly() {
    reads "$@" 0 && has_origin "$1" "$3" exact
}
# beyond_none REGION EXPECTED: instructions, branches, loads and stores, and the bytes of each,
# less those of a region whose kernel only returns.
beyond_none() {
    found=$(for name in instructions branches loads stores load_bytes store_bytes; do
        echo $(($(figure report.csv "$1" 1 "$name") - $(figure report.csv none 1 "$name")))
    done | xargs)
    echo "found $found, expected $2"
    [ "$found" = "$2" ]
}
says() {
    words=$1
    shift
    "$@" 2>&1 | tee /dev/stderr | grep -q "$words"
}

# Each program runs with a different SVE vector length.
for run in arm:512 arm-static:256; do
    program=${run%:*} bits=${run#*:}
    sysctl -qw abi.sve_default_vector_length=$((bits / 8))
    check "$program: exclusive pairs and all registers work" \
        count "-C 0-1 -g FLOPS_DP,DATA,BRANCH,CPI -m" "$program threads"
    for part in scalar:scalar neon:128 "sve:$bits"; do
        for thread in 0 1; do
            check "$program: 2n in ${part%:*} on thread $thread" exactly "${part%:*}" $thread flops_dp $((2 * n))
        done
        check "$program: as width ${part#*:}" exactly "${part%:*}" sum "flops_dp_${part#*:}" $((4 * n))
    done
    bytes="$((24 * n)) $((8 * n))" pairs=$((n / 2)) vectors=$(((64 * n + bits - 1) / bits))
    check "$program: the rest of scalar" beyond_none scalar "$((9 * n + 5)) $n $((3 * n)) $n $bytes"
    check "$program: the rest of neon" beyond_none neon "$((7 * pairs)) $pairs $((3 * pairs)) $pairs $bytes"
    check "$program: the rest of sve" beyond_none sve "$((8 * vectors + 2)) $vectors $((3 * vectors)) $vectors $bytes"

    check "$program: fork, exec and posix_spawn work" count "-g FLOPS_DP -m" "$program forks"
    check "$program: a child's region" exactly scalar sum flops_dp $((2 * n))
    check "$program: regions after exec" exactly sve sum flops_dp $((4 * n))
    check "$program: the whole run" reads '(program)' sum flops_dp $((8 * n)) 0

    additions=$(count "-g FLOPS_DP -m" "$program signals")
    check "$program: signals keep SVE's registers and the count" exactly sums sum flops_dp "$additions"
done
sysctl -qw abi.sve_default_vector_length=64

count "-g FLOPS_DP -m" "arm generated"
check "code that is rewritten" exactly generated sum flops_dp 3
count "-g FLOPS_SP,MEM_DP --source exact -m" "arm unknown"
check "an instruction without a count is named" is_missing mixed flops_sp "0x6e40fc00 at .*arm.0x"
check "and spoils only its region" exactly sve sum flops_sp 0
check "simulated traffic is n/a" is_missing sve mem_bytes "x86-64 only"
check "--skip-waiting is refused" says OMP_WAIT_POLICY count "-g FLOPS_DP --skip-waiting" true
check "a change of the vector length is refused" says "length of its SVE" count "-g FLOPS_DP" "arm resizes"
check "a report says why it has no traffic" says "x86-64 only" su user -c "eaves report -- arm once"
finish
