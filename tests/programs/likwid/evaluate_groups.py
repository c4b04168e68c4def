"""Evaluates the metrics of LIKWID's group files with Python's own parser, as a second opinion.

Prints {"ARCHITECTURE/NAME": [[metric, value or null], ...]}.
"""

import ast
import json
import pathlib
import re
import sys

CONSTANTS = {"time": 1.5, "inverseClock": 1 / 2.5e9, "num_sockets": 2.0, "num_numadomains": 8.0}


def section(text: str, name: str) -> list[str]:
    found = re.search(rf"^{name}\s*$(.*?)(?=^METRICS|^LONG|\Z)", text, re.M | re.S)
    return [line.strip() for line in found[1].splitlines() if line.strip()] if found else []


def metric(line: str, names: dict[str, float]) -> tuple[str, float | None]:
    """The formula is the shortest end of the line that is an expression and follows no operator."""
    for blank in reversed(list(re.finditer(r"\s+", line))):
        label, formula = line[: blank.start()], re.sub(r":[\w=]+", "", line[blank.end() :])
        if label[-1] in "+-*/(":
            continue
        try:
            code = compile(ast.parse(formula, mode="eval"), "formula", "eval")
        except SyntaxError:
            continue
        try:
            return label, eval(code, {"__builtins__": {}}, names)
        except NameError:
            return label, None
    raise ValueError(line)


def group(text: str) -> list[tuple[str, float | None]]:
    counters = [re.split(r"[:\s]", line)[0] for line in section(text, "EVENTSET")]
    names = {name: float(1009 + 37 * n * n) for n, name in enumerate(counters)} | CONSTANTS
    return [metric(line, names) for line in section(text, "METRICS")]


root = pathlib.Path(sys.argv[1])
files = {str(path.relative_to(root).with_suffix("")): path for path in root.glob("*/*")}
json.dump({name: group(path.read_text(errors="replace")) for name, path in files.items()}, sys.stdout)
