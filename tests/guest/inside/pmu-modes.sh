# shellcheck shell=dash disable=SC2317 # `check` calls the functions
# shellcheck source=tests/guest/inside/counting.sh
. /counting.sh
echo 0 >/sys/devices/system/cpu/cpu1/online
paranoid() {
    sysctl -qw kernel.perf_event_paranoid="$1"
}

paranoid 2
for who in root user; do
    peer=$(su $who -c "perf stat -x , -e instructions:u,cycles:u counted 2>&1" | cut -d, -f1 | xargs)
    for user_reads in 0 1; do
        sysctl -qw kernel.perf_user_access=$user_reads
        count "-g CPI -m" counted
        check "$who, user reads $user_reads: the threads' instructions are perf's" reads '(program)' sum instructions "${peer% *}" 2
        check "$who, user reads $user_reads: so are their cycles" reads '(program)' sum cycles "${peer#* }" 2
        check "$who, user reads $user_reads: a thread's region" millions loop 1 60
    done
    count "-g CPI --totals" counted
    check "$who: --totals is perf's" reads '(program)' sum instructions "${peer% *}" 0.1
done
who=user

count "-e armv8_pmuv3/inst_retired/,r11,cpu/event=8/,instructions:k -m" counted
check "an alias of sysfs" reads loop 1 armv8_pmuv3/inst_retired/ 60000000
check "a raw event" reads loop 1 r11 60000000
check "terms" reads loop 1 cpu/event=8/ 60000000
check "paranoid 2: the kernel's part is n/a with the remedy" is_missing loop instructions:k paranoid=1
paranoid 1
count "-e instructions:k,instructions:uk,instructions:u" counted
both=$(($(figure report.csv '(program)' sum instructions:k) + $(figure report.csv '(program)' sum instructions:u)))
check "paranoid 1: the kernel's part and the user's add up" reads '(program)' sum instructions:uk $both 0.1
count "-g CPI -S 10ms"
check "paranoid 1: a whole CPU is n/a with the remedy" is_missing '\(program\)' cycles paranoid=0

# Eleven events are multiplexed on six general counters and the cycle counter.
crowd="-g CPI -e r8,r11,r8:uk,r11:uk,instructions:uk,cycles:uk,r23,r24,r3c"
for user_reads in 0 1; do
    sysctl -qw kernel.perf_user_access=$user_reads
    seen=$(count "$crowd -m" "counted long 400")
    check "user reads $user_reads: multiplexed figures are marked" has_origin long instructions scaled
    for event in instructions cycles r8 r11 cycles:uk; do
        check "user reads $user_reads: $event is scaled to the known count" reads long sum $event 400000000 2
    done
    check "user reads $user_reads: a ratio's events count together" reads long sum cpi 1 0.01
    check "user reads $user_reads: the program reads the same" reads long sum instructions "$seen" 0.001
    check "user reads $user_reads: events that never ran in a region are n/a" is_missing short '[a-z0-9:]*' "never scheduled"
done
count "$crowd --separate -m" "counted long 20" >/dev/null
check "--separate needs no scaling" has_origin long instructions measured
check "and has the other run's events" reads loop sum r8 20000000 25

perf stat -o /dev/null -a -e r8:D,r8:D,r8:D,r8:D,r8:D,r8:D,r11:D sh -c 'touch taken; exec sleep 600' &
until [ -e taken ]; do sleep 0.1; done
count "-g CPI -m" counted
check "counters that another holds are n/a" is_missing loop cycles nmi_watchdog
check "for the whole run too" is_missing '\(program\)' instructions "never scheduled"
killall sleep
wait

count "-g CPI -m" "counted long 4500" >/dev/null
check "a region in which the 32-bit counters wrap round" millions long sum 4500

lockable=$(sysctl -n kernel.perf_event_mlock_kb)
sysctl -qw kernel.perf_event_mlock_kb=64
throng() {
    su user -c "ulimit -Sn 1024 && ulimit -l 0 && eaves stat -g CPI -e page-faults -m -o report.csv counted throng"
}
check "384 threads leave the program its descriptors" throng
check "and are counted, though few of their pages can be mapped" millions loop sum 404
sysctl -qw kernel.perf_event_mlock_kb="$lockable"
(ulimit -n 300 && count "-g CPI" "counted throng")
check "too few descriptors for them: n/a with the remedy" is_missing '\(program\)' cycles nofile

paranoid 2
mkfifo -m 666 go ready
# Starts a process that works once it gets a line on descriptor 3.
start_late() {
    su user -c 'exec counted late 50' <go >ready &
    exec 3>go
    read -r _ <ready
}
start_late
su user -c "eaves stat -g CPI -p $! -t 20ms -o line.csv" &
until [ -s line.csv ]; do sleep 0.1; done
echo >&3
exec 3>&-
wait
intervals=$(awk -F, '$1 != "" && $4 == "sum" && $8 == "instructions" {sum += $9; n++} END {print sum, n}' line.csv)
check "an attached process and its new thread, until it ends" near "${intervals% *}" 100000000 1
check "in intervals" [ "${intervals#* }" -ge 5 ]
count "-g CPI -p 1 -S 10ms"
check "another user's process is n/a with the remedy" is_missing '\(program\)' cycles sudo

paranoid 0
mkdir /sys/fs/cgroup/job
count "-g CPI --cgroup /job -S 10ms"
check "a cgroup that perf events cannot see is n/a with the remedy" is_missing '\(program\)' cycles subtree_control
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
start_late
echo $! >/sys/fs/cgroup/job/cgroup.procs
count "-g CPI --cgroup /job" "sh -c 'echo >go; counted; while grep -q . /sys/fs/cgroup/job/cgroup.procs; do sleep 0.1; done'"
exec 3>&-
wait
check "paranoid 0: a cgroup, and nothing outside it" millions '(program)' sum 100
count "-g CPI --per-cpu" counted
check "paranoid 0: a CPU" millions '(program)' 0 80 5

su user -c "eaves stat -g CPI -t 20ms -o line.csv counted"
check "a program's intervals add up" near "$(awk -F, '$1 != "" && $4 == "sum" && $8 == "cycles" {sum += $9} END {print sum}' line.csv)" \
    "$(awk -F, '$1 == "" && $4 == "sum" && $8 == "cycles" {print $9}' line.csv)" 0.001

check "validate finds the emulator's instructions right" su user -c "eaves validate -g CPI --kernel load --level MEM"
mkdir tables
printf 'cpu = { vendor = "arm", family = 0, models = [0x51] }\n[quantities]\ninstructions = "r8 / 2"\n' >tables/half.toml
check "and flags a table that counts half of them" sh -c \
    "EAVES_CPU_PATH=/tmp/tables eaves validate -g CPI --kernel load --level MEM | grep -- '-50.0.%  off'"
finish
