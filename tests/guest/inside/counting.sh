# shellcheck shell=dash
# Functions that the tests of hardware counters share.
# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh
cd /tmp || exit

# count OPTIONS [COMMAND]: runs `eaves stat` as $who, by default a normal user, and writes report.csv.
count() {
    rm -f report.csv
    su "${who:-user}" -c "eaves stat $1 -o report.csv ${2:+-- $2}"
}
# millions REGION THREAD EXPECTED [PERCENT]
millions() {
    reads "$1" "$2" instructions "${3}000000" "${4:-1}"
}
is_missing() {
    grep -F ",$2," report.csv
    grep -E "^$1,[a-z]*,sum,,,,$2,,[^,]*,unavailable,.*$3" report.csv
}
fails() {
    ! "$@"
}

# reads REGION THREAD FIGURE EXPECTED [PERCENT]
reads() {
    grep -F ",$3," report.csv
    near "$(figure report.csv "$1" "$2" "$3")" "$4" "${5:-1}"
}
# has_origin REGION FIGURE ORIGIN
has_origin() {
    grep -E "^$1,[a-z]*,sum,,,,$2,[^,]*,[^,]*,$3," report.csv
}
