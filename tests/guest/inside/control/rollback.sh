# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Tests the rollback when the kernel refuses to take CPU 5 offline, after CPUs 1 and 3 went offline.
awk '/workqueue:online/ {print $1 + 0}' "$cpu"/hotplug/states >"$cpu"/cpu5/hotplug/fail
check "a change that fails half-way" refuses 1 "all is back as it was" "eaves smt off"
check "is rolled back" sh -c "$is_untouched"
