#!/usr/bin/env python3
"""Compares `eaves model` with Kerncraft on the examples of Kerncraft's source package.

    pip install kerncraft && pip download --no-deps --no-binary kerncraft kerncraft
    tar xf kerncraft-*.tar.gz
    benchmarks/model_kerncraft.py target/release/eaves kerncraft-*/examples

Every kernel runs on one machine, and one stencil on every machine. A cell is the lines that are
loaded, plus those that are written back, for each link.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ONE_MACHINE = "HaswellEP_E5-2695v3_CoD.yml"
ONE_KERNEL = "3d-7pt.c"

Traffic = list[tuple[float, float]]


def sizes(kernel: Path) -> dict[str, int]:
    """Chooses sizes that exceed the caches and are far from those at which a layer condition breaks."""
    text = kernel.read_text()
    size = {1: 100_000_000, 2: 10_000, 3: 500}[len(re.findall(r"for ?\(", text))]
    if kernel.stem == "matsq":
        size = 3000
    return {name: size for name in sorted(set(re.findall(r"\b[LMN]\b", text)))}


def timed(command: list[str], directory: str) -> tuple[subprocess.CompletedProcess[str], float]:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    return done, time.perf_counter() - start


def kerncraft(program: str, kernel: Path, machine: Path) -> tuple[Traffic | None, float]:
    # Kerncraft caches results beside the kernel, and would reuse them for another machine.
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(kernel, directory)
        command = [program, "-p", "ECMData", "-P", "LC", "-m", str(machine), kernel.name]
        for name, size in sizes(kernel).items():
            command += ["-D", name, str(size)]
        done, seconds = timed([*command, "--json", "result.json"], directory)
        if done.returncode:
            return None, seconds
        (result,) = json.loads(Path(directory, "result.json").read_text()).values()
    links = zip(result["misses"][:-1], result["evicts"], strict=False)
    return [(float(loaded), float(written)) for loaded, written in links], seconds


def eaves(program: str, kernel: Path, machine: Path) -> tuple[Traffic, float]:
    command = [program, "model", str(kernel), "--machine", str(machine), "--incore", "counts"]
    command += [f"-D{name}={size}" for name, size in sizes(kernel).items()]
    runs = [timed([*command, "--json"], ".") for _ in range(5)]
    (loop,) = json.loads(runs[0][0].stdout)["loops"]
    traffic = [(link["loaded"], link["written"]) for link in loop["traffic"].values()]
    return traffic, statistics.median(seconds for _, seconds in runs)


def cell(traffic: Traffic | None) -> str:
    if traffic is None:
        return "fails"
    return ", ".join(f"{loaded:.3g}+{written:.3g}" for loaded, written in traffic)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("eaves")
    parser.add_argument("examples", type=Path)
    parser.add_argument("--kerncraft", default="kerncraft")
    parser.add_argument("--only", default="", help="a pattern for KERNEL MACHINE")
    options = parser.parse_args()
    kernels, machines = (options.examples.resolve() / it for it in ("kernels", "machine-files"))
    cases = [(kernel, machines / ONE_MACHINE) for kernel in sorted(kernels.glob("*.c"))]
    others = [it for it in sorted(machines.glob("*.yml")) if it.name != ONE_MACHINE]
    cases += [(kernels / ONE_KERNEL, machine) for machine in others]

    print("| kernel | machine | Kerncraft | eaves | Kerncraft's time | eaves's time |")
    print("| --- | --- | --- | --- | --- | --- |")
    ratios, times, same = [], [], 0
    for kernel, machine in cases:
        if not re.search(options.only, f"{kernel.stem} {machine.stem}"):
            continue
        theirs, their_seconds = kerncraft(options.kerncraft, kernel, machine)
        ours, our_seconds = eaves(options.eaves, kernel, machine)
        same += cell(theirs) == cell(ours)
        times.append(our_seconds)
        if theirs is not None:
            ratios.append(their_seconds / our_seconds)
        verdict = "the same" if cell(theirs) == cell(ours) else cell(ours)
        print(
            f"| {kernel.stem} | {machine.stem} | {cell(theirs)} | {verdict} "
            f"| {their_seconds:.1f} s | {1000 * our_seconds:.0f} ms |",
            flush=True,
        )
    print(f"\n{same} of {len(times)} are the same.")
    print(f"eaves: median {1000 * statistics.median(times):.0f} ms, most {1000 * max(times):.0f} ms.")
    print(f"Faster by: median {statistics.median(ratios):.0f}, least {min(ratios):.0f}.")


if __name__ == "__main__":
    main()
