# shellcheck shell=sh
# Assertions for the scripts that run in a guest's busybox shell. Each script ends with `finish`.

failures=0

# check DESCRIPTION COMMAND...
check() {
    description=$1
    shift
    if "$@" >/tmp/check.log 2>&1; then
        echo "ok    $description"
    else
        echo "FAIL  $description"
        cat /tmp/check.log
        failures=$((failures + 1))
    fi
}

# shellcheck disable=SC2317 # check calls it
prints() {
    # In a slow emulator, a program that only prints its masks can look like one that sizes a pool by them.
    found=$(su user -c "$2" 2>&1 | grep -v 'warning: .* add --float-main$' | sort | xargs)
    printf '%s\n  expected: %s\n  found:    %s\n' "$2" "$1" "$found"
    [ "$found" = "$1" ]
}

# expect NAME OUTPUT COMMAND: what COMMAND prints as a normal user, sorted and on one line.
expect() {
    check "$1" prints "$2" "$3"
}

# figure FILE REGION THREAD NAME: a value from a CSV report of `eaves stat`. THREAD may be "sum".
figure() {
    awk -F, -v region="$2" -v thread="$3" -v name="$4" '$1 == region && $3 == thread && $7 == name {print $8}' "$1"
}

# near FOUND EXPECTED PERCENT
near() {
    echo "found '$1', expected '$2' within $3%"
    [ -n "$1" ] && [ -n "$2" ] && awk -v a="$1" -v b="$2" -v p="$3" 'BEGIN {exit !(100 * (a - b) <= p * b && 100 * (b - a) <= p * b)}'
}

finish() {
    exit "$failures"
}
