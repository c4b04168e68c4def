#!/bin/bash
# Tests changing and restoring the machine, the helper, memsweep, clocks and energy, on a real kernel.
# The checks themselves are in inside/control/. Name some of them to run only those.
# The JSON that they print is checked against its schemas.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
kernel=$guest_cache/amd64

# Fetch the headers and tools that build a module for the guest's kernel. The first boot fetches that kernel.
[ -e "$kernel/vmlinuz" ] || "$guest_dir/boot" x86 "$work" true
if [ ! -e "$kernel/headers" ]; then
    cd "$kernel"
    headers=linux-headers-$(basename unpacked/lib/modules/*)
    for package in "$headers" $(guest_apt amd64 apt-cache depends "$headers" | awk '/Depends.*(-common|kbuild)/ {print $2}'); do
        guest_apt amd64 apt-get download "$package" && dpkg-deb -x "$package"_*.deb unpacked
    done
    # The Makefile refers to the common headers by the path at which they would be installed.
    sed -i "s| /usr/src/| $kernel/unpacked/usr/src/|" "unpacked/usr/src/$headers/Makefile"
    ln -s "unpacked/usr/src/$headers" headers
fi

mkdir "$work/driver" && cd "$work/driver"
cp "$guest_dir/driver/pretend.c" . && echo 'obj-m := pretend.o' >Kbuild
make --silent -C "$kernel/headers" M="$PWD" CONFIG_DEBUG_INFO_BTF_MODULES= modules
gcc "$repository/tests/programs/control/say.c" -o say

FC=false "$EAVES" sdk install --likwid prefix >/dev/null 2>&1
mkdir -p "$work"/root/{bin,lib} && cp -P prefix/bin/likwid-* "$work/root/bin" && cp prefix/lib/liblikwid.so.5.2 "$work/root/lib"
gcc "$repository/tests/programs/likwid/control.c" -o ask-likwid -Iprefix/include -Lprefix/lib -llikwid -Wl,-rpath,/lib

add_program "$work/root" "$EAVES" "$(dirname "$EAVES")/eaves-helper" "$(command -v jq)" say ask-likwid
strip "$work"/root/bin/eaves*
find "$kernel/unpacked/lib/modules" \( -name loop.ko -o -name msr.ko \) -exec cp {} "$work/root" \;
cp pretend.ko "$repository"/tests/data/{machine-schema-1.toml,stored/1/changes.json} "$guest_dir"/inside/checks.sh "$guest_dir"/inside/control/*.sh "$work/root"
"$guest_dir/boot" x86 "$work/root" "sh /all.sh ${*:-smt deaths placement helper clocks energy memsweep likwid json rollback}" |
    python3 -B "$repository/tests/python/validation.py"
