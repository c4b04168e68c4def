"""Two threads each do a triad of 1,000 elements, which is 2,000 FLOPs.

eaves stat -g FLOPS_DP -m -- python3 triad.py
"""

import threading

import eaves

INPUT = [1.5] * 1000


@eaves.region
def triad() -> list[float]:
    return [b + c * d for b, c, d in zip(INPUT, INPUT, INPUT, strict=True)]


with eaves.region("both", process=True):
    other = threading.Thread(target=triad)
    other.start()
    triad()
    other.join()

if eaves.is_on():
    print(f"{eaves.read('triad', 'flops_dp'):.0f} FLOPs on this thread")
