"""Prints the licences of all that is compiled into eaves and is not its own."""

import json
import subprocess
from pathlib import Path
from typing import Any

Package = dict[str, Any]

# The last two are built apart, and embedded.
ROOTS = {"eaves", "eaves-helper", "eaves-runtime", "eaves-instrument"}
# Cargo only fetches these, for the C sources in them.
C_SOURCES = {"dynamorio-sys": ("DynamoRIO", "dynamorio/License.txt"), "pfm-sys": ("libpfm4", "libpfm4/COPYING")}
NOTICE_NAMES = "licen", "copying", "copyright", "notice", "unlicense"


def cargo_metadata() -> Package:
    text = subprocess.check_output(["cargo", "metadata", "--locked", "--format-version=1"])
    metadata: Package = json.loads(text)
    return metadata


def compiled_in(metadata: Package) -> list[Package]:
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}

    def is_linked(edge: Package) -> bool:
        elsewhere = "windows", "wasm", "wasi", "hermit", "uefi", "any()"
        kinds = (kind for kind in edge["dep_kinds"] if kind["kind"] is None)
        targets = (kind["target"] or "unix" for kind in kinds)
        return any("unix" in target or "not(" in target or not any(map(target.count, elsewhere)) for target in targets)

    found, waiting = set(), [key for key, package in packages.items() if package["name"] in ROOTS]
    while waiting:
        key = waiting.pop()
        if key not in found:
            found.add(key)
            waiting += [edge["pkg"] for edge in edges[key] if is_linked(edge)]
    return [packages[key] for key in sorted(found) if packages[key]["source"]]


def texts(package: Package) -> list[str]:
    files = sorted(Path(package["manifest_path"]).parent.iterdir())
    found = [file.read_text(errors="replace") for file in files if is_notice(file)]
    authors = ", ".join(package["authors"]) or package["repository"] or "its authors"
    return found or [f"By {authors}, under {package['license']}. The crate has no licence file."]


def is_notice(file: Path) -> bool:
    return file.is_file() and file.name.lower().startswith(NOTICE_NAMES)


def main() -> None:
    metadata = cargo_metadata()
    users_of: dict[str, list[str]] = {}
    by_name = {package["name"]: package for package in metadata["packages"]}
    for crate, (name, licence) in C_SOURCES.items():
        users_of[(Path(by_name[crate]["manifest_path"]).parent / licence).read_text()] = [name]
    users_of["By the Rust Project Developers, under MIT OR Apache-2.0."] = ["Rust's standard library"]
    for package in compiled_in(metadata):
        for text in texts(package):
            users_of.setdefault(text.strip(), []).append(f"{package['name']} {package['version']}")
    for text, users in users_of.items():
        print("=" * 79, *users, "-" * 79, text, "", sep="\n")


if __name__ == "__main__":
    main()
