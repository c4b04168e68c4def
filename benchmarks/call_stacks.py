#!/usr/bin/env python3
"""Measures the cost of `eaves report --times-only`, and compares its inclusive times with perf's and py-spy's.

usage: benchmarks/call_stacks.py [-- COMMAND...]

The peer samples the same run, which has one thread. The cost is measured with all threads. Needs a release build, or
$EAVES, and perf, LAMMPS, py-spy, and a python3 with NumPy and SciPy.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from applications import COMMANDS, INPUTS, timed
from stat_cost import EAVES

ROUNDS = 7
MIN_PERCENT = 5
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# The other tools see only the time on a CPU. In a serial run, MPI sleeps as it starts and ends.
OFF_CPU = {"sleep", "wait", "idle", "preempted", "mpi"}
SCRIPT = INPUTS / "lines.py"

Shares = dict[str, float]


def report(command: list[str], work: Path, *options: str) -> tuple[float, Any]:
    seconds = timed([EAVES, "report", *options, "-o", "r.json", "--", *command], work)
    return seconds, json.loads((work / "r.json").read_text())


def inclusive(stacks: list[tuple[set[str], float]]) -> Shares:
    sums: Shares = {}
    for names, weight in stacks:
        sums |= {name: sums.get(name, 0) + weight for name in names}
    whole = sum(weight for _, weight in stacks)
    return {name: 100 * weight / whole for name, weight in sums.items()}


def times_only(command: list[str]) -> list[str]:
    return [EAVES, "report", "--times-only", "-o", "r.json", "--", *command]


def of_eaves(work: Path, kind: str, field: str) -> Shares:
    tree = json.loads((work / "r.json").read_text())["call_tree"]
    names: list[set[str]] = []
    for node in tree["nodes"]:
        frame, above = tree["frames"][node["frame"]], set() if node["caller"] is None else names[node["caller"]]
        names.append(above | {frame[field]} if frame["kind"] == kind else above)
    nodes = zip(names, tree["nodes"], strict=True)
    return inclusive([(own, it["seconds"]) for own, it in nodes if tree["frames"][it["frame"]]["kind"] not in OFF_CPU])


def of_perf(command: list[str], work: Path) -> Shares:
    record = "perf record -e cpu-clock -F 499 --call-graph dwarf,32768 --no-buildid-cache -o perf.data --"
    subprocess.run([*record.split(), *times_only(command)], cwd=work, capture_output=True, check=True)
    script = ["perf", "script", "-i", "perf.data", "-F", "ip,sym", "--no-inline", "--comms", Path(command[0]).name]
    text = subprocess.check_output(script, cwd=work, text=True)
    stacks = [set(re.findall(r"^\s*\w+ ([\w:~]+)", stack, re.MULTILINE)) for stack in text.split("\n\n")]
    return inclusive([(stack, 1) for stack in stacks if stack])


def of_py_spy(command: list[str], work: Path) -> Shares:
    """py-spy attaches, because it would kill a child of its own as soon as Python has ended."""
    record = "py-spy record -f raw -r 900 --nonblocking --subprocesses -o spy.txt --pid"
    with subprocess.Popen(times_only(command), cwd=work, stderr=subprocess.DEVNULL) as eaves:
        subprocess.run([*record.split(), str(eaves.pid)], cwd=work, capture_output=True)
    lines = [line.rsplit(" ", 1) for line in (work / "spy.txt").read_text().splitlines() if ".py:" in line]
    return inclusive([(set(re.findall(r"\((?:[^()]*/)?([^/()]+)\)", stack)), int(count)) for stack, count in lines])


def print_differences(name: str, own: Shares, peer: Shares, is_wanted: str = "") -> None:
    hot = [it for it in own if it in peer and is_wanted in it and max(own[it], peer[it]) >= MIN_PERCENT]
    differences = {it: abs(own[it] - peer[it]) for it in hot}
    worst = max(hot, key=lambda it: differences[it])
    within = Counter(difference <= 2 for difference in differences.values())[True]
    print(f"{name}: {within} of {len(hot)} within 2 points; {worst} has {own[worst]:.1f} against {peer[worst]:.1f}")


def print_cost(name: str, command: list[str], work: Path) -> None:
    pairs = [(timed(command, work), *report(command, work, "--times-only")) for _ in range(ROUNDS)]
    whole = statistics.median(seconds / native for native, seconds, _ in pairs)
    run = statistics.median(document["regions"][0]["total"]["seconds"] / native for native, _, document in pairs)
    print(f"{name}: {pairs[0][0]:.1f} s natively; the run takes {run:.3f} times that, and the command {whole:.3f}")


def print_flops(work: Path) -> None:
    """Each line of the script that has a number as its comment does that many FLOPs."""
    expected = {number: line.split("# ")[-1] for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)}
    for row in report([sys.executable, str(SCRIPT)], work)[1]["callers"]:
        place, flops = row["place"], row["total"]["values"].get("flops")
        if place["file"] == str(SCRIPT) and re.fullmatch(r"[\d.e]+", truth := expected[place["line"]]):
            found = f"{flops / float(truth) - 1:+.0%} ±{row['error']['flops']:.0%}" if flops else "n/a"
            print(f"{place['source'][0]['text'].strip()}: {found}")


def main() -> None:
    python = [sys.executable, str(SCRIPT)]
    cases = {Path(sys.argv[2]).name: sys.argv[2:]} if sys.argv[2:] else {"LAMMPS": COMMANDS["lammps"], "NumPy": python}
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        for name, command in cases.items():
            print_cost(name, command, work)
        if "NumPy" in cases:
            print_flops(work)
        os.environ |= ONE_THREAD
        for name, command in cases.items():
            if command is python:
                peer = of_py_spy(command, work)
                print_differences(name, of_eaves(work, "python", "place"), peer, SCRIPT.name)
            else:
                peer = of_perf(command, work)
                print_differences(name, of_eaves(work, "compiled", "name"), peer)


if __name__ == "__main__":
    main()
