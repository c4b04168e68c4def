# shellcheck shell=dash disable=SC2317 # `check` calls the functions
# shellcheck source=tests/guest/inside/counting.sh
. /counting.sh

sysctl -qw kernel.perf_event_paranoid=2
placed=$(su user -c "eaves stat -C 1,0 -s 2 -g CPI --source pmu -o placed.csv -- steps say:main start:3 fork" | sort | xargs)
check "threads are placed as by pin" [ "$placed" = "fork0 0,1 main0 1 worker1 0 worker2 0,1 worker3 1" ]
check "and counted meanwhile" [ "$(figure placed.csv '(program)' 1 instructions)" -gt 0 ]

echo 'other:x:1001:1001::/:/bin/sh' >>/etc/passwd
# The emulated counter would also count what the other CPU does meanwhile.
echo 0 >/sys/devices/system/cpu/cpu1/online

sysctl -qw kernel.perf_event_paranoid=3
count "-g CPI,OS -m" counted
check "paranoid 3: n/a with the remedy" is_missing loop cpi "perf_event_paranoid=2"
check "paranoid 3: the kernel's counts remain" [ "$(figure report.csv '(program)' sum page_faults)" -gt 0 ]

sysctl -qw kernel.perf_event_paranoid=2
su user -c "forbid_perf /bin/eaves stat -g CPI -o report.csv true"
check "a seccomp filter: n/a with the remedy" is_missing '\(program\)' cycles PERFMON

for user_reads in 0 1; do
    sysctl -qw kernel.perf_user_access=$user_reads
    count "-C 0 -g CPI -m" counted
    check "user reads $user_reads: first thread's region" millions loop 0 20
    check "user reads $user_reads: second thread's region" millions loop 1 60
    # The emulator takes one cycle for each instruction.
    check "user reads $user_reads: cycles" near "$(figure report.csv loop sum cycles)" 80000000 1
    check "user reads $user_reads: process-wide region" millions all sum 60
    check "user reads $user_reads: whole run" millions '(program)' sum 80 2

    count "-g CPI -m" "counted forks"
    check "user reads $user_reads: a child's regions, before and after exec" millions loop 1 30
    check "user reads $user_reads: the child's whole run" millions '(program)' 1 30 3
done
check "markers read in user space" count "-g CPI -m" "counted sealed"
check "and get the count" millions loop 0 40
sysctl -qw kernel.perf_user_access=0
check "without the sysctl they need read(2)" fails count "-g CPI -m" "counted sealed"

count "-g CPI -m" "counted killed"
check "SIGKILL: the region" millions loop 0 20
check "SIGKILL: the whole run" millions '(program)' sum 20 3

count "" counted
check "the default counts threads with no markers" millions '(program)' 1 60
count "-g CPI --totals" "counted forks"
check "--totals has the children" millions '(program)' sum 50 3
count "-g CPI" counted-static
check "a static program has a total" millions '(program)' sum 80
count "-g CPI -m" counted-static
check "and regions" millions loop 1 60
count "-g CPI" "forbid_perf /bin/counted-static"
check "unseen threads leave no total" is_missing '\(program\)' instructions "did not see"

(ulimit -n 100 && count "-g CPI -m" "counted crowd")
check "more threads in all than descriptors" millions loop sum 120
check "their starts do not cost the total" millions '(program)' sum 120 3
count "-g BRANCH,FLOPS_DP --source pmu -m" counted
check "an event that the CPU lacks is n/a" is_missing loop branch_misses "event"
check "the others stay" millions loop 0 20
check "doctor finds the counters" sh -c "su user -c 'eaves doctor' | grep '^ok  pmu  '"

mkfifo -m 666 path
count "-g TIME" "counted wait >path" &
read -r memory <path
check "the owner can open the shared memory" su user -c "head -c 8 $memory"
check "another user cannot read it" fails su other -c "head -c 8 $memory"
check "or write to it" fails su other -c ": >>$memory"
killall counted
wait
check "nothing is left in /dev/shm" [ -z "$(ls /dev/shm)" ]
finish
