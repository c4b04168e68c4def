# shellcheck shell=sh
# Tests where `smt compare` and `tune` place a program, and what `top` shows.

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

# This scores highest on one thread of each of two nodes, with interleaved memory.
cat >/tmp/score.sh <<'END'
cpus=$(awk '/Cpus_allowed_list/ {print $2}' /proc/self/status)
score=10
[ "$cpus" = 0,4 ] && score=20
grep -q interleave /proc/self/numa_maps && score=$((score + 5))
echo "score $score"
END
su user -c "eaves tune --budget 1h --try placement,numa --higher 'score (.*)' --json -o - -- sh /tmp/score.sh" 2>/dev/null | sed 1d >tuned.json
check "tune scatters over the nodes, and interleaves" prints 'pin -C 0,4 --memory interleave --' \
    "jq -r '.best.prefix[1:] | join(\" \")' tuned.json"
