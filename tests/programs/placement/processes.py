"""Two processes of multiprocessing report, alive at the same time.

usage: processes.py fork|spawn [thread]      with "thread", each starts a thread first
"""

import multiprocessing
import os
import sys
import threading

from where import cpus_of


def child(number, barrier, starts_thread):
    if starts_thread:
        thread = threading.Thread()
        thread.start()
        thread.join()
    barrier.wait()
    os.write(1, f"child{number} {cpus_of()}\n".encode())
    barrier.wait()


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    barrier = context.Barrier(2)
    children = [context.Process(target=child, args=(n, barrier, "thread" in sys.argv)) for n in (0, 1)]
    for process in children:
        process.start()
    for process in children:
        process.join()
