# shellcheck shell=sh
# Runs in the guest. Socket 0 and node 0 have the cores (0,1) and (2,3), and the others (4,5) and (6,7).

# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh

# shellcheck disable=SC2317 # check calls it
gives() {
    found=$(su user -c "eaves bench $2 --json" | jq -c "$3")
    printf 'expected: %s\nfound:    %s\n' "$1" "$found"
    [ "$found" = "$1" ]
}

# shellcheck disable=SC2317 # check calls it
is_refused() {
    su user -c "eaves bench $2" 2>&1 | tee /dev/stderr | grep -q "$1"
}

check "unequal workgroups touch their own nodes first" gives '[[[0,2],[0]],[[4,5,6],[1]]]' \
    'copy -w S0:1MB:2:1:2 -w S1:3MB:3 --passes 1' '[.points[0].groups[] | [.cpus, .nodes.a]]'
check "each array lies in its domain" gives '{"a":[1],"b":[0],"c":[0,1],"d":[0]}' \
    'triad -w S0:8MB:2-0:S1,b:node0,c:N --passes 1' '.points[0].groups[0].nodes'
check "siblings beside idle cores are warned of" gives 1 \
    'load -w S0:1MB:2 --passes 1' '[.warnings[] | select(contains("share a core"))] | length'
check "scaling fills cores before siblings" gives '[0,2,4,6,1]' \
    'load --scale --size 1MB --passes 1' '.points[4].groups[0].cpus'
check "the NUMA matrix has every pair" gives '[[0,0,true],[0,1,true],[1,0,true],[1,1,true]]' \
    'latency --numa --size 4MB --time 1ms' '[.points[] | [.cpu_node, .memory_node, .seconds > 0 and .bytes_per_second > 0]]'
check "barriers by placement" gives '[[0,1],[0,2],[0,4],[0,2,4,6]]' \
    'barrier --time 1ms' '[.points[] | select(.implementation == "spin") | .cpus]'
check "a missing OpenMP runtime is named" gives '["socket","GCC OpenMP","LLVM OpenMP"]' \
    'barrier --time 1ms' '[.unavailable[].what]'

echo never >/sys/kernel/mm/transparent_hugepage/enabled
check "without huge pages the TLB cost is n/a" gives '[null,true]' \
    'latency --size 1MB --time 1ms' '[.points[0].tlb_seconds, any(.warnings[]; contains("huge pages"))]'
check "and asking for them is warned of" gives true \
    'load --size 4MB --huge --passes 1' 'any(.warnings[]; contains("huge pages"))'

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/job
echo 100M >/sys/fs/cgroup/job/memory.max
echo $$ >/sys/fs/cgroup/job/cgroup.procs
check "more than the cgroup allows is refused" is_refused "job/memory.max allows" 'copy --size 120MB'
check "what it allows runs" gives 80000000 'copy --size 80MB --passes 1' '.points[0].bytes'
check "nothing was killed" grep -q '^oom_kill 0' /sys/fs/cgroup/job/memory.events
finish
