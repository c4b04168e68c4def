#!/usr/bin/env python3
"""Runs the workloads of the tests under `eaves report` again and again, and compares each run with a native one.

usage: benchmarks/window_behaviour.py [SECONDS]

Needs a release build, or $EAVES, and cc, go, java and node.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from stat_cost import EAVES, REPOSITORY

PROGRAMS = REPOSITORY / "tests/programs"
BUILDS = [
    ["cc", "-O2", "-pthread", str(PROGRAMS / "windows/restless.c"), "-o", "restless", "-ldl"],
    ["go", "build", str(PROGRAMS / "runtimes/workload.go")],
    ["javac", "-d", ".", str(PROGRAMS / "runtimes/Workload.java")],
]
COMMANDS = {
    "C": ["./restless", "100"],
    "Go": ["./workload", "long"],
    "Java": ["java", "Workload"],
    "Node.js": ["node", str(PROGRAMS / "runtimes/workload.js")],
    "Python": ["python3", str(PROGRAMS / "runtimes/workload.py")],
}
ATTACHMENTS = 20


def outcome(command: list[str], directory: str) -> tuple[int, bytes]:
    done = subprocess.run(command, cwd=directory, capture_output=True, timeout=60)
    return done.returncode, done.stdout


def memory_of(pid: int) -> str:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return ", ".join(" ".join(line.split()) for line in lines if line.startswith(("VmSize", "VmRSS")))


def print_growth(report: list[str], directory: str) -> None:
    """Attaches to one process again and again, and shows what that leaves in its memory."""
    with subprocess.Popen(["./restless", "0"], cwd=directory, stdout=subprocess.DEVNULL) as server:
        time.sleep(1)
        windows = 0
        for attachments in range(ATTACHMENTS + 1):
            if attachments in (0, 1, ATTACHMENTS):
                print(f"after {attachments} attachments and {windows} windows: {memory_of(server.pid)}")
            outcome([*report, "--pid", str(server.pid), "--duration", "1s"], directory)
            windows += count_windows(directory)
        Path(directory, "stop").touch()


def count_windows(directory: str) -> int:
    return int(json.loads(Path(directory, "r.json").read_text())["timing"]["windows"]["count"])


def main() -> None:
    end = time.monotonic() + float(sys.argv[1] if len(sys.argv) > 1 else 600)
    report = [os.environ.get("EAVES", str(EAVES)), "report", "--machine", "zen2-epyc-7452", "-o", "r.json"]
    counts = {name: Counter[str](runs=0, windows=0, differences=0) for name in COMMANDS}
    with tempfile.TemporaryDirectory() as directory:
        for build in BUILDS:
            subprocess.run(build, cwd=directory, check=True)
        native = {name: outcome(command, directory) for name, command in COMMANDS.items()}
        while time.monotonic() < end:
            for name, command in COMMANDS.items():
                found = outcome([*report, "--", *command], directory)
                counts[name].update(runs=1, windows=count_windows(directory), differences=found != native[name])
                if found != native[name]:
                    print(f"{name}: {found}, and natively {native[name]}", flush=True)
        print_growth(report, directory)
    for name, own in counts.items():
        print(f"{name}: {dict(own)}")


if __name__ == "__main__":
    main()
