# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Checks that SMT is restored however eaves or its program ends, as root with no helper daemon.

check "the program crashes" prints '139 0-7' "eaves smt off -- sh -c 'kill -SEGV \$\$'; echo \$?; cat $cpu/online"
# The first signals are forwarded to the program, and the last ones kill eaves at once.
for ending in TERM:143 HUP:129 USR1:138 ABRT:134 KILL:137; do
    hold root 'smt off'
    kill "-${ending%:*}" "$eaves"
    check "back after SIG${ending%:*}" ends "${ending#*:}"
done
hold root 'smt off'
kill -KILL "-$eaves"
check "back after SIGKILL to the whole process group" ends 137

keeper() {
    tr ' ' '\n' <"/proc/$eaves/task/$eaves/children" | while read -r pid; do
        grep -qx eaves-keeper "/proc/$pid/comm" 2>/dev/null && echo "$pid"
    done
}
hold root 'smt off'
kill -KILL "$(keeper)" && rm /tmp/held
check "back after SIGKILL to the keeper, with an error" ends 125

for remedy in 'eaves restore' 'eaves smt on -- true'; do
    hold root 'smt off'
    kill -KILL "$(keeper)" "$eaves"
    check "after SIGKILL to both, $remedy puts it back" prints 'off 0-7' "cat $cpu/smt/control; $remedy >&2; cat $cpu/online"
done

hold root 'smt off'
check "a second change waits its turn" refuses 125 "still runs" "eaves smt on -- true"
eaves restore >/dev/null && rm /tmp/held
check "a change that was restored early is an error" ends 125
