# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Tests which users the helper serves, which requests it refuses, and how it shuts down.

check "only root starts the helper" refuses 1 "only root" "su user -c 'eaves-helper --group eaves'"
start_helper
check "and only one" refuses 1 "another helper" "eaves-helper --group eaves"
check "it serves a member, whose program gets no rights and no socket" prints '0,2,4,6 1000 0000000000000000 0 0-7' \
    "su user -c 'eaves smt off -- sh -c \"cat $cpu/online; id -u; grep CapEff /proc/self/status | cut -f2; ls -l /proc/self/fd | grep -c socket\"'; cat $cpu/online"
check "it logs the change" grep -q 'of user 1000: Set.*Smt.*done' helper.log
check "another user cannot connect" refuses 125 "not in the helper's group" "su other -c 'eaves smt off -- true'"
chmod 666 /run/eaves/helper.sock
check "and is refused through an open socket too" refuses 125 "user 1002 is not in" "su other -c 'eaves smt off -- true'"
chmod 660 /run/eaves/helper.sock

while read -r request; do
    echo "$request" >request
    check "refused: $request" prints Err "su user -c say <request | jq -r '.body | keys[]'"
done <<'REQUESTS'
hello
{"version":2,"body":"restore"}
{"version":1,"body":{"set":[{"smt":{"on":"forceoff"}}]}}
{"version":1,"body":{"set":[{"smt":{"on":false,"path":"/etc/passwd"}}]}}
{"version":1,"body":{"read":[{"register":{"cpu":0,"register":16}}]}}
{"version":1,"body":{"set":[{"smt":{"on":false}},{"limits":{"policy":99,"min_khz":1,"max_khz":1}}]}}
REQUESTS
check "refused: an endless line" refuses 0 "limit of 4 MiB" "su user -c say </dev/zero"
check "none of these changed anything" sh -c "$is_untouched"

hold user 'smt off'
check "a second user cannot interleave" refuses 125 "of user 1000 has changed" "su mate -c 'eaves smt on -- true'"
check "nor restore" refuses 1 "of user 1000 has changed" "su mate -c 'eaves restore'"
check "nor can root's own keeper interleave" refuses 125 "still runs" "eaves smt on -- true"
kill -KILL "$eaves"
check "back after SIGKILL to a user's eaves" ends 137

su user -c 'eaves smt off' >/dev/null 2>&1
check "a kept change holds others off too" refuses 1 "user 1000 has changed" "su mate -c 'eaves smt on'"
check "until its user restores it" prints 0-7 "su user -c 'eaves restore' >&2; cat $cpu/online"

hold user 'smt off'
stop_helper
check "a helper that is stopped puts it back" sh -c "$is_untouched"
rm /tmp/held
check "and the user is told" ends 125

start_helper
hold user 'smt off'
kill -KILL "$helper" "$eaves" && wait "$helper"
start_helper
check "a helper that was killed does so when it starts again" ends 137
stop_helper
rm -f /tmp/held
