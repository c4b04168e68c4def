# shellcheck shell=dash disable=SC2317 # `check` calls the functions
# The triad does 2 FLOPs for each of 10,000 elements, 100 times, and two threads share them.
# shellcheck source=tests/guest/inside/counting.sh
. /counting.sh
echo 1 >/sys/devices/system/cpu/cpu1/online

main_job() {
    rm -rf /bin/eaves /tmp/.cache
    ln -s "$1/bin/eaves" /bin/eaves
    count "-C 0-1 -g FLOPS_DP -m" triad && has_origin triad flops_dp exact &&
        reads triad 0 flops_dp 1000000 0 && reads triad 1 flops_dp 1000000 0
}

check "the C library is glibc 2.17" sh -c '/lib/libc.so.6 | grep "version 2\.17"'
check "the main job from the tarball" main_job /tarball
check "the main job from the .deb" main_job /deb/usr
check "the main job from the wheel" main_job /wheel
check "the helper starts" /deb/usr/sbin/eaves-helper --version
finish
