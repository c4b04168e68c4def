# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Tests LIKWID's commands and library for clocks, energy, prefetchers and memsweep, on driver/pretend.c.

state="cat $cpu/cpufreq/policy[06]/scaling_m??_freq $cpu/cpufreq/policy[06]/scaling_governor"
start_helper
insmod /pretend.ko table=1
before=$(sh -c "$state" | xargs)
check "setFrequencies lists the steps" prints 'Available frequencies: 3.0 2.0 1.5 1.0' "likwid-setFrequencies -l"
check "it refuses a clock between them" refuses 1 "choose from 1 GHz, 1.5 GHz" "likwid-setFrequencies -f 1.7"
check "a user fixes one socket's clock" prints "2000000 1000000 1500000 1500000 $(cat "$cpu"/cpu0/cpufreq/scaling_governor) performance" \
    "su user -c 'likwid-setFrequencies -c S1 -f 1.5 -g performance'; $state"
check "and sees it" refuses 0 "HWThread 6: governor  performance min/cur/max 1.5/1.5/1.5 GHz Turbo 0" "likwid-setFrequencies -p -c 6"
check "a reset with turbo opens the range" prints '3000000 1000000 3000000 1000000 performance performance' \
    "su user -c 'likwid-setFrequencies -reset -t 1'; $state"
check "eaves restore undoes both" prints "$before" "su user -c 'eaves restore' >/dev/null; $state"
rmmod pretend

insmod /pretend.ko watts=1900 range_joules=4000
before=$(sh -c "$state" | xargs)
check "the library sets clocks CPU by CPU" prints '1000000 3000000 2000000 powersave 0 73 2000000 1' "su user -c 'ask-likwid clocks'"
check "and they are restored" prints "$before" "su user -c 'eaves restore' >/dev/null; $state"
su user -c 'ask-likwid energy' >energy.txt 2>/dev/null
check "power_stop sees through wraps while the program sleeps" near "$(cut -d' ' -f1 energy.txt)" 1900 5
check "it has the TDP, and no energy for a missing domain" prints '1 165 nan' "cut -d' ' -f2- energy.txt"
su user -c "likwid-powermeter -c 1 sh -c 'grep Cpus_allowed_list /proc/self/status; sleep 1; exit 3'; echo status \$?" >meter.txt 2>&1
check "powermeter keeps a program to its socket" prints '4-7 socket 1 on CPU 4 PKG DRAM status 3' \
    "grep -oE '4-7|socket.*|PKG|DRAM|PP.|status.*' meter.txt"
check "and gives that socket's power" near "$(awk '/^Power/ {print $3; exit}' meter.txt)" 1900 5
check "powermeter -i" refuses 0 "Thermal Spec Power: 165 Watt" "su other -c 'likwid-powermeter -i'"
rmmod pretend

insmod /pretend.ko with_perf=1
ask-likwid counters >counters.txt
check "perfmon counts a socket's energy at its first listed CPU" near "$(cut -d' ' -f1 counters.txt)" 100 5
check "and not again at the next" prints 0 "cut -d' ' -f2 counters.txt"
check "the other socket has its own" near "$(cut -d' ' -f3 counters.txt)" 100 5
rmmod pretend

# QEMU reads the register as 0, which means that all prefetchers are on, and drops writes to it.
sed 's/ hypervisor//; s/^cpu family.*/cpu family : 6/; s/^model\t.*/model : 85/' /proc/cpuinfo >cpuinfo
mount --bind cpuinfo /proc/cpuinfo
insmod /msr.ko 2>/dev/null
check "features lists the prefetchers" prints 'IP_PREFETCHER on on FAST_STRINGS - -' "su user -c 'likwid-features -l -c 0,5' | grep -A1 ^IP"
check "it enables one" prints 'Enabled HW_PREFETCHER for HWThread 2' "likwid-features -e HW_PREFETCHER -c 2; eaves restore >/dev/null"
check "and does not claim a write that had no effect" refuses 1 "reads on after it was set to off" "likwid-features -d HW_PREFETCHER -c 2"
check "nor does the library" prints '1 1 1' "ask-likwid features"
umount /proc/cpuinfo
stop_helper

check "the library sets memory policies" prints 'bind:1 bind:0 interleave:0-1' "ask-likwid policies"
check "memsweeper refuses a list with a bad part" refuses 1 "the last is 1" "likwid-memsweeper -c 0,2"
check "and sweeps the domain that is named" prints 'Sweeping domain 1: Cleaning LLC with' "su other -c 'likwid-memsweeper -c 1' | cut -d' ' -f1-3"
