# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Tests switching SMT off and on, as root with no helper.

check "the sibling map" prints '[[0,1],[2,3],[4,5],[6,7]]' "eaves smt --json | jq -c '[.cores[].cpus]'"
check "a user is told what is missing" refuses 125 "no helper is running" "su user -c 'eaves smt off -- true'"
check "a program that is not there changes nothing" refuses 127 "no such program" "eaves smt off -- nothing"
check "nor does an empty one" refuses 125 "no program follows" "eaves smt off --"
check "off for a command, whose status is passed on" prints '0,2,4,6 7 0-7' \
    "eaves smt off -- sh -c 'cat $cpu/online; exit 7'; echo \$?; cat $cpu/online"
check "off until restored" prints 'off on 0-7' \
    "eaves smt off >&2; cat $cpu/smt/control; eaves restore >&2; cat $cpu/smt/control $cpu/online"
check "changes nest" prints '0-7 0,2,4,6 0-7' \
    "eaves smt off -- sh -c 'eaves smt on -- cat $cpu/online; cat $cpu/online'; cat $cpu/online"
echo 0 >"$cpu"/cpu3/online
check "a CPU that was offline stays so" prints 0-2,4-7 "eaves smt off -- true; cat $cpu/online"
echo 1 >"$cpu"/cpu3/online
