# shellcheck shell=sh
# Runs in the guest. Socket 0 and node 0 have the cores (0,1) and (2,3), socket 1 and node 1 have
# (4,5) and (6,7).

# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh
cd /tmp || exit
ip link set lo up
hostname localhost
echo "127.0.0.1 localhost" >/etc/hosts

# Prints RANK:THREAD=CPUS for each thread of a team.
cat >/bin/team <<'TEAM'
#!/bin/sh
steps team >"/tmp/team$PMI_RANK"
exec sed "s/omp/$PMI_RANK:/; s/ /=/" "/tmp/team$PMI_RANK"
TEAM
chmod +x /bin/team

expect "a rank for each socket" "0:0=0 0:1=2 1:0=4 1:1=6" "eaves mpirun --per-socket 1 -- team"
expect "two ranks take a socket each" "0:0=0 1:0=4" "eaves mpirun -n 2 -- team"
expect "hardware threads" "0:0=0 0:1=1 1:0=2 1:1=3 2:0=4 2:1=5 3:0=6 3:1=7" "eaves mpirun --per-numa 2 --smt -- team"
expect "expressions" "0:0=6 0:1=4 1:0=1" "eaves mpirun -C S1:1,0 -C 1 -- team"
expect "within a narrowed mask" "0:0=2 1:0=4 2:0=6" "taskset -c 2-7 eaves mpirun -n 3 -- team"
expect "unbound ranks divide the host" "0:0=0 0:1=2 1:0=4 1:1=6" "mpiexec.hydra -n 2 eaves pin -C cores -- team"
expect "ranks bound to one socket divide it" "0:0=0 0:1=1 1:0=4 1:1=5 2:0=2 2:1=3 3:0=6 3:1=7" \
    "mpiexec.hydra -n 4 -bind-to user:0+1+2+3,4+5+6+7,0+1+2+3,4+5+6+7 eaves pin -- team"

# No emulator has uncore counters, so one CPU's clock event stands in for a socket that draws 100 W.
mkdir -p pmus/power/format pmus/power/events && cd pmus/power || exit
echo 1 >./type && echo 0,4 >cpumask && echo config:0-7 >format/event
echo event=0 >events/energy-pkg && echo 1e-7 >events/energy-pkg.scale && echo Joules >events/energy-pkg.unit
cd /tmp && mount --bind pmus /sys/bus/event_source/devices
sysctl -qw kernel.perf_event_paranoid=0

for run in "eaves mpirun --per-socket 2 -g ENERGY -o job.json -- sleep 5" \
    "mpiexec.hydra -n 4 eaves stat -C cores -g ENERGY -o rank%r.json -- sleep 5 && eaves merge -o job.json rank?.json"; do
    rm -f job.json
    check "${run%% -*} runs" su user -c "$run"
    check "two sockets of 100 W under four ranks" near "$(jq '.regions[0].total.values.power_package' job.json)" 200 10
done
expect "only a socket's first rank reads it" "0:0 1: 2:1 3:" \
    "jq -r '\"\(.rank.rank):\([.regions[0].domains[].id] | join(\",\"))\"' rank?.json"
finish
