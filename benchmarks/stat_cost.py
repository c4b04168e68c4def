#!/usr/bin/env python3
"""Times `eaves stat` against a native run, or against `perf stat`, in alternation.

usage: benchmarks/stat_cost.py [PART OF A CASE'S NAME]

It also compares the time that eaves shows with the native one. Needs a release build, OpenBLAS, NumPy, gzip, LAMMPS
and perf.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
EAVES = os.environ.get("EAVES", str(REPOSITORY / "target/release/eaves"))
NUMPY = "import numpy; a = numpy.ones((1000, 1000)); a @ a"
INTERPRETED = """
def step(x): return x * 1.0001 + 1
names, total = {}, 0.0
for i in range(20_000_000):
    total = step(total) % 1000
    names[i & 1023] = str(i)
"""


@dataclass
class Case:
    name: str
    command: list[str]
    group: str
    rounds: int = 7
    peer: tuple[str, ...] = ()


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def build(source: str, work: Path, *flags: str) -> str:
    program = str(work / Path(source).stem)
    subprocess.run(["cc", "-O3", "-march=native", str(REPOSITORY / source), "-o", program, *flags], check=True)
    return program


def write_text(path: Path) -> str:
    """Generates about 16 MB of text that compresses like prose."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(20_000)]
    path.write_text(" ".join(chance.choices(words, [1 / rank for rank in range(1, 20_001)], k=2_500_000)))
    return str(path)


def cases(work: Path) -> list[Case]:
    sdk = subprocess.check_output([EAVES, "sdk", "--cflags", "--libs"], text=True).split()
    dgemm = build("tests/programs/count/dgemm.c", work, *sdk, "-lopenblas")
    stencil = build("benchmarks/stencil.c", work)
    gzip = ["gzip", "-c", write_text(work / "text")]
    lammps = ["lmp", "-log", "none", "-in"]
    return [
        Case("dgemm, n = 3000, twice", [dgemm, "3000"], "FLOPS_DP"),
        Case("stencil, 4000², in memory", [stencil, "4000", "160"], "FLOPS_DP"),
        Case("stencil, 500², in L3", [stencil, "500", "20000"], "FLOPS_DP"),
        Case("stencil, 130², in L2", [stencil, "130", "320000"], "FLOPS_DP"),
        Case("stencil, 130², in L2", [stencil, "130", "320000"], "DATA"),
        *(Case("gzip, 16 MB", gzip, group) for group in ("FLOPS_DP", "BRANCH", "DATA")),
        Case("a loop over sin and exp", [build("benchmarks/calls.c", work, "-lm")], "FLOPS_DP"),
        Case("Python's interpreter", [sys.executable, "-c", INTERPRETED], "FLOPS_DP", rounds=3),
        Case("LAMMPS, its start alone", [*lammps, os.devnull], "FLOPS_DP"),
        Case("LAMMPS", [*lammps, str(REPOSITORY / "benchmarks/applications/melt.in")], "FLOPS_DP", rounds=3),
        Case("Python with NumPy", [sys.executable, "-c", NUMPY], "FLOPS_DP"),
        Case("Python with NumPy", [sys.executable, "-c", NUMPY], "DATA"),
        Case("true", ["true"], "FLOPS_DP", rounds=31),
        Case("true, against perf stat", ["true"], "TIME", rounds=101, peer=("perf", "stat")),
    ]


def shown_seconds(result: Path) -> float | None:
    found: float | None = json.loads(result.read_text())["regions"][0]["total"]["seconds"]
    return found


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    print("| program | group | native [s] | eaves [s] | ratio | time shown |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as work:
        result = Path(work, "result.json")
        for case in cases(Path(work)):
            if wanted not in case.name:
                continue
            stat = [EAVES, "stat", "-g", case.group, "-o", str(result), "--", *case.command]
            runs = [
                (seconds([*case.peer, *case.command]), seconds(stat), shown_seconds(result)) for _ in range(case.rounds)
            ]
            native, counted = (statistics.median(run[index] or 0 for run in runs) for index in (0, 1))
            ratio = statistics.median(after / before for before, after, _ in runs)
            errors = [shown / before - 1 for before, _, shown in runs if shown]
            error = f"{statistics.median(errors):+.0%}" if 2 * len(errors) > len(runs) else "`n/a`"
            error = "" if case.peer else error
            print(f"| {case.name} | {case.group} | {native:.4f} | {counted:.4f} | {ratio:.2f} | {error} |", flush=True)


if __name__ == "__main__":
    main()
