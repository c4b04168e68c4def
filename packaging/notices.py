"""Prints the licences of all third-party code that is compiled into eaves."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

Package = dict[str, Any]

# The last two are built separately and embedded.
ROOTS = {"eaves", "eaves-helper", "eaves-runtime", "eaves-instrument"}
# Cargo fetches these only for the C sources in them.
C_SOURCES = {
    "dynamorio-sys": ("DynamoRIO, patched: only its core, and none of the LGPL extensions", "dynamorio/License.txt"),
    "pfm-sys": ("libpfm4", "libpfm4/COPYING"),
}
NOTICE_NAMES = "licen", "copying", "copyright", "notice", "unlicense"
COPYRIGHT = re.compile(r"^\W*(Copyright \([cC]\) \d{4}.*)", re.MULTILINE)
HERE = Path(__file__).parent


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
    root = Path(package["manifest_path"]).parent
    own = [file.read_text(errors="replace") for file in sorted(root.iterdir()) if is_notice(file)]
    vendored = [file.read_text(errors="replace") for file in sorted(root.glob("src/**/*")) if is_notice(file)]
    return (own or [reconstructed(package, root)]) + vendored


def reconstructed(package: Package, root: Path) -> str:
    """For a crate with no licence file: the copyright lines of its sources, and its licence's standard terms."""
    lines = {line for file in root.rglob("*.rs") for line in COPYRIGHT.findall(file.read_text(errors="replace"))}
    authors = ", ".join(package["authors"]) or package["repository"]
    choices = package["license"].split(" OR ")
    if "MIT" in choices:
        terms = "Permission" + (HERE.parent / "LICENSE-MIT").read_text().split("Permission", 1)[1]
    else:
        # This fails for a licence that has not been reviewed yet.
        terms = (HERE / f"{choices[0]}.txt").read_text()
    return "\n".join([f"By {authors}, under {package['license']}.", *sorted(lines), "", terms])


def is_notice(file: Path) -> bool:
    return file.is_file() and file.name.lower().startswith(NOTICE_NAMES)


def main() -> None:
    metadata = cargo_metadata()
    users_of: dict[str, list[str]] = {}
    by_name = {package["name"]: package for package in metadata["packages"]}
    for crate, (name, licence) in C_SOURCES.items():
        users_of[(Path(by_name[crate]["manifest_path"]).parent / licence).read_text()] = [name]
    users_of["Under MIT OR Apache-2.0. See NOTICES-rust.html."] = ["Rust's standard library"]
    users_of["Their licences allow this linking without conditions."] = ["Start-up code and stubs of GCC and glibc"]
    for package in compiled_in(metadata):
        for text in texts(package):
            users_of.setdefault(text.strip(), []).append(f"{package['name']} {package['version']}")
    for text, users in users_of.items():
        print("=" * 79, *users, "-" * 79, text, "", sep="\n")


if __name__ == "__main__":
    main()
