#!/usr/bin/env python3
"""Compares the hot loops of `eaves report` with `perf record`, which samples a native run of its own.

usage: benchmarks/hot_loops.py [himeno|numpy|hpcc|lammps]

perf has no notion of loops, so its samples are summed over the control-flow cycles through each loop's
header, as found in objdump's listing. Needs a release build, perf, binutils, hpcc, LAMMPS and the system's NumPy.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from stat_cost import EAVES, REPOSITORY, build

HERTZ = 1999
MIN_PERCENT = 2
# No loop of these programs is longer than this.
MAX_LOOP_BYTES = 8192


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def samples(data: Path) -> Counter[tuple[str, int]]:
    """Counts perf's samples by file and offset."""
    maps: dict[tuple[str, str], int] = {}
    found: Counter[tuple[str, int]] = Counter()
    for line in output("perf", "script", "-i", str(data), "-F", "pid,ip,dso", "--show-mmap-events").splitlines():
        if mapped := re.search(r"MMAP2 (\d+)/\d+: \[(\w+)\(\w+\) @ (\w+) .*\]: r-x. (.*)", line):
            maps[mapped[1], mapped[4]] = int(mapped[2], 16) - int(mapped[3], 16)
        elif (hit := re.fullmatch(r"\s*(\d+)\s+(\w+) \((.*)\)", line)) and (hit[1], hit[3]) in maps:
            found[os.path.realpath(hit[3]), int(hit[2], 16) - maps[hit[1], hit[3]]] += 1
    return found


def reachable(start: int, edges: set[tuple[int, int]]) -> set[int]:
    found, following = {start}, defaultdict(list)
    for origin, target in edges:
        following[origin].append(target)
    waiting = [start]
    while waiting:
        new = set(following[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def offsets_of_loop(module: str, head: int) -> set[int]:
    """Returns the file offsets of a loop's instructions, including those of its inner loops."""

    def listing(start: int) -> list[tuple[int, str, str]]:
        span = [f"--start-address={start}", f"--stop-address={head + MAX_LOOP_BYTES}"]
        lines = re.findall(r"(\w+):\t(\S+) *(?:0x)?(\w*)", output("objdump", "-d", "--no-show-raw-insn", *span, module))
        return [(int(at, 16), name, operand) for at, name, operand in lines]

    # A rotated loop is entered in its middle.
    targets = (int(operand, 16) for _, name, operand in listing(head) if name[0] == "j" and operand)
    code = listing(next(target for target in targets if head - MAX_LOOP_BYTES < target <= head))
    edges = {(at, int(operand, 16)) for at, name, operand in code if name[0] == "j" and operand}
    edges |= {(at, after[0]) for (at, name, _), after in pairwise(code) if name not in ("jmp", "ret")}
    cycle = reachable(head, edges) & reachable(head, {(target, origin) for origin, target in edges})
    offset, address = re.findall(r"LOAD\s+(\w+) (\w+) .* R E", output("readelf", "-lW", module))[0]
    return {at - int(address, 16) + int(offset, 16) for at in cycle}


def compare(name: str, command: list[str], work: Path) -> None:
    data, saved = work / "perf.data", work / "report.json"
    perf = ["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", str(HERTZ), "-o", str(data)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    for tool in perf, [EAVES, "report", "-o", str(saved)]:
        subprocess.run([*tool, "--", *command], check=True, cwd=work, env=environment, capture_output=True)
    theirs = samples(data)
    loops = [row for row in json.loads(saved.read_text())["loops"] if row["scope"] == "loop"]
    for row in loops:
        values, place = row["total"]["values"], row["place"]
        if (values["time_share"] or 0) >= MIN_PERCENT:
            module, head = place["module"], place["address"]
            own = offsets_of_loop(module, head)
            for other in (it["place"] for it in loops):
                is_near = other["module"] == module and abs(other["address"] - head) < MAX_LOOP_BYTES
                if is_near and other["depth"] > place["depth"]:
                    inner = offsets_of_loop(module, other["address"])
                    own -= inner if inner < own else set()
            hits = sum(theirs[module, offset] for offset in own)
            share = 100 * hits / theirs.total()
            kinds = ", ".join(verdict["kind"] for verdict in row["verdicts"])
            print(f"| {name} | `{row['name']}` | {values['time_share']:.1f} | {share:.1f} | {kinds} |", flush=True)


def main() -> None:
    print("| program | loop | eaves [%] | perf [%] | verdicts |\n| --- | --- | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as work:
        sizes = (REPOSITORY / "tests/programs/report/hpccinf.txt").read_text().replace("1000 ", "2000 ")
        Path(work, "hpccinf.txt").write_text(sizes)
        cases = {
            "himeno": [build("examples/himeno.c", Path(work), "-g", "-fopenmp-simd"), "200"],
            "numpy": ["/usr/bin/python3", str(REPOSITORY / "tests/programs/report/arrays.py")],
            "hpcc": ["hpcc"],
            "lammps": ["lmp", "-in", str(REPOSITORY / "benchmarks/applications/melt.in")],
        }
        for name in sys.argv[1:] or cases:
            compare(name, cases[name], Path(work))


if __name__ == "__main__":
    main()
