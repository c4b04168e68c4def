# shellcheck shell=bash
# Functions that the guest tests share. Each test is a script that fills a directory, boots a guest on it
# once, and checks what the guest printed.

guest_dir=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
repository=$(dirname "$(dirname "$guest_dir")")
export guest_dir repository

# add_program ROOT FILE...: copies host programs into ROOT/bin, with the libraries that they load.
add_program() {
    local root=$1 program library
    shift
    mkdir -p "$root/bin"
    for program; do
        cp "$program" "$root/bin/"
        for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
            cp --parents --dereference "$library" "$root"
        done
    done
    # The preloads ask for these by name, whatever eaves itself loads.
    cp --parents --dereference /lib/x86_64-linux-gnu/lib{dl.so.2,pthread.so.0} "$root"
}

# build_bench_tests SELECTION...: prints the path of the unit tests of eaves-bench.
build_bench_tests() {
    cargo test --quiet --locked "$@" --lib --no-run --message-format json-render-diagnostics |
        jq -r 'select(.profile.test and .target.name == "eaves_bench") | .executable'
}

guest_cache=${XDG_CACHE_HOME:-$HOME/.cache}/eaves-guest

# guest_apt ARCHITECTURE apt-get|apt-cache ARGUMENT...: runs apt with a private state, apart from the host's.
guest_apt() {
    local debian=$1 tool=$2 state=$guest_cache/$1
    shift 2
    mkdir -p "$state"/{lists/partial,archives/partial} && touch "$state/status"
    "$tool" -qq -o APT::Architecture="$debian" -o APT::Architectures="$debian" -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o Dir::State::status="$state/status" "$@"
}

# add_arm_perf ROOT: adds Debian's perf for AArch64, with the libraries that it loads.
add_arm_perf() {
    local tree=$guest_cache/arm64/perf
    if [ ! -e "$tree/complete" ]; then
        guest_apt arm64 apt-get update
        guest_apt arm64 apt-get install --download-only --no-install-recommends --yes linux-perf
        mkdir -p "$tree"
        for deb in "$guest_cache"/arm64/archives/*.deb; do dpkg-deb -x "$deb" "$tree"; done
        touch "$tree/complete"
    fi >&2
    local pending=("$tree/usr/bin/perf") name
    cp "${pending[0]}" "$1/bin/"
    while [ ${#pending[@]} -gt 0 ]; do
        for name in $(readelf --dynamic "${pending[0]}" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'); do
            [ ! -e "$1/lib/$name" ] || continue
            cp --dereference "$(find "$tree"/{,usr/}lib/aarch64-linux-gnu -name "$name" -print -quit)" "$1/lib/"
            pending+=("$1/lib/$name")
        done
        pending=("${pending[@]:1}")
    done
}
