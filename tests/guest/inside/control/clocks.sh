# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Tests clocks through the kernel's cpufreq core on top of driver/pretend.c, and the prefetcher register.

limits="cat $cpu/cpu0/cpufreq/scaling_m??_freq $cpu/cpu6/cpufreq/scaling_m??_freq"
check "no driver: the cause" refuses 125 "virtual machine" "eaves freq set --clock 2GHz -- true"
check "no driver: no figure" prints '[] null' "eaves freq --json | jq -c '.policies, .turbo'"

start_helper
insmod /pretend.ko
echo 2500000 >"$cpu"/cpu6/cpufreq/scaling_max_freq
before='3000000 1000000 2500000 1000000'
check "a driver with no table shows its range" prints '[1000000000,3000000000,2000000000,[]]' \
    "eaves freq --json | jq -c '.policies[0] | [.hardware_min_hertz, .hardware_max_hertz, .base_hertz, .steps_hertz]'"
check "a user fixes the clock for a command" prints "1700000 1700000 1700000 1700000 $before" \
    "su user -c 'eaves freq set --clock 1.7GHz -- $limits'; $limits"
check "a governor, on one socket" prints 'powersave performance powersave' \
    "eaves freq set -C S1 -g performance -- cat $cpu/cpu[06]/cpufreq/scaling_governor; cat $cpu/cpu6/cpufreq/scaling_governor"
check "a clock beyond the hardware" refuses 1 "choose from 1 GHz to 3 GHz" "eaves freq set --max 3.1GHz"
check "inside SMT off" prints "2000000 2000000 2000000 2000000 $before" \
    "eaves smt off -- eaves freq set --clock base -- $limits; $limits"
hold user 'freq set --max min'
kill -KILL "$eaves"
check "back after SIGKILL" ends 137
check "with the old limits" prints "$before" "$limits"
echo 5 >/sys/module/pretend/parameters/capped_cpu
check "a clock that does not read back" refuses 1 "reads 1500000 after it was set to 2000000" "eaves freq set --clock 2GHz"
check "is rolled back on the other CPUs" prints "$before" "$limits"
rmmod pretend

insmod /pretend.ko table=1
check "above base with turbo off" refuses 1 "turbo off" "eaves freq set --max 3GHz"
check "between two steps" refuses 1 "choose from 1 GHz, 1.5 GHz" "eaves freq set --max 1.7GHz"
check "a shared policy is pointed out" refuses 0 "CPU 1 changes too" "eaves freq set -C 0 --max 1GHz -- true"
# Switching boost overwrites every policy's maximum.
echo 1500000 >"$cpu"/cpu6/cpufreq/scaling_max_freq
check "turbo and its range at once, and the old cap afterwards" \
    prints '1 3000000 3000000 3000000 3000000 0 2000000 1000000 1500000 1000000' \
    "su user -c 'eaves freq set --turbo on --clock max -- cat $cpu/cpufreq/boost ${limits#cat }'; cat $cpu/cpufreq/boost; $limits"
rmmod pretend

# QEMU reads the register as 0 and drops writes to it, like a processor that has locked it.
check "prefetchers in a VM" refuses 1 "virtual machine" "eaves prefetch"
mount_cpuinfo_of_skylake
check "without the driver of registers" refuses 1 "modprobe msr" "su user -c 'eaves prefetch'"
insmod /msr.ko
check "a user reads them through the helper" prints 'l1-stream l1-stride l2-stream l2-adjacent' \
    "su user -c 'eaves prefetch --json' | jq -r '.prefetchers[] | select(.on | length == 8).name'"
check "a write that has no effect is found" refuses 125 "reads on after it was set to off" "su user -c 'eaves prefetch off -- true'"
umount /proc/cpuinfo
stop_helper
