#!/usr/bin/env python3
"""Times cache simulation against a native run and against Cachegrind, in alternation.

usage: benchmarks/simulation_cost.py [PART OF A CASE'S NAME]

Needs a release build, OpenBLAS, gzip and Valgrind.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from stat_cost import EAVES, build, seconds, write_text

ROUNDS = int(os.environ.get("ROUNDS", "3"))
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"]


def cases(work: Path) -> list[tuple[str, list[str], bool]]:
    """Each with whether Cachegrind runs it too."""
    sdk = subprocess.check_output([EAVES, "sdk", "--cflags", "--libs"], text=True).split()
    dgemm = build("tests/programs/count/dgemm.c", work, *sdk, "-lopenblas")
    stencil = build("benchmarks/stencil.c", work)
    scalar = build("tests/programs/cache/scalar.c", work, "-O1")
    return [
        ("stencil, 4000², in memory", [stencil, "4000", "40"], False),
        ("stencil, 500², in L3", [stencil, "500", "8000"], False),
        ("stencil, 130², in L2", [stencil, "130", "120000"], False),
        *(
            (f"dgemm, n = 2000, threads: {count}", ["env", f"OPENBLAS_NUM_THREADS={count}", dgemm, "2000"], False)
            for count in (1, 2)
        ),
        ("scalar: matrix product", [scalar, "matmul", "30"], True),
        ("scalar: heap sort", [scalar, "sort", "12"], True),
        ("scalar: hash table", [scalar, "hash", "100"], True),
        ("scalar: gzip, 16 MB", ["gzip", "-c", write_text(work / "text")], True),
    ]


def main() -> None:
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    print("| program | native [s] | eaves [s] | ratio | Cachegrind over eaves |\n| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as work:
        for name, command, has_peer in cases(Path(work)):
            if wanted not in name:
                continue
            tools = [[], [EAVES, "stat", "-g", "MEM", "--"], *([CACHEGRIND] if has_peer else [])]
            rounds = [[seconds([*tool, *command]) for tool in tools] for _ in range(ROUNDS)]
            native, simulated = (statistics.median(times[tool] for times in rounds) for tool in (0, 1))
            ratio = statistics.median(times[1] / times[0] for times in rounds)
            peer = f"{statistics.median(times[2] / times[1] for times in rounds):.1f}" if has_peer else ""
            print(f"| {name} | {native:.2f} | {simulated:.2f} | {ratio:.1f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
