# shellcheck shell=dash disable=SC2317 # `check` calls the functions
# shellcheck source=tests/guest/inside/counting.sh
. /counting.sh
sysctl -qw kernel.perf_event_paranoid=2
big=armv8_cortex_a72 little=armv8_cortex_a53

for user_reads in 0 1; do
    sysctl -qw kernel.perf_user_access=$user_reads
    count "-g CPI -e $big/r8/,$little/r8/ -m" "counted moves 50"
    check "user reads $user_reads: a region on both kinds of core" millions moves sum 200
    check "user reads $user_reads: is not scaled" has_origin moves instructions measured
    check "user reads $user_reads: the first kind's part" reads moves sum $big/r8/ 150000000
    check "user reads $user_reads: the second kind's part" reads moves sum $little/r8/ 50000000
    check "user reads $user_reads: the whole run" millions '(program)' sum 220 2
done

sysctl -qw kernel.perf_event_paranoid=1
count "-g CPI -e r8:uk,r11:uk,r8:k,r11:k,r23,r24,r3c -m" "counted moves 100"
check "multiplexing on both kinds is marked" has_origin moves instructions scaled
for event in instructions r8:uk r11:uk; do
    check "and $event is scaled by the time on each" reads moves sum $event 400000000 2
done

# The emulator calls itself a Neoverse N1, but has only a few of its events.
count "-g L2 -e INST_RETIRED -m" "counted moves 10"
check "an event by libpfm4's name" reads moves sum INST_RETIRED 40000000 2
check "an event of the table that the PMU lacks is n/a, not 0" is_missing moves l2_load_bytes "does not list"
mkdir tables
printf 'title = "Big"\ncpu = { vendor = "arm", family = 0x41, models = [0xd0c], pmu = "%s" }\n[quantities]\nl1_misses = "2 * r8"\n' $big >tables/big.toml
export EAVES_CPU_PATH=/tmp/tables
count "-e l1_misses -m" "counted moves 10"
check "what one kind lacks is n/a for a thread that ran there" is_missing moves l1_misses "$little"
count "-C 0 -e l1_misses -m" "counted long 10" >/dev/null
check "and known for one that did not" reads long sum l1_misses 20000000
unset EAVES_CPU_PATH

who=root
count "-g CPI --per-cpu" "counted moves 100"
check "each CPU counts with its own PMU" millions '(program)' 1 100 25
finish
