#!/usr/bin/env python3
"""Sets the hot loops of `eaves report` against `perf record`, which watches the same native run.

usage: benchmarks/hot_loops.py [himeno|numpy|hpcc]

perf knows no loops. So its samples are given to the innermost backward branch around them, as objdump
shows those. Needs a release build, perf, binutils, hpcc and the system's NumPy.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from stat_cost import EAVES, REPOSITORY, build

HERTZ = 1999
LEAST_PERCENT = 2
# No loop of these programs is longer, in bytes.
REACH = 8192


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def samples(data: Path) -> Counter[tuple[str, int]]:
    """By file and offset in it."""
    maps: dict[tuple[str, str], int] = {}
    found: Counter[tuple[str, int]] = Counter()
    for line in output("perf", "script", "-i", str(data), "-F", "pid,ip,dso", "--show-mmap-events").splitlines():
        if mapped := re.search(r"MMAP2 (\d+)/\d+: \[(\w+)\(\w+\) @ (\w+) .*\]: r-x. (.*)", line):
            maps[mapped[1], mapped[4]] = int(mapped[2], 16) - int(mapped[3], 16)
        elif (hit := re.fullmatch(r"\s*(\d+)\s+(\w+) \((.*)\)", line)) and (hit[1], hit[3]) in maps:
            found[os.path.realpath(hit[3]), int(hit[2], 16) - maps[hit[1], hit[3]]] += 1
    return found


def offsets_of_loop(module: str, head: int) -> set[int]:
    """Of the innermost loop around an address, without the loops inside it."""
    listing = output("objdump", "-d", f"--start-address={head}", f"--stop-address={head + REACH}", module)
    jumps = [(int(to, 16), int(at, 16)) for at, to in re.findall(r"(\w+):\t[^\t]*\tj\w+\s+(?:0x)?([0-9a-f]+)\b", listing)]
    start, end = next(((to, at) for to, at in jumps if to <= head), (0, 0))
    # Several branches may close one loop.
    end = max(at for to, at in jumps if to == start) if end else 0
    inner = {address for to, at in jumps if start < to <= at < end for address in range(to, at + 1)}
    segments = re.findall(r"LOAD\s+(\w+) (\w+) .* R E", output("readelf", "-lW", module))
    shift = int(segments[0][1], 16) - int(segments[0][0], 16)
    return {address - shift for address in range(start, end + 1) if address not in inner}


def compare(name: str, command: list[str], work: Path) -> None:
    data, saved = work / "perf.data", work / "report.json"
    perf = ["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", str(HERTZ), "-o", str(data)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    report = [EAVES, "report", "-o", str(saved), "--", *command]
    subprocess.run([*perf, "--", *report], check=True, cwd=work, env=environment, capture_output=True)
    theirs = samples(data)
    for row in json.loads(saved.read_text())["loops"]:
        values, place = row["total"]["values"], row.get("place")
        if row["scope"] == "loop" and (values["time_share"] or 0) >= LEAST_PERCENT:
            hits = sum(theirs[place["module"], offset] for offset in offsets_of_loop(place["module"], place["address"]))
            share = hits / HERTZ / values["cpu_seconds"] * values["time_share"]
            kinds = ", ".join(verdict["kind"] for verdict in row["verdicts"])
            print(f"| {name} | `{row['name']}` | {values['time_share']:.1f} | {share:.1f} | {kinds} |", flush=True)


def main() -> None:
    print("| program | loop | eaves [%] | perf [%] | verdicts |\n| --- | --- | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as work:
        shutil.copy(REPOSITORY / "tests/programs/report/hpccinf.txt", work)
        cases = {
            "himeno": [build("examples/himeno.c", Path(work), "-g", "-fopenmp-simd"), "60"],
            "numpy": ["/usr/bin/python3", str(REPOSITORY / "tests/programs/report/arrays.py")],
            "hpcc": ["hpcc"],
        }
        for name in sys.argv[1:] or cases:
            compare(name, cases[name], Path(work))


if __name__ == "__main__":
    main()
