#!/usr/bin/env python3
"""Times `eaves stat` against a native run, or against `perf stat`, in alternation.

usage: benchmarks/stat_cost.py [PART OF A CASE'S NAME]

Needs a release build, OpenBLAS, NumPy, gzip and perf.
"""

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
    return [
        Case("dgemm, n = 3000, twice", [dgemm, "3000"], "FLOPS_DP"),
        Case("stencil, 4000², in memory", [stencil, "4000", "160"], "FLOPS_DP"),
        Case("stencil, 500², in L3", [stencil, "500", "20000"], "FLOPS_DP"),
        Case("stencil, 130², in L2", [stencil, "130", "320000"], "FLOPS_DP"),
        Case("stencil, 130², in L2", [stencil, "130", "320000"], "DATA"),
        *(Case("gzip, 16 MB", gzip, group) for group in ("FLOPS_DP", "BRANCH", "DATA")),
        Case("Python with NumPy", [sys.executable, "-c", NUMPY], "FLOPS_DP"),
        Case("Python with NumPy", [sys.executable, "-c", NUMPY], "DATA"),
        Case("true", ["true"], "FLOPS_DP", rounds=31),
        Case("true, against perf stat", ["true"], "TIME", rounds=101, peer=("perf", "stat")),
    ]


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    print("| program | group | native [s] | eaves [s] | ratio |\n| --- | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as work:
        for case in cases(Path(work)):
            if wanted not in case.name:
                continue
            commands = [*case.peer, *case.command], [EAVES, "stat", "-g", case.group, "--", *case.command]
            pairs = [(seconds(commands[0]), seconds(commands[1])) for _ in range(case.rounds)]
            native, counted = (statistics.median(times) for times in zip(*pairs, strict=True))
            ratio = statistics.median(after / before for before, after in pairs)
            print(f"| {case.name} | {case.group} | {native:.4f} | {counted:.4f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
