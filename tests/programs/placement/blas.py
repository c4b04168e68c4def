"""Multiplies matrices with NumPy, and reports each thread that exists by then.

The arguments are done in order: "numpy", or the path of a library whose team() is called.
"""

import ctypes
import importlib
import os
import sys

from where import cpus_of


def threads():
    return {int(tid) for tid in os.listdir("/proc/self/task")}


for step in sys.argv[1:]:
    if step != "numpy":
        ctypes.CDLL(step).team()
        continue
    earlier = threads()
    matrix = importlib.import_module("numpy").ones((300, 300))
    assert (matrix @ matrix)[0, 0] == 300
    for number, tid in enumerate([os.getpid(), *sorted(threads() - earlier)]):
        print(f"blas{number}", cpus_of(f"self/task/{tid}"), flush=True)
