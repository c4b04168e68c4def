#!/usr/bin/env python3
"""Times cache simulation against a native run and against Cachegrind, with the runs interleaved.

usage: benchmarks/simulation_cost.py [PART OF A CASE'S NAME]

The case "peak" gives the peak memory of a short run and a long one. Needs a release build,
OpenBLAS, gzip, Python and Valgrind.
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
SCRIPT = "d = {}\nfor i in range(500_000): d[i * 7919 % 100_003] = i % 7"


def cases(work: Path) -> list[tuple[str, list[str], bool]]:
    """Returns each case's name and command, and whether to run it under Cachegrind too."""
    sdk = subprocess.check_output([EAVES, "sdk", "--cflags", "--libs"], text=True).split()
    dgemm = build("tests/programs/count/dgemm.c", work, *sdk, "-lopenblas")
    stencil = build("benchmarks/stencil.c", work)
    variants = [["-O1"], ["-O1", "-DN=512"], ["-O0"]]
    scalar, conflicting, unoptimised = (
        build("tests/programs/cache/scalar.c", Path(tempfile.mkdtemp(dir=work)), *flags) for flags in variants
    )
    return [
        ("stencil, 4000², in memory", [stencil, "4000", "40"], False),
        ("stencil, 500², in L3", [stencil, "500", "8000"], False),
        ("stencil, 130², in L2", [stencil, "130", "120000"], False),
        *(
            (f"dgemm, n = 2000, threads: {count}", ["env", f"OPENBLAS_NUM_THREADS={count}", dgemm, "2000"], False)
            for count in (1, 2)
        ),
        ("scalar: matrix product", [scalar, "matmul", "20"], True),
        ("scalar: heap sort", [scalar, "sort", "12"], True),
        ("scalar: hash table", [scalar, "hash", "50"], True),
        ("scalar: gzip, 16 MB", ["gzip", "-c", write_text(work / "text")], True),
        ("scalar: Python, a dictionary", ["/usr/bin/python3", "-c", SCRIPT], True),
        ("scalar: heap sort at `-O0`", [unoptimised, "sort", "3"], True),
        ("scalar: matrix product, columns in one set", [conflicting, "matmul", "1"], True),
    ]


def peak_mib(command: list[str]) -> float:
    """Returns the peak resident size of the command's largest process."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss / 1024


def memory(work: Path) -> None:
    scalar = build("tests/programs/cache/scalar.c", work, "-O1")
    # A machine file keeps `report` from measuring the host, which would take memory too.
    for tool in (["stat", "-g", "MEM", "--source", "exact"], ["report", "--replay", "--machine", "zen2-epyc-7452"]):
        peaks = [f"{peak_mib([EAVES, *tool, '--', scalar, 'hash', rounds]):.1f}" for rounds in ("3", "300")]
        print(f"{tool[0]}: {peaks[0]} MiB, and {peaks[1]} MiB for a run 100 times as long")


def main() -> None:
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    if wanted == "peak":
        with tempfile.TemporaryDirectory() as work:
            return memory(Path(work))
    print("| program | native [s] | eaves [s] | ratio | Cachegrind over eaves |\n| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as work:
        for name, command, with_cachegrind in cases(Path(work)):
            if wanted not in name:
                continue
            tools = [
                [],
                [EAVES, "stat", "-g", "MEM", "--source", "exact", "--"],
                *([CACHEGRIND] if with_cachegrind else []),
            ]
            rounds = [[seconds([*tool, *command]) for tool in tools] for _ in range(ROUNDS)]
            native, simulated = (statistics.median(times[tool] for times in rounds) for tool in (0, 1))
            ratio = statistics.median(times[1] / times[0] for times in rounds)
            peer = f"{statistics.median(times[2] / times[1] for times in rounds):.1f}" if with_cachegrind else ""
            print(f"| {name} | {native:.2f} | {simulated:.2f} | {ratio:.1f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
