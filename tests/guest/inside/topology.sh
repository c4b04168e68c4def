# shellcheck shell=sh
# Runs in the guest. QEMU numbers CPUs core by core: socket 0 and node 0 have the cores (0,1) and
# (2,3), socket 1 and node 1 have (4,5) and (6,7). Only changes to the machine are made as root.

# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh

# Each socket, node, last-level cache and core must hold the CPUs that hwloc finds in it.
check_against_hwloc() {
    for pair in socket:package numa:numa llc:l3cache core:core; do
        masks=$(lstopo-no-graphics --disallowed --only "${pair#*:}" --cpuset-only)
        theirs=$(for mask in $masks; do echo $((mask)); done | sort | xargs)
        expect "$1, $pair" "${theirs:-hwloc failed}" \
            "eaves topo --json | jq '.cpus | group_by(.${pair%:*})[] | map(pow(2; .id)) | add'"
    done
}

# Prints the share of a program's pages on each node, in tenths.
pages() {
    echo "eaves pin $1 --json -- steps touch:32 2>&1 | jq -r '.memory[0].nodes | (map(.bytes) | add) as \$all |
        .[] | select(.bytes > \$all / 20) | \"node\\(.node)=\\(10 * .bytes / \$all | round)\"'"
}

check_against_hwloc 'whole machine'
expect totals '2 sockets, 2 NUMA nodes, 4 cores, 8 CPUs' 'eaves topo | grep -o "^2 sockets.*CPUs"'
expect distances '[[10,20],[20,10]]' 'eaves topo --json | jq -c "[.nodes[].distances]"'
expect hypervisor '[true,[]]' 'eaves topo --json | jq -c "[.processor.is_virtual, .unknown]"'
expect 'cores first' 4,6,5,7 'eaves cpus S1'
expect chunks 0,1,4,5 'eaves cpus E:N:4:2:4'
expect scatter 0,4,2,6,1,5,3,7 'eaves cpus M:scatter'
# shellcheck source=tests/guest/inside/likwid.sh
. /likwid.sh

for compiler in gcc llvm; do
    expect "$compiler: OpenMP" 'omp0 0 omp1 4 omp2 2 omp3 6' "eaves pin -C S:scatter:4 -- steps-$compiler team"
    expect "$compiler: fewer threads" 'omp0 7 omp1 2' "OMP_NUM_THREADS=2 eaves pin -C 7,2,5,0 -- steps-$compiler team"
    expect "$compiler: nested" 'omp10 7 omp11 2 omp20 5 omp21 0' "OMP_NUM_THREADS=2,2 eaves pin -C 7,2,5,0,1 -- nested-$compiler"
    expect "$compiler: nested by call" 'omp10 7 omp11 2 omp20 5 omp21 0' "eaves pin -C 7,2,5,0 -- nested-by-call-$compiler"
    expect "$compiler: threads and children after OpenMP" 'fork0 2,5,7 omp0 7 omp1 2 omp2 5 worker1 2 worker2 5' \
        "eaves pin -C 7,2,5 -- steps-$compiler team start:2 join fork"
done
expect 'static, in a script' 'omp0 7 omp1 2 omp2 5' 'eaves pin -C 7,2,5 -- sh -c "static-gcc; true"'
expect pthreads 'main0 7 worker1 2 worker2 5 worker3 0 worker4 7' 'eaves pin -C 7,2,5,0 -- steps start:4 say:main'
expect rounds 'worker1 2 worker2 5 worker3 2 worker4 5' 'eaves pin -C 7,2,5,0 -- steps start:2 join start:2'
expect helpers 'worker1 0,1 worker2 2' 'eaves pin -C 7,2 --skip 1 --helpers 0-1 -- steps start:2'
expect TBB '2 5 7' 'eaves pin -C 7,2,5 -- tbb | cut -d" " -f2'
expect 'two threaded processes side by side' 'first0 7 second0 5 worker1 0 worker1 2' \
    "eaves pin -C 7,2,5,0 -- sh -c \"exec 3>&1; mkfifo /tmp/go
        (read _ </tmp/go; steps start:1 say:second >&3; true) | steps start:1 say:first 'system:echo >/tmp/go; cat' >&3; true\""
expect 'the same under stat' 'main0 7 worker1 2 worker2 5' 'eaves stat -C 7,2,5 -o /dev/null -- steps start:2 say:main'
expect 'leaving the list' 'to CPU 3' 'eaves pin -C 0,1 -- taskset -c 3 true 2>&1 | grep -o "to CPU.*"'

expect 'first touch' node1=10 "$(pages '-C S1 --memory first-touch')"
expect interleave 'node0=5 node1=5' "$(pages '-C 0,4 --memory interleave')"
expect 'interleave on one node' node1=10 "$(pages '-C S1 --memory interleave')"
expect 'bind elsewhere' node0=10 "$(pages '-C S1 --memory bind:0')"
expect 'bind, as the kernel shows it' bind:1 'eaves pin -C 6 --memory bind -- head -1 /proc/self/numa_maps | cut -d" " -f2'

expect 'narrow mask' 2,5,3 'taskset -c 2,3,5 eaves cpus all'

echo 0 >/sys/devices/system/cpu/cpu2/online
check_against_hwloc 'CPU 2 offline'
expect offline '[2]' 'eaves topo --json | jq -c .offline'
expect 'offline CPU' 'CPU 2 is offline' 'eaves pin -C 2 -- true 2>&1 | grep -o "CPU 2 is offline"'
expect 'its sibling counts as the core' 0,3,1 'eaves cpus S0'
echo 1 >/sys/devices/system/cpu/cpu2/online

echo off >/sys/devices/system/cpu/smt/control
check_against_hwloc 'SMT off'
expect 'SMT off' 0,2,4,6 'eaves cpus all'
echo on >/sys/devices/system/cpu/smt/control

cd /sys/fs/cgroup || exit
echo '+cpuset +cpu' >cgroup.subtree_control
mkdir -p job/step
echo 5-7 >job/cpuset.cpus
echo 0 >job/cpuset.mems
echo $$ >job/step/cgroup.procs
check_against_hwloc cpuset
expect cpuset '[[5,6,7],[5,6,7],[0]]' 'eaves topo --json | jq -c "[.cpuset, [.cpus[] | select(.allowed).id], .allowed_nodes]"'
expect 'the emptied socket keeps its name' 5,6,7 'eaves cpus S1'
expect 'outside the cpuset' 125 'eaves pin -C 0 -- true 2>/dev/null; echo $?'
expect 'OpenMP in a cpuset' 'omp0 6 omp1 5' 'eaves pin -C N:1,0 -- steps-llvm team'
expect 'the nearest memory that is allowed' node0=10 "$(pages '-C cores --memory bind')"
expect 'a node outside the cpuset' 125 'eaves pin -C 5 --memory bind:1 -- true 2>/dev/null; echo $?'
echo '250000 100000' >job/cpu.max
expect quota 2.5 'eaves topo --json | jq .cpu_quota'
expect 'more CPUs than the quota' throttled 'eaves pin -C all -- true 2>&1 | grep -o throttled'
finish
