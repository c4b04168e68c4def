"""Times `eaves merge` on generated ranks of 8 threads and 50 regions, and checks its totals.

usage: merge_cost.py EAVES [RANKS]...

The files are laid out as `eaves stat` writes them, and take 0.21 MB per rank in $TMPDIR.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THREADS, REGIONS = 8, 50
FLOPS = 1_000_000_007
FIGURES = {
    "calls": {"unit": ""},
    "seconds": {"unit": "s"},
    "flops_dp": {"unit": "FLOP"},
    "instructions": {"unit": ""},
    "cycles": {"unit": ""},
    "dp_rate": {"unit": "FLOP/s", "formula": "flops_dp / seconds"},
    "cpi": {"unit": "", "formula": "cycles / instructions"},
}


def counts(threads: int) -> dict[str, object]:
    values = {
        "calls": 100 * threads,
        "seconds": "@SECONDS",
        "flops_dp": FLOPS * threads,
        "instructions": 3_000_000_019 * threads,
        "cycles": 2_000_000_011 * threads,
        "dp_rate": "@RATE" if threads == 1 else "@TOTAL_RATE",
        "cpi": 2_000_000_011 / 3_000_000_019,
    }
    return {"calls": values["calls"], "seconds": "@SECONDS", "values": values}


def generate(directory: Path, size: int) -> int:
    """Writes one file for each rank, and returns the number of bytes written."""
    threads = [{"thread": n, "pid": 70000, "tid": 70000 + n, "cpu": n, **counts(1)} for n in range(THREADS)]
    region = {"scope": "thread", "threads": threads, "domains": [], "total": counts(THREADS)}
    document = {
        "schema": 1,
        "rank": {"rank": "@RANK", "size": size, "host": "@HOST"},
        "command": ["./app"],
        "groups": ["FLOPS_DP", "CPI"],
        "exit": {"code": 0, "signal": None},
        "warnings": [],
        "figures": FIGURES,
        "regions": [
            {"name": f"region {n}", **region, "origin": dict.fromkeys(FIGURES, "measured")} for n in range(REGIONS)
        ],
    }
    template, written = json.dumps(document, indent=2), 0
    for rank in range(size):
        seconds = (1 + rank * 7919 % 1000 / 20000) * (1.6 if rank // 16 == 21 else 1)
        text = template
        for name, value in {
            "RANK": rank,
            "HOST": f"n{rank // 16:04}",
            "SECONDS": round(seconds, 9),
            "RATE": FLOPS / seconds,
            "TOTAL_RATE": THREADS * FLOPS / seconds,
        }.items():
            text = text.replace(f'"@{name}"', json.dumps(value))
        written += (directory / f"{rank}.json").write_text(text)
    return written


def measure(command: list[str]) -> str:
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.monotonic() - started:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main() -> None:
    eaves, sizes = sys.argv[1], [int(size) for size in sys.argv[2:]] or [2500, 5000, 10000]
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            ranks, result = Path(name) / "ranks", Path(name) / "result"
            ranks.mkdir()
            print(f"{size} ranks, {generate(ranks, size) / 1e6:.0f} MB")
            print("  text:", measure([eaves, "merge", str(ranks), "-o", str(result)]))
            if result.read_text().count(f" {size * THREADS * FLOPS:,} ") != REGIONS:
                sys.exit("the totals are wrong")
            print("  JSON with every thread:", measure([eaves, "merge", str(ranks), "--json", "-o", str(result)]))


if __name__ == "__main__":
    main()
