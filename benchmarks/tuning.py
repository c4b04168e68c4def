#!/usr/bin/env python3
"""Tunes each program of the application benchmark, and times the printed line again from a shell.

usage: benchmarks/tuning.py [--repeat N] [--directory DIR] [NAME... | -- COMMAND...]

With --repeat, it counts how often a program that no setting helps is said to gain.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

from applications import COMMANDS, prepare, timed
from stat_cost import EAVES

PASTED_PAIRS = 3


def tune(command: list[str], directory: Path, options: list[str]) -> bool:
    """Returns whether a setting was found to help."""
    file = directory / "tuned.json"
    subprocess.run(
        [EAVES, "tune", *options, "-o", file, "--", *command], cwd=directory, check=True, capture_output=True
    )
    tuned = json.loads(file.read_text())
    best, given = tuned["best"], statistics.geometric_mean(tuned["trials"][0]["seconds"])
    cost = f"{len(tuned['trials']) - 1} trials in the time of {tuned['seconds'] / given:.0f} runs"
    if not best["prefix"]:
        print(f"nothing helps; {cost}", flush=True)
        return False
    shells = [["bash", "-c", line] for line in (shlex.join(command), best["line"])]
    pasted = statistics.geometric_mean(
        timed(shells[0], directory) / timed(shells[1], directory) for _ in range(PASTED_PAIRS)
    )
    low, high = best["interval"]
    gain = f"{best['speedup']:.2f} ({low:.2f} to {high:.2f}), pasted {pasted:.2f}"
    print(f"{' + '.join(best['settings'])}: {gain}; {cost}", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--repeat", type=int, default=0)
    parser.add_argument("--directory", type=Path)
    parser.add_argument("words", nargs="*", default=list(COMMANDS))
    arguments = parser.parse_args()
    is_named = all(word in COMMANDS for word in arguments.words)
    cases = {it: COMMANDS[it] for it in arguments.words} if is_named else {arguments.words[0]: arguments.words}
    with tempfile.TemporaryDirectory() as scratch:
        directory = arguments.directory or Path(scratch)
        for name, command in cases.items():
            prepare(name, directory)
            print(f"{name}: ", end="", flush=True)
            if arguments.repeat:
                useless = ["--try", "variables", "--set", "UNUSED_A=1,2,3", "--set", "UNUSED_B=1,2,3"]
                fooled = sum(tune(command, directory, useless) for _ in range(arguments.repeat))
                print(f"a gain was claimed in {fooled} of {arguments.repeat} searches")
            else:
                tune(command, directory, [])


if __name__ == "__main__":
    main()
