#!/bin/sh
# Times a pair of LIKWID's markers and two clock readings, in nanoseconds, in a program that is
# built against LIKWID itself and runs under `eaves stat -m`. Then it times eaves's own markers.
set -eu
cost=$(dirname "$0")/../crates/measure/marker/c/cost.c
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
cat >"$work/eaves.h" <<'HEADER'
#include <likwid.h>
#define eaves_start likwid_markerStartRegion
#define eaves_stop likwid_markerStopRegion
#define eaves_read(region, quantity, value) likwid_markerRegisterRegion(region)
#define EAVES_OK 0
HEADER
cc -O2 -I"$work" "$cost" -llikwid -o "$work/likwid"
# shellcheck disable=SC2046 # they are several words
cc -O2 "$cost" $(eaves sdk --cflags --libs) -o "$work/eaves"
for markers in likwid eaves; do
    eaves stat -m -g TIME -o /dev/null -- "$work/$markers" 1 clock "$work/times"
    echo "$markers: $(cat "$work/times")"
done
