# shellcheck shell=sh
# shellcheck disable=SC2154 # all.sh sets them
# Prints the JSON that needs hardware or root, a line each, which control.sh checks against schemas/.

# document SCHEMA WORD...: `eaves WORD...` writes document.json.
document() {
    schema=$1
    shift
    check "eaves $*" eaves "$@"
    echo "JSON $schema $(jq -c . document.json)"
    rm -f document.json
}

rmmod pretend 2>/dev/null
insmod /pretend.ko with_perf=1
echo 100 >/sys/module/pretend/parameters/watts_per_ghz
document power power -o document.json -- sleep 0.3
document power-info power --info -o document.json
document power-sweep power --sweep -o document.json -- sleep 0.3
document freq freq set --max 1.5GHz -o document.json -- true
document top top -t 300ms -o document.json
document stat stat -g ENERGY -o document.json -- sleep 0.3

mount_cpuinfo_of_skylake
insmod /msr.ko 2>/dev/null
document prefetch prefetch -o document.json
umount /proc/cpuinfo

document memsweep memsweep --nodes 1 -o document.json
document smt smt off -o document.json
cp /changes.json /run/eaves/changes.json
document restore restore -o document.json
check "the record of an earlier eaves is put back" sh -c "$is_untouched"
