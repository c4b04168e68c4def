# shellcheck shell=sh
# Part of inside/topology.sh: LIKWID's commands beside the real ones, which are in /usr/bin.

# shellcheck disable=SC2317 # check calls it
same_as_likwid() {
    # An emulated processor has no type, and free memory changes.
    steady='/^Free memory:/d; /^CPU type:/d'
    su user -c "/usr/bin/likwid-$1" | sed "$steady" >/tmp/theirs
    su user -c "eaves likwid $1" | sed "$steady" >/tmp/ours
    [ -s /tmp/ours ] && diff /tmp/theirs /tmp/ours
}

for command in 'topology -c -g' 'pin -p' 'pin -p -c E:N:4:2:4@E:S1:2:1:2@5,0'; do
    check "likwid-$command" same_as_likwid "$command"
done
