"""Reads a thread's real affinity. eaves gives os.sched_getaffinity the whole CPU list, as it is used to count."""

import re
from pathlib import Path


def cpus_of(task="thread-self"):
    cpus = re.search(r"Cpus_allowed:\s*(\S+)", Path(f"/proc/{task}/status").read_text())[1]
    mask = int(cpus.replace(",", ""), 16)
    return ",".join(str(cpu) for cpu in range(mask.bit_length()) if mask >> cpu & 1)
