#!/bin/bash
# Counts a triad with each AArch64 package, in a guest that has glibc 2.17 and nothing newer.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
root=$work/root
umask 022
mkdir -p "$root"/{bin,tarball,deb/var/lib/dpkg}

# The guest has neither dpkg nor pip, so the host's install the packages. They refuse another architecture.
tar --extract --file "$ARM_BUILD"/eaves-*.tar.gz --strip-components 1 --directory "$root/tarball"
dpkg=(dpkg --root "$root/deb" --log /dev/null --force-not-root --force-depends)
"${dpkg[@]}" --add-architecture arm64
"${dpkg[@]}" --install "$ARM_BUILD"/eaves_*_arm64.deb >"$work/log" 2>&1 || { cat "$work/log" && false; }
python3 -m pip install --quiet --disable-pip-version-check --no-index --platform manylinux2014_aarch64 \
    --only-binary :all: --target "$root/wheel" "$ARM_BUILD"/eaves-*.whl 2>"$work/log" || { cat "$work/log" && false; }

# The triad gets a hundredth of the example's elements, because the emulator is slow.
sed 's/ELEMENTS = 1000000/ELEMENTS = 10000/' "$repository/examples/triad.c" >"$work/triad.c"
# shellcheck disable=SC2016 # the inner shell expands these
"$repository/packaging/portable" --arch aarch64 sh -ec 'cp -r "$EAVES_PORTABLE_LIBS" "$0/lib64" && ln -s lib64 "$0/lib"
    $EAVES_PORTABLE_CC -O3 -fopenmp "$1" -I"$0/tarball/include" -L"$0/tarball/lib" -leaves -pthread -o "$0/bin/triad"' \
    "$root" "$work/triad.c"
cp "$guest_dir"/inside/{checks,counting,packages}.sh "$root"
"$guest_dir/boot" arm64 "$root" 'sh /packages.sh'
