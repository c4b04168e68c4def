# shellcheck shell=dash disable=SC2317 # `check` calls the functions
# shellcheck source=tests/guest/inside/counting.sh
. /counting.sh

# unit NAME CPUS ALIAS EVENT SCALE UNIT: event 0 is a CPU's clock, and event 2 its page faults.
unit() {
    mkdir -p "pmus/$1/format" "pmus/$1/events" && cd "pmus/$1" || exit
    echo 1 >./type && echo "$2" >cpumask && echo config:0-7 >format/event
    echo "event=$4" >"events/$3" && echo "$5" >"events/$3.scale" && echo "$6" >"events/$3.unit"
    cd ../..
}
# Each page fault on a socket's four CPUs counts as a page of traffic, on two controllers. A socket draws 100 W.
unit uncore_imc_0 0,1,4,5 reads 2 0.00390625 MiB
unit uncore_imc_1 2,3,6,7 reads 2 0.00390625 MiB
unit uncore_imc_free_running_0 0-7 reads 2 0.00390625 MiB
unit power 0,4 energy-pkg 0 1e-7 Joules
unit power 0,4 energy-ram 9 1e-7 Joules
unit ring 0,4 ticks 0 2 ''
mount --bind pmus /sys/bus/event_source/devices
mkdir tables
printf '[quantities]\nmem_bytes = "{uncore_imc/reads/}"\nuncore_cycles = "{ring/ticks/}"\n' >tables/generic.toml
export EAVES_CPU_PATH=/tmp/tables
all=$((8 * 2000 * 4096))

sysctl -qw kernel.perf_event_paranoid=2
count "-g MEM,OS --source pmu" toucher
check "paranoid 2: n/a with the remedy" is_missing '\(program\)' mem_bandwidth paranoid=0
check "paranoid 2: the other figures stay" [ "$(figure report.csv '(program)' sum page_faults)" -gt 20000 ]

sysctl -qw kernel.perf_event_paranoid=0
for workers in threads processes process-wide reset; do
    count "-g MEM -m" "toucher $workers"
    check "$workers: a region's traffic is counted once" reads touch sum mem_bytes $all 5
done
count "-g MEM -m" "toucher open"
check "a region that one thread never leaves is n/a" is_missing touch mem_bytes "never left"

count "-C S1 -g MEM,ENERGY,CLOCK -m" toucher
check "traffic belongs to the socket that had it" reads touch "socket 1" mem_bytes $all 5
check "and not to the other" [ "$(figure report.csv touch "socket 0" mem_bytes)" -lt $((all / 50)) ]
check "the whole run has what lay outside the region" reads '(program)' sum mem_bytes $((all * 10 / 8)) 5
check "no thread has a socket's figure" [ -z "$(figure report.csv touch 1 mem_bytes)" ]
count "-g ENERGY,CLOCK" "sleep 1"
check "a socket's power" reads '(program)' "socket 0" power_package 100 5
check "the machine's" reads '(program)' sum power_package 200 5
check "a clock is not added up" reads '(program)' sum uncore_clock 2000000000 5
check "an energy counter that stands still is n/a" is_missing '\(program\)' energy_dram "did not move"
check "as is one that is missing" is_missing '\(program\)' energy_cores "does not offer"
count "-g ENERGY -C S1 -S 1s"
check "watching one socket's CPUs leaves the other out" reads '(program)' sum power_package 100 5
count "-g MEM,ENERGY --separate -m" toucher
check "--separate keeps the sockets' figures of both runs" reads touch "socket 1" power_package 100 10
check "and their sums" reads touch sum mem_bytes $all 5

su user -c "eaves stat -g ENERGY -S 1s -t 500ms --prometheus node.prom 2>/dev/null"
check "Prometheus gets each socket's energy" near "$(sed -n 's/^eaves_energy_package_total{socket="1"} //p' node.prom)" 100 25
[ -z "${SHOW:-}" ] || { eaves stat -C 0,4 -g MEM,ENERGY,OS -m toucher; eaves stat -g ENERGY -t 300ms -S 1s; cat node.prom; }
finish
