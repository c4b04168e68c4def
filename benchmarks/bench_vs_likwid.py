#!/usr/bin/env python3
"""Compares the throughput of `eaves bench` with that of likwid-bench's best variant, in each level.

Both get the same working set, CPUs and page size, and run for about as long. Each figure is the total
work divided by the total time, because likwid-bench reports no other. A first pass picks each side's
fastest variant. The two then alternate in short rounds, until the median of the rounds' ratios is
known within 3% or the rounds run out. Intervals are 95% bootstrap confidence intervals.
"""

import argparse
import json
import math
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
KERNELS = "load store copy update sum ddot daxpy stream triad peakflops clload clstore clcopy divide"
STORING = {"store", "copy", "update", "daxpy", "stream", "triad"}
RUN_SECONDS = 0.02
RESAMPLES = 1000


@dataclass(frozen=True)
class Case:
    kernel: str
    level: str
    threads: int
    size: int

    def workgroup(self) -> str:
        return f"N:{self.size // 1000}kB:{self.threads}"


def output_of(command: list[str], preload: str = "") -> str:
    environment = os.environ | {"LD_PRELOAD": preload}
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


def field(text: str, name: str) -> float:
    found = re.search(rf"^{re.escape(name)}:\s*([0-9.]+)$", text, re.MULTILINE)
    return float(found[1]) if found else 0.0


class Likwid:
    def __init__(self, directory: str) -> None:
        self.preload = f"{directory}/short_sleep.so"
        source = str(HERE / "short_sleep.c")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", self.preload], check=True)
        self.names = re.findall(r"^(\w+) - ", output_of(["likwid-bench", "-a"]), re.MULTILINE)
        start = time.monotonic()
        usual = output_of(["likwid-bench", "-t", "load", "-W", "N:16kB:1"])
        self.seconds_for_a_point = time.monotonic() - start
        self.timer_hertz = field(usual, "Cycle Clock")

    def variants(self, kernel: str) -> list[str]:
        return [name for name in self.names if re.fullmatch(rf"{kernel}(?!_sp)(_.*)?", name)]

    def rate(self, case: Case, passes: int, variant: str) -> float:
        """Returns zero for a variant that crashes, or that this CPU cannot run."""
        command = ["likwid-bench", "-t", variant, "-W", case.workgroup(), "-i", str(passes)]
        text = output_of(command, self.preload)
        work = field(text, "Number of Flops" if case.kernel == "peakflops" else "Data volume (Byte)")
        return work * self.timer_hertz / field(text, "Cycles") if work else 0.0


def eaves(*arguments: str) -> Any:
    program = os.environ.get("EAVES", str(HERE.parent / "target/release/eaves"))
    return json.loads(subprocess.check_output([program, *arguments, "--json"]))


def eaves_point(case: Case, options: str) -> dict[str, float]:
    arguments = ["-w", case.workgroup(), "--time", f"{RUN_SECONDS}s", *options.split()]
    point = eaves("bench", case.kernel, *arguments)["points"][0]
    amount = point["flops_per_second" if case.kernel == "peakflops" else "bytes_per_second"]
    per_cycle = point["best_bytes_per_second"] / point["high_clock_hertz"] / case.threads
    return {
        "rate": point["mean_bytes_per_second"] * amount / point["bytes_per_second"],
        "best_per_cycle": per_cycle * amount / point["bytes_per_second"],
        "passes_per_second": point["iterations_per_second"] / case.threads / point["groups"][0]["iterations"],
    }


def resampled(logs: list[float]) -> list[float]:
    return [statistics.median(random.choices(logs, k=len(logs))) for _ in range(RESAMPLES)]


def interval(rows: list[list[float]]) -> tuple[float, float, float]:
    """Returns the geometric mean of the cases' median ratios, and its confidence bounds."""
    draws = [statistics.fmean(draw) for draw in zip(*map(resampled, rows), strict=True)]
    cuts = statistics.quantiles(draws, n=40)
    return math.exp(statistics.fmean(map(statistics.median, rows))), math.exp(cuts[0]), math.exp(cuts[-1])


def described(bounded: tuple[float, float, float]) -> str:
    return "{:.2f} ({:.2f}-{:.2f})".format(*bounded)


