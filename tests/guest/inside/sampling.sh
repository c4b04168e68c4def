# shellcheck shell=dash
# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh
cd /tmp || exit

# of_the_loop FIGURE
of_the_loop() {
    grep -E "^function,[0-9]*,add,.*,$1," report.csv | head -n 1 | sed "s/.*,$1,\([^,]*\),.*/\1/"
}

sysctl -q -w kernel.perf_event_paranoid=2 kernel.perf_event_max_sample_rate=250
su user -c "eaves report --times-only --machine /small.toml -o report.csv -- threads serial 1" >seconds
by_the_kernel=$(head -n 1 seconds)
check "the kernel allows a sample in each tick only" near "$(of_the_loop samples)" "$(awk "BEGIN {print 250 * $by_the_kernel}")" 50
# On a busy host the emulator stalls, and the timer is late. The report has that time in rows of its own.
stalls=$(grep -E '^(preempted|kernel),.*,thread_seconds,' report.csv | awk -F, '{sum += $9} END {print sum + 0}')
check "a throttled loop has all of its time" near "$(awk "BEGIN {print $(of_the_loop cpu_seconds) + $stalls}")" "$by_the_kernel" 10
finish
