#!/usr/bin/env python3
"""Compares the estimates of `eaves report` on real programs with the exact counts of `report --replay`.

usage: benchmarks/applications.py [--runs N] [--keep DIRECTORY] [--machine FILE] [NAME... | -- COMMAND...]

The replays take minutes, and --keep saves them for the next call. --machine leaves the probe of the ceilings out of
the times, and simulates the same caches in every run. Needs a release build, or $EAVES.
The programs need Debian's lammps, hpcc, quantum-espresso and quantum-espresso-data, a python3 with NumPy and SciPy,
java, go and node. A loop counts if it has 5% of the time. Its rate also differs by the noise between two native runs.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stat_cost import EAVES, REPOSITORY

INPUTS = REPOSITORY / "benchmarks/applications"
COMMANDS = {
    "lammps": ["lmp", "-in", str(INPUTS / "melt.in")],
    "hpcc": ["hpcc"],
    "espresso": ["env", "OMP_NUM_THREADS=1", "pw.x", "-in", str(INPUTS / "silicon.in")],
    "scipy": ["python3", str(INPUTS / "solvers.py")],
    "java": ["java", "Heat"],
    "go": ["./bodies"],
    "node": ["node", str(INPUTS / "product.js")],
}
BUILDS = {"java": ["javac", "-d", ".", str(INPUTS / "Heat.java")], "go": ["go", "build", str(INPUTS / "bodies.go")]}
HOT_PERCENT = 5
MAX_CEILING_PERCENT = 105
LEVELS = ["l1_bytes", "l2_bytes", "l3_bytes", "mem_bytes"]
# Less traffic than this share of the loads and stores limits nothing, and is not compared.
MIN_TRAFFIC_SHARE = 0.02
MIN_BOUND = 0.005
PREDICTION_TARGET = 0.25

Row = dict[str, Any]


@dataclass
class Deviations:
    """The relative deviations of one figure, and how often it was missing or within its error bound."""

    found: list[float] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)
    missing: int = 0

    def add(self, estimate: float | None, truth: float, bound: float) -> str:
        if estimate is None:
            self.missing += 1
            return "n/a"
        self.found.append(abs(estimate / truth - 1))
        self.bounds.append(bound * estimate / truth)
        return f"{estimate / truth - 1:+.1%} ±{bound:.0%}"

    def __str__(self) -> str:
        if not self.found:
            return f"{self.missing} n/a"
        within = sum(found <= 0.1 for found in self.found)
        held = sum(found <= bound for found, bound in zip(self.found, self.bounds, strict=True))
        return (
            f"median {statistics.median(self.found):.1%}, worst {max(self.found):.1%}; of {len(self.found)}, {within} "
            f"within 10% and {held} within their bounds (median {statistics.median(self.bounds):.1%}); "
            f"{self.missing} n/a"
        )


def timed(command: list[str], directory: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def report(options: list[str], command: list[str], result: Path) -> float:
    eaves = os.environ.get("EAVES", str(EAVES))
    return timed([eaves, "report", *options, "-o", str(result), "--", *command], result.parent)


def value(row: Row, name: str) -> float | None:
    found: float | None = row.get("total", {}).get("values", {}).get(name)
    return found


def key(row: Row) -> tuple[object, ...]:
    return row["scope"] == "loop", row.get("place", {}).get("module"), row.get("place", {}).get("address")


def function_of(document: Row, row: Row) -> Row:
    return next((function for function in document["functions"] if key(function) == key(row)), {})


def generated_code(document: Row) -> Row:
    """Adds up the generated functions that have counts, which a replay cannot tell apart."""
    rows = [it for it in document["functions"] if it["place"]["module"] == "[generated]" and value(it, "instructions")]
    names = ["instructions", "flops", "seconds", "time_share", *LEVELS]
    sums = {name: sum(value(row, name) or 0 for row in rows) or None for name in names}
    sums["flop_rate"] = sums["flops"] and sums["seconds"] and sums["flops"] / sums["seconds"]
    error = rows[0].get("error", {}) if rows else {}
    return {"name": "(generated code)", "scope": "generated", "total": {"values": sums}, "error": error}


def compare(truth: Row, row: Row, speed: float, totals: dict[str, Deviations], kind: str) -> str:
    """Adds one row's deviations to the totals. Traffic is compared for each instruction, and so for each iteration.

    `speed` is the factor by which the program now runs faster natively than it did for the replay.
    """
    cells = []
    for name in ["instructions", "flops", "flop_rate", *LEVELS]:
        exact, estimate, bound = value(truth, name), value(row, name), row.get("error", {}).get(name, 0)
        exact = exact and exact * (speed if name == "flop_rate" else 1)
        scale = value(truth, "l1_bytes") or 0
        if not exact or exact < MIN_TRAFFIC_SHARE * scale * (name not in ("flop_rate", "instructions")):
            continue
        own, others = value(row, "instructions"), value(truth, "instructions")
        if kind == "loop" and name in LEVELS and estimate is not None and own and others:
            # Of the bound, only the part beyond that of the instructions is about one iteration.
            estimate *= others / own
            bound = max(bound**2 - row.get("error", {}).get("instructions", 0) ** 2, MIN_BOUND**2) ** 0.5
        cells.append(f"{name} {totals.setdefault(f'{kind} {name}', Deviations()).add(estimate, exact, bound)}")
    return ", ".join(cells)


def print_predictions(document: Row, totals: dict[str, Deviations]) -> None:
    """Compares each hot nest's predicted time with its measured one."""
    for row in document["nests"]:
        share, seconds = value(row, "time_share") or 0, value(row, "seconds")
        if share >= HOT_PERCENT and seconds and row["scope"] in ("nest", "loop"):
            predicted = value(row, "predicted_seconds")
            # A bound is a share of the estimate, whereas the target is one of the measured time.
            bound = PREDICTION_TARGET * seconds / (predicted or seconds)
            totals.setdefault("nest predicted_seconds", Deviations()).add(predicted, seconds, bound)
            ratio = f"{predicted / seconds:.2f}" if predicted else "n/a"
            verdicts = " ".join(it["kind"] for it in row["verdicts"])
            print(f"    {share:4.1f}% {row['name'][:28]:28} predicted over measured: {ratio} {verdicts}")


