# shellcheck shell=sh
# shellcheck disable=SC2317 # check calls it
# Tests memsweep on one of two nodes of 512 MiB. A block device's reads are cached while it is open.

cached() {
    awk '/ctive\(file\)/ {sum += $4} END {print int(sum / 1024)}' "/sys/devices/system/node/node$1/meminfo"
}

# holds NODE MIN MAX: passes if the node's page cache is within this range, in MiB.
holds() {
    echo "node $1 holds $(cached "$1") MiB" && [ "$(cached "$1")" -ge "$2" ] && [ "$(cached "$1")" -le "$3" ]
}

insmod /loop.ko && truncate -s 1G disk && losetup /dev/loop0 disk
exec 3</dev/loop0
taskset -c 0 dd if=/dev/loop0 of=/dev/null bs=1M count=100 2>/dev/null
taskset -c 4 dd if=/dev/loop0 of=/dev/null bs=1M count=100 skip=500 2>/dev/null
# This memory cannot be reclaimed, as there is no swap.
taskset -c 4 dd if=/dev/zero of=/dev/shm/ballast bs=1M count=60 2>/dev/null
check "node 1 has cached files" holds 1 95 130

echo +memory >/sys/fs/cgroup/cgroup.subtree_control && mkdir /sys/fs/cgroup/small && echo 64M >/sys/fs/cgroup/small/memory.max
check "in a small cgroup it stops short, and says so" refuses 1 "too small to fill the node" \
    "echo \$\$ >/sys/fs/cgroup/small/cgroup.procs; exec eaves memsweep --nodes 1"
check "a node that is not there" refuses 2 "choose from 0-1" "eaves memsweep --nodes 2"
check "a user sweeps node 1" prints '1 [4,5,6,7]' "su other -c 'eaves memsweep -C S1 --json' | tee swept.json | jq -c '.nodes[] | .node, .flushed_cpus'"
cat swept.json
# The kernel's high watermark, the margin of 8 MiB and one last chunk may stay cached.
reserve=$(awk '/^Node/ {ours = $2 == "1,"} ours && $1 == "high" {pages += $2} END {print int(pages / 256) + 9}' /proc/zoneinfo)
check "the reserve of $reserve MiB is far less than was cached" [ "$reserve" -lt 60 ]
check "its cached files are gone" holds 1 0 "$reserve"
check "those of node 0 are not" holds 0 95 130
check "the OOM killer never woke" prints 'oom_kill 0' "grep oom_kill /proc/vmstat"
exec 3<&-
