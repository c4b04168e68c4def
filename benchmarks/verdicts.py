#!/usr/bin/env python3
"""Reports on each example in examples/verdicts and its repaired twin, with this machine's times and ceilings.

usage: benchmarks/verdicts.py [PART OF AN EXAMPLE'S NAME [OPTION OF REPORT...]]

Fails unless each example gets its verdict and no twin does. Needs a release build and an idle machine.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from stat_cost import EAVES, REPOSITORY, build


def verdicts(program: str) -> tuple[list[str], str]:
    """Returns the verdicts on the function `kernel`, and a description of its times."""
    command = [EAVES, "report", *sys.argv[2:], "--json", "-o", "-", "--", program]
    report = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    rows = [row for row in report["loops"] if row["name"] == "kernel"]
    seconds = " + ".join(f"{row['total']['values']['cpu_seconds'] or 0:.2f}" for row in rows)
    found = [verdict for row in rows + report["activities"] for verdict in row["verdicts"]]
    gains = "".join(f"; {it['kind']} promises {it['gain']:.2f}" for it in found if "gain" in it)
    values = rows[0]["total"]["values"]
    each = 1e9 * values["cpu_seconds"] / (values["instructions"] or math.nan)
    times = f"{seconds} s, {each:.2f} ns an instruction, and {report['timing']['kernel_seconds']:.2f} s in the kernel"
    return sorted({it["kind"] for it in found}), times + gains


def main() -> int:
    wanted, wrong = sys.argv[1] if len(sys.argv) > 1 else "", 0
    with tempfile.TemporaryDirectory() as work:
        for source in sorted(it for it in (REPOSITORY / "examples/verdicts").iterdir() if wanted in it.stem):
            for variant in ("FLAWED", "REPAIRED"):
                kinds, times = verdicts(build(str(source), Path(work), "-g", "-fopenmp", f"-D{variant}"))
                is_right = (source.stem in kinds) == (variant == "FLAWED")
                wrong += not is_right
                print(f"{'right' if is_right else 'WRONG'}: {source.stem} {variant}: {kinds}; {times}", flush=True)
    return int(wrong != 0)


if __name__ == "__main__":
    sys.exit(main())