def prepare(name: str, directory: Path) -> None:
    settings = (REPOSITORY / "tests/programs/report/hpccinf.txt").read_text()
    (directory / "hpccinf.txt").write_text(settings.replace("1000      N", "3000      N"))
    if name in BUILDS:
        subprocess.run(BUILDS[name], cwd=directory, check=True)


def run_case(
    name: str, command: list[str], directory: Path, runs: int, options: list[str], totals: dict[str, Deviations]
) -> None:
    prepare(name, directory)
    exact_file, file = directory / f"{name}-exact.json", directory / f"{name}.json"
    if not exact_file.exists():
        print(f"{name}: the replay took {report(['--replay', *options], command, exact_file):.1f} s")
    exact = json.loads(exact_file.read_text())
    after = timed(command, directory)
    for _ in range(runs):
        before, seconds, after = after, report(options, command, file), timed(command, directory)
        native = (before + after) / 2
        speed = (value(exact["regions"][0], "seconds") or native) / native
        estimated = json.loads(file.read_text())
        if estimated["simulation"]["caches"] != exact["simulation"]["caches"]:
            print(f"{name}: the share of the last cache has changed, so memory traffic is not compared")
            for row in [*exact["regions"], *exact["loops"], *exact["functions"]]:
                row["total"]["values"].pop("mem_bytes", None)
        shown, windows = estimated["regions"][0], estimated["timing"]["windows"]["count"]
        elapsed = value(shown, "seconds") or 0
        print(f"{name}: {native:.2f} s natively, {seconds:.2f} s with {windows} windows, {elapsed:.2f} s shown")
        bound = shown.get("error", {}).get("seconds", 0)
        totals.setdefault("program seconds", Deviations()).add(elapsed or None, native, bound)
        print(f"    program: {compare(exact['regions'][0], shown, speed, totals, 'program')}")
        nearest = [(it["ceilings"][0], it) for it in estimated["nests"] + estimated["loops"] if it["ceilings"]]
        for ceiling, row in (pair for pair in nearest if pair[0]["reached"] > MAX_CEILING_PERCENT):
            share, reached = value(row, "time_share"), f"{ceiling['reached']:.0f}% of {ceiling['name']}"
            bound = row["error"].get("flop_rate", row["error"].get("instructions", 0))
            print(f"    above a ceiling: {row['name'][:28]}, {share:.1f}%, {reached} ±{bound:.0%}")
        print_predictions(estimated, totals)
        rows = {key(row): row for row in estimated["loops"]}
        for truth in exact["loops"]:
            share, row = value(truth, "time_share") or 0, rows.get(key(truth), {})
            if truth["scope"] == "generated":
                # A replay cannot tell its loops apart.
                truth, row = (generated_code(it) for it in (exact, estimated))
            elif truth["scope"] != "loop" and "place" in truth:
                # Which of a function's loops are found depends on the branches that were seen.
                truth, row = (function_of(it, truth) for it in (exact, estimated))
                share = value(truth, "time_share") or 0
            if share >= HOT_PERCENT and truth["scope"] != "waiting":
                shares = f"{share:4.1f}% as {value(row, 'time_share') or 0:4.1f}%"
                print(f"    {shares} {truth['name'][:28]:28} {compare(truth, row, speed, totals, 'loop')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--machine", type=Path)
    parser.add_argument("words", nargs="*", default=list(COMMANDS))
    arguments = parser.parse_args()
    is_named = all(word in COMMANDS for word in arguments.words)
    cases = (
        {name: COMMANDS[name] for name in arguments.words}
        if is_named
        else {Path(arguments.words[0]).name: arguments.words}
    )
    options = ["--machine", str(arguments.machine.resolve())] if arguments.machine else []
    totals: dict[str, Deviations] = {}
    with tempfile.TemporaryDirectory() as scratch:
        directory = (arguments.keep or Path(scratch)).resolve()
        directory.mkdir(exist_ok=True)
        for name, command in cases.items():
            run_case(name, command, directory, arguments.runs, options, totals)
    for name, deviations in sorted(totals.items()):
        print(f"{name}: {deviations}")


if __name__ == "__main__":
    main()
