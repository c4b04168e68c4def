# shellcheck shell=sh
# shellcheck disable=SC2317 # check calls these
# Runs the named parts in the guest. Its cores are (0,1) (2,3) on socket 0 and (4,5) (6,7) on socket 1.
# "user" and "mate" are in the helper's group, and "other" is not.

# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh
printf 'mate:x:1001:1001::/tmp:/bin/sh\nother:x:1002:1002::/tmp:/bin/sh\n' >>/etc/passwd
printf 'root:x:0:\neaves:x:500:user,mate\n' >/etc/group
mkdir /run
cd /tmp || exit 1
cpu=/sys/devices/system/cpu

# prints EXPECTED COMMAND: passes if the standard output, joined into one line, is EXPECTED.
prints() {
    found=$(sh -c "$2" | xargs)
    printf '%s\n  expected: %s\n  found:    %s\n' "$2" "$1" "$found"
    [ "$found" = "$1" ]
}

# refuses STATUS WORDS COMMAND: passes if the command ends with STATUS and prints WORDS.
refuses() {
    sh -c "$3" >/tmp/refusal 2>&1
    status=$?
    echo "status $status" && cat /tmp/refusal
    [ "$status" = "$1" ] && grep -qF -- "$2" /tmp/refusal
}

# soon COMMAND: passes if the command succeeds within a minute.
soon() {
    for _ in $(seq 600); do
        sh -c "$1" && return
        sleep 0.1
    done
    return 1
}

is_untouched="[ \$(cat $cpu/online) = 0-7 ] && grep -q '\"layers\":\\[\\]' /run/eaves/changes.json"

# hold USER CHANGE: makes the change for a program that runs until it is killed or /tmp/held goes.
# Sets $eaves to the eaves process that waits for the program. Its exit status goes to /tmp/status.
hold() {
    rm -f /tmp/held /tmp/status /tmp/hold.log
    cat >/tmp/hold.sh <<HOLD
setsid eaves $2 -- sh -c 'echo \$PPID >/tmp/held; while [ -e /tmp/held ]; do sleep 0.2; done' 2>/tmp/hold.log
echo \$? >/tmp/status
HOLD
    su "$1" -c 'sh /tmp/hold.sh' 2>/dev/null &
    soon '[ -s /tmp/held ] || [ -s /tmp/status ]'
    # shellcheck disable=SC2034 # the parts use it
    eaves=$(cat /tmp/held /tmp/hold.log | head -n 1)
}

# ends STATUS: passes if the held change ends with STATUS, and the machine is restored.
ends() {
    soon '[ -s /tmp/status ]' && cat /tmp/hold.log && prints "$1" 'cat /tmp/status' && soon "$is_untouched"
}

start_helper() {
    rm -f /run/eaves/helper.sock
    eaves-helper --group eaves 2>>/tmp/helper.log &
    helper=$!
    soon "su user -c 'echo | say' >/dev/null 2>&1"
}

stop_helper() {
    kill "$helper" && wait "$helper"
}

mount_cpuinfo_of_skylake() {
    sed 's/ hypervisor//; s/^cpu family.*/cpu family : 6/; s/^model\t.*/model : 85/' /proc/cpuinfo >cpuinfo
    mount --bind cpuinfo /proc/cpuinfo
}

for part; do
    # shellcheck disable=SC1090
    . "/$part.sh"
done
finish
