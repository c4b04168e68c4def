"""A thread's real CPUs. os.sched_getaffinity counts them, and so is told the whole list."""

import re
from pathlib import Path


def cpus_of(task="thread-self"):
    cpus = re.search(r"Cpus_allowed:\s*(\S+)", Path(f"/proc/{task}/status").read_text())[1]
    mask = int(cpus.replace(",", ""), 16)
    return ",".join(str(cpu) for cpu in range(mask.bit_length()) if mask >> cpu & 1)
