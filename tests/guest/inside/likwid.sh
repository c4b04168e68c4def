# shellcheck shell=sh
# Compares eaves's LIKWID commands with the real ones in /usr/bin. It is part of inside/topology.sh.

# shellcheck disable=SC2317 # check calls it
same_as_likwid() {
    # The emulated processor has no type, and free memory changes. QEMU gives each thread an L1 of
    # its own, and LIKWID then numbers both threads of a core 0.
    steady='/^Free memory:/d; /^CPU type:/d; s/^\([0-7]  *\)[01] /\1 /'
    su user -c "/usr/bin/likwid-$1" | sed "$steady" >/tmp/theirs
    su user -c "eaves likwid $1" | sed "$steady" >/tmp/ours
    [ -s /tmp/ours ] && diff /tmp/theirs /tmp/ours
}

for command in 'topology -c' 'pin -p' 'pin -p -c E:N:4:2:4@E:S1:2:1:2@5,0'; do
    check "likwid-$command" same_as_likwid "$command"
done
expect 'likwid-topology, threads' '0=0 1=1 2=0 3=1 4=0 5=1 6=0 7=1' \
    'eaves likwid topology -O | grep "^[0-7]," | cut -d, -f1,2 | tr , ='
expect 'likwid-pin -i' interleave:0-1 'eaves likwid pin -q -i -c 0,4 head -1 /proc/self/numa_maps 2>/dev/null | cut -d" " -f2'
expect 'likwid-pin -m' bind:1 'eaves likwid pin -q -m -c S1:0 head -1 /proc/self/numa_maps | cut -d" " -f2'
expect 'likwid-pin under a mask' 6,5 'taskset -c 5-7 eaves likwid pin -c 1,0 -p 2>/dev/null'

# shellcheck disable=SC2317 # check calls it
same_library() {
    # As above, without the number of a thread in its core.
    steady='s/^\(cpu [0-7]:\) [01]/\1/'
    su user -c "LIKWID_NO_ACCESS=1 likwid-map $1" | sed "$steady" >/tmp/theirs
    su user -c "eaves stat -m -o /dev/null -- likwid-map $1" | sed "$steady" >/tmp/ours
    # The message shows that it was eaves's library.
    su user -c "eaves stat -m -o /dev/null -- likwid-map S9:0" 2>&1 | grep -q '^eaves: cpustr_to_cpulist' &&
        diff /tmp/theirs /tmp/ours
}

check "the library's map" same_library 'S1:0 E:N:4:2:4'
