#!/bin/bash
# Times `eaves topo` against lstopo, and `eaves pin` against taskset.
# usage: benchmarks/placement_cost.sh [DIRECTORY WITH sys/ AND proc/]
# Needs a release build, hyperfine and hwloc.
set -euo pipefail
repository=$(dirname "$(dirname "$(readlink -f "$0")")")
eaves=$repository/target/release/eaves
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

compare() {
    hyperfine --shell=none --warmup 3 --style none --export-csv "$work/times.csv" "$@" 2>/dev/null
    awk -F, 'NR > 1 {printf "%9.2f %9.2f  %s\n", 1000 * $(NF - 4), 1000 * $(NF - 1), $1} END {print ""}' "$work/times.csv"
}

echo "   median   fastest  [ms]"
compare "$eaves topo" lstopo-no-graphics "lstopo-no-graphics --no-io"
if [ $# -gt 0 ]; then
    HWLOC_COMPONENTS=linux,stop HWLOC_FSROOT=$1 compare "$eaves topo --root '$1'" "lstopo-no-graphics --disallowed"
fi
compare "$eaves pin -C 0 -- true" "$eaves pin -C cores -- true" "taskset -c 0 true"
cc -O2 "$repository/tests/programs/placement/steps.c" -pthread -o "$work/steps"
compare "$eaves pin -C 0-1 -- $work/steps churn:10000" "taskset -c 0-1 $work/steps churn:10000"
