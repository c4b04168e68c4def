#!/usr/bin/env python3
"""Compares the predicted and measured times of the kernels in model_kernels.c, in each level of this host.

    benchmarks/model_accuracy.py target/release/eaves [-- MORE OPTIONS OF eaves model]

Each cell has the predicted and the measured cycles per cache line of work, and the prediction's error.
The data has the sizes at which `eaves machine` measured each level.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_name("model_kernels.c")
# The number of arrays and the number of dimensions of each kernel.
KERNELS = {
    "sum": (1, 1),
    "dot": (2, 1),
    "fill": (1, 1),
    "copy": (2, 1),
    "update": (1, 1),
    "daxpy": (2, 1),
    "stream": (3, 1),
    "triad": (4, 1),
    "divide": (3, 1),
    "star1d": (2, 1),
    "star2d": (2, 2),
    "box2d": (2, 2),
    "seidel2d": (1, 2),
    "star3d": (2, 3),
}


def run(command: list[str]) -> Any:
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def sizes(kernel: str, total_bytes: int) -> list[str]:
    """Chooses long rows, so that the prologue and epilogue of the innermost loop matter little."""
    arrays, dimensions = KERNELS[kernel]
    elements = total_bytes // 8 // arrays
    # The size avoids powers of two, at which the arrays would compete for the same cache sets.
    if dimensions == 1:
        return [f"-Dn={elements * 29 // 32 // 8 * 8}"]
    rows = max(4, round((elements / 1000) ** (1 / (dimensions - 1))))
    length = elements // rows ** (dimensions - 1) * 29 // 32 // 8 * 8 + 2
    return [f"-Dn={length}", f"-Dm={rows}"] + [f"-Dl={rows}"] * (dimensions - 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("eaves")
    parser.add_argument("--visits", type=int, default=2, help="runs, of which the fastest counts")
    parser.add_argument("more", nargs="*")
    options = parser.parse_args()
    machine = run([options.eaves, "machine", "--show", "--json"])
    levels = {row["level"]: row["bytes"] for row in machine["bandwidths"] if row["cores"] == 1}

    best: dict[tuple[str, str], Any] = {}
    for _ in range(options.visits):
        for kernel in KERNELS:
            for level, total_bytes in levels.items():
                command = [options.eaves, "model", str(SOURCE), "--function", kernel, "--json"]
                command += ["--validate", "--time-only", *sizes(kernel, total_bytes), *options.more]
                new = run(command)["loops"][0]["validation"]
                both = [new, best.get((kernel, level), new)]
                best[kernel, level] = min(both, key=lambda it: it["measured"]["cycles"])

    print("| kernel | " + " | ".join(levels) + " |\n|" + " --- |" * (len(levels) + 1))
    for kernel in KERNELS:
        cells = [
            f"{it['predicted']['cycles']:.1f} / {it['measured']['cycles']:.1f}, {it['error']:+.0%}"
            for it in (best[kernel, level] for level in levels)
        ]
        print(f"| {kernel} | " + " | ".join(cells) + " |")
    errors = {level: [abs(best[kernel, level]["error"]) for kernel in KERNELS] for level in levels}
    medians = [f"**{statistics.median(it):.1%}**" for it in errors.values()]
    print("| median error | " + " | ".join(medians) + " |")
    print(f"\nOver all: {statistics.median(error for it in errors.values() for error in it):.1%}")


if __name__ == "__main__":
    main()
