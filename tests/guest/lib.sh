# shellcheck shell=bash
# What the guest tests share. Each test is a script that fills a directory, boots a guest on it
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
}
