"""See workload.c."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def total(terms):
    return sum(1 / i for i in range(1, terms + 1))


with ThreadPoolExecutor(2) as pool:
    print("sum", sum(pool.map(total, [20000, 20000])))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
signal.raise_signal(signal.SIGUSR1)
print("took", signal.sigwait([signal.SIGUSR1]))
print("child", subprocess.call(["sh", "-c", "exit 7"]))
print("size", os.path.getsize("/proc/self/exe"))
sys.exit(3)
