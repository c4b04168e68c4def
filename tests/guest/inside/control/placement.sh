# shellcheck shell=sh
# Tests where `smt compare` places a program, and what `top` shows.

# shellcheck disable=SC2016 # the program expands it
echo 'echo "$1 $OMP_NUM_THREADS $(awk "/Cpus_allowed_list/ {print \$2}" /proc/self/status)"' >/tmp/where.sh
check "compare places by core, packed and on all threads" prints '4 4 0,2,4,6 4 4 0-3 8 8 0-7' \
    "su user -c 'OMP_NUM_THREADS=3 eaves smt compare -r 2 -- sh /tmp/where.sh {threads}' | sort -u"

# Two busy loops run on separate cores of socket 1.
taskset -c 4 sh -c 'while :; do :; done' &
first=$!
taskset -c 7 sh -c 'while :; do :; done' &
su user -c 'eaves top -C S1 -t 2s --json' >top.json
kill $first $!
check "top finds every core taken by half of the threads" prints '4,7 true' \
    "jq -r '.samples[0].cores | ([.[].threads[] | select(.busy > 0.7).cpu] | join(\",\")), all(.busy.at_least > 0.7)' top.json"