def fastest(names: list[str], rate: Callable[[str], float], repeats: int) -> list[str]:
    """Sorts the names by their best run, as other work only ever slows a run down."""
    rates = [(rate(name), name) for _ in range(repeats if len(names) > 1 else 0) for name in names]
    return list(dict.fromkeys(name for _, name in sorted(rates, reverse=True))) or names


def compare(case: Case, likwid: Likwid, max_rounds: int) -> list[float]:
    """Prints a row, and returns the logarithm of each round's ratio."""
    in_memory = case.level == "MEM"
    stores = ["", "--nt"] if case.kernel in STORING and case.level in ("L3", "MEM") else [""]
    options = fastest(stores, lambda each: eaves_point(case, each)["rate"], 1 if in_memory else 3)[0]
    passes = max(5, round(RUN_SECONDS * eaves_point(case, options)["passes_per_second"]))
    rate = partial(likwid.rate, case, passes)
    finalists = fastest(likwid.variants(case.kernel), rate, 1 if in_memory else 2)[:3]
    variant = fastest(finalists, rate, 1 if in_memory else 3)[0]

    ours, theirs, logs = [], [], []
    for number in range(1, 1 + (6 if in_memory else max_rounds)):
        if number % 2:
            ours.append(eaves_point(case, options))
        theirs.append(rate(variant))
        if not number % 2:
            ours.append(eaves_point(case, options))
        logs.append(math.log(ours[-1]["rate"] / theirs[-1]))
        _, low, high = interval([logs])
        if number >= 10 and high / low < 1.06:
            break
    cells = [
        f"{case.kernel} {options}".strip(),
        case.level,
        str(case.threads),
        f"{statistics.median(own['rate'] for own in ours) / 1e9:.1f}",
        f"{max(own['best_per_cycle'] for own in ours):.1f}",
        variant,
        f"{statistics.median(theirs) / 1e9:.1f}",
        described(interval([logs])),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return logs


def cases(kernels: list[str], levels: list[str], threads: list[int]) -> list[Case]:
    sizes = {}
    for count in threads:
        points = eaves("bench", "load", "-C", f"E:N:{count}", "--passes", "1")["points"]
        sizes[count] = {point["level"]: point["bytes"] for point in points}
    return [
        Case(kernel, level, count, sizes[count][level] // (2 if level == "MEM" else 1))
        for kernel in kernels
        for level in levels
        for count in threads
        if level in sizes[count]
    ]


def print_times(likwid: Likwid) -> None:
    print(f"likwid-bench -t load -W N:16kB:1: {likwid.seconds_for_a_point:.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["EAVES_CACHE"] = cache
        for command, repeats in [
            ("bench triad -w N:16kB:1", 9),
            ("bench triad -w N:8MB:2", 9),
            ("bench triad --sweep", 1),
            ("machine", 1),
        ]:
            times = []
            for _ in range(repeats):
                start = time.monotonic()
                eaves(*command.split())
                times.append(time.monotonic() - start)
            print(f"eaves {command}: at most {max(times):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="*", default=KERNELS.split())
    parser.add_argument("--levels", nargs="+", default=["L1", "L2", "L3", "MEM"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=40, help="the maximum number of rounds in a cache level")
    parser.add_argument("--times", action="store_true", help="also time some whole commands")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        likwid = Likwid(directory)
        print("| kernel | level | threads | eaves [G/s] | best per cycle and thread ", end="")
        print("| LIKWID's best | [G/s] | ratio (95% interval) |\n" + "| --- " * 8 + "|")
        chosen = cases(arguments.kernels, arguments.levels, arguments.threads)
        results = {case: compare(case, likwid, arguments.rounds) for case in chosen}

    # LIKWID's divide kernel is only scalar, so it would inflate the mean.
    counted = {case: logs for case, logs in results.items() if case.kernel != "divide"}
    for levels in [[level] for level in arguments.levels] + [arguments.levels]:
        rows = [logs for case, logs in counted.items() if case.level in levels]
        if rows:
            mean, lowest = interval(rows), min(interval([logs]) for logs in rows)
            print(f"{' '.join(levels)}: geometric mean {described(mean)}, lowest {described(lowest)}")
    if arguments.times:
        print_times(likwid)


if __name__ == "__main__":
    main()
