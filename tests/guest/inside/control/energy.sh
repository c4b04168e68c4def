# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Energy through the kernel's powercap and perf, from the known power of driver/pretend.c.

# watts FILE DOMAIN SOCKET SOURCE
watts() {
    awk -F, -v domain="$2" -v socket="$3" -v source="$4" '$1 == domain && $2 == socket && $7 == source {print $5}' "$1"
}
knobs=/sys/module/pretend/parameters

check "no counters: the cause, and the program does not run" refuses 125 "virtual machine" "eaves power -- touch ran; s=\$?; ! [ -e ran ] && exit \$s"

insmod /pretend.ko watts=1900 range_joules=4000
check "the kernel keeps energy from a user" refuses 1 "eaves-helper" "su user -c 'eaves power'"
start_helper
su user -c 'eaves power --csv -- sleep 7' 2>wraps.csv
check "a counter that wraps three times, through the helper" near "$(watts wraps.csv package 1 powercap)" 1900 3
check "each domain wraps by itself" near "$(watts wraps.csv dram 0 powercap)" 50 3
check "a missing domain has no figure" grep -q '^platform,,[0-9.]*,,,,,unavailable' wraps.csv
su user -c 'eaves stat -g ENERGY --json -- sleep 7' 2>stat.json
check "stat reads both sockets through the helper, across wraps" near "$(jq '.regions[0].total.values.power_package' stat.json)" 3800 3
check "and their memory" near "$(jq '.regions[0].total.values.power_dram' stat.json)" 100 3
check "stat tells another user about the helper" refuses 0 "helper" "su other -c 'eaves stat -g ENERGY -- true'"
# shellcheck disable=SC2016 # the program expands it
echo 'kill -STOP $PPID; sleep 3; kill -CONT $PPID' >pause.sh
check "a wrap that may have been missed gives none" refuses 0 "wrapped around unnoticed" "eaves power -- sh pause.sh"
su user -c "eaves tune --energy --budget 1h --try variables --set A=0.8 -o frugal.json -- sh -c 'sleep \${A:-0.5}'" 2>/dev/null
check "tune's aim is the energy of both packages and their memory" near "$(jq '.trials[1] | .values[0] / .seconds[0]' frugal.json)" 3900 10
check "TDP and limits" prints '[0,165,150] [1,165,150]' \
    "su other -c 'eaves power --info --json' | jq -c '.zones[] | [.socket, .tdp_watts, .limits[0].watts]'"
rmmod pretend

insmod /pretend.ko with_perf=1
eaves power -S 2s -o perf.csv 2>/dev/null
check "the power PMU, once for each socket" near "$(watts perf.csv package 1 perf)" 100 10
su user -c 'eaves power -S 2s --csv' >user.csv 2>/dev/null
check "a user falls back on the helper" near "$(watts user.csv package 0 powercap)" 100 10
check "and another is told the setting" refuses 1 "perf_event_paranoid=0" "su other -c 'eaves power'"
check "top shows power" near "$(eaves top -t 2s --json | jq '.samples[0].power[0].watts')" 100 10

echo 100 >$knobs/watts_per_ghz
su user -c 'eaves power --sweep --clocks 1GHz,2GHz --json --svg sweep.svg -- sleep 1' 2>sweep.json
for point in 0:200 3:300; do
    check "a sweep's point ${point%:*} ran at its clock" near "$(jq ".points[${point%:*}] | .package_joules / .seconds" sweep.json)" "${point#*:}" 10
done
check "its grid, and no fit from two clocks" prints '[[1,1],[1,2],[2,1],[2,2]] null' \
    "jq -c '[.points[] | [.hertz / 1e9, .cores]], .fit' sweep.json"
check "it draws" grep -q 'Energy against performance' sweep.svg
check "a sweep whose program fails" refuses 3 "status 3" "eaves power --sweep -- sh -c 'exit 3'"
check "sweeps leave the clocks as they were" prints '3000000 1000000' "cat $cpu/cpu0/cpufreq/scaling_m??_freq"
cp /machine-schema-1.toml machine.toml
eaves power --sweep --machine machine.toml -o fit.json -- sleep 1 2>/dev/null
# With cores that draw nothing, base and cores together must give 100 W + 100 W/GHz.
check "the fitted model, read back from the machine file" near \
    "$(eaves machine --show machine.toml --json | jq '.. | .power? // empty | (.base, .core) | .[0] + 1.6 * .[1] + 2.56 * .[2]' | awk '{sum += $1} END {print sum}')" 260 10
stop_helper
rmmod pretend
