"""Prints the CPU count from each of Python's interfaces, and the real affinity of the threads that asked."""

import multiprocessing
import os
import threading

from where import cpus_of


def ask(name):
    print(f"{name}-mask={len(os.sched_getaffinity(0))}")
    print(name, cpus_of())


ask("main0")
thread = threading.Thread(target=ask, args=["worker1"])
thread.start()
thread.join()
print(f"pool={multiprocessing.cpu_count()}")
